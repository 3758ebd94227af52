"""The lab file's entry for a board."""

from pathlib import Path

from mlbench.devices.protocol import Device
from mlbench.devices.ssh.keys import SshKeys


class SshSpec(SshKeys):
    """A device that runs an SSH server. What is not given here comes from ~/.ssh/config."""

    def host_env(self, folder: Path) -> dict[str, str]:
        files = {"KEY": self.key, "KNOWN_HOSTS": self.known_hosts, "CONFIG": self.config}
        given = {"HOST": self.host, "PORT": self.port, "USER": self.user} | {
            name: (folder / Path(path).expanduser()).absolute()
            for name, path in files.items()
            if path
        }
        return {f"MLBENCH_SSH_{name}": str(value) for name, value in given.items() if value}

    def create(self, name: str, folder: Path) -> Device:
        from mlbench.devices.posix.device import RemoteDevice
        from mlbench.devices.ssh.link import SshLink

        return RemoteDevice(SshLink(self, folder), self.workdir, self.cache_size)
