"""The lab file's entry for a board."""

from pathlib import Path

from mlbench.devices.protocol import Device
from mlbench.devices.ssh.keys import SshKeys


class SshSpec(SshKeys):
    """A device that runs an SSH server. What is not given here comes from ~/.ssh/config."""

    def create(self, name: str, folder: Path) -> Device:
        from mlbench.devices.posix.device import RemoteDevice
        from mlbench.devices.ssh.link import SshLink

        return RemoteDevice(SshLink(self, folder), self.workdir, self.cache_size)
