"""The lab file's entry for the machine that mlbench runs on."""

from pathlib import Path
from typing import Literal

from mlbench.devices.protocol import Device
from mlbench.devices.spec import DeviceSpec


class HostSpec(DeviceSpec):
    """The runner itself, under another name: to give it labels, slots or a `workdir`."""

    kind: Literal["host"] = "host"
    """The machine that mlbench runs on."""

    def create(self, name: str, folder: Path) -> Device:
        from mlbench.devices.host.device import HostDevice

        return HostDevice(folder / Path(self.workdir).expanduser() if self.workdir else None)
