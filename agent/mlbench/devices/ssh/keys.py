"""The keys of the lab file's entry for a board."""

from typing import Literal

from pydantic import Field

from mlbench.devices.posix.spec import RemoteSpec


class SshKeys(RemoteSpec):
    kind: Literal["ssh"] = "ssh"
    """A board, a server or a phone, reached through SSH."""
    host: str = Field(min_length=1)
    """A name, an address, or a `Host` of the SSH configuration."""
    port: int | None = Field(default=None, ge=1, le=65535)
    """The default is 22."""
    user: str | None = None
    """The default is the runner's user."""
    key: str | None = None
    """A private key file. The default is the keys in ~/.ssh, then the SSH agent's."""
    known_hosts: str | None = None
    """The file that holds the device's host key. The default is ~/.ssh/known_hosts."""
    config: str | None = None
    """An SSH configuration file to read in place of ~/.ssh/config."""
