"""The lab file's entry for a container."""

from pathlib import Path

from mlbench.devices.container.keys import ContainerKeys
from mlbench.devices.protocol import Device


class ContainerSpec(ContainerKeys):
    """A container on the runner, which lives no longer than the run."""

    def create(self, name: str, folder: Path) -> Device:
        from mlbench.devices.container.device import ContainerDevice
        from mlbench.devices.container.link import ContainerLink

        return ContainerDevice(ContainerLink(self, folder), self.workdir, self.cache_size)
