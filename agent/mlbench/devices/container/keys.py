"""The keys of the lab file's entry for a container."""

from typing import Literal

from pydantic import Field, field_validator

from mlbench.base.spec import OneOrMore
from mlbench.devices.posix.spec import RemoteSpec


class ContainerKeys(RemoteSpec):
    kind: Literal["container"] = "container"
    """A container, through docker or podman."""
    image: str = Field(pattern=r"^[^\s-]\S*$")
    """An image that the engine already has. It needs `sh` and the basic tools of busybox."""
    engine: Literal["docker", "podman"] | None = None
    """The default is docker if it is on `PATH`, and otherwise podman."""
    workdir: str = Field(default="/mlbench", pattern=r"^/[^:]+$")
    """Where the work folders are in the container: a volume that is removed with it."""
    volumes: OneOrMore[str] = []
    """`HOST:CONTAINER` or `HOST:CONTAINER:ro`. A relative path starts at the lab file's folder."""
    runtime: str | None = None
    """The OCI runtime, such as `nvidia` or `runc`."""
    gpus: str | None = None
    """`all`, or the numbers of NVIDIA cards, such as `0,1`."""
    network: str | None = None
    """The engine's network, such as `none` or `host`."""
    user: str | None = None
    """Whom commands run as. The default is the uid and gid of whoever runs mlbench."""
    privileged: bool = False
    """Gives the container all of the runner's devices and capabilities."""
    options: list[str] = []
    """Further arguments for the engine's `run`, such as `--device=/dev/davinci0`."""

    @field_validator("volumes")
    @classmethod
    def _have_both_ends(cls, volumes: list[str]) -> list[str]:
        for volume in volumes:
            source, _, target = volume.partition(":")
            if not source or not target.startswith("/"):
                raise ValueError(f'"{volume}" is not a volume. Write a form such as data:/data:ro.')
        return volumes
