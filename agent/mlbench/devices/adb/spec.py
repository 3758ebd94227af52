"""The lab file's entry for a phone."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from mlbench.devices.posix.spec import RemoteSpec
from mlbench.devices.protocol import Device


class AdbSpec(RemoteSpec):
    """A device that the adb server reaches."""

    kind: Literal["adb"] = "adb"
    """An Android device."""
    serial: str = Field(min_length=1)
    """As `adb devices` lists it. A `host:port` serial is connected when it is not listed."""

    def create(self, name: str, folder: Path) -> Device:
        from mlbench.devices.adb.link import AdbLink
        from mlbench.devices.posix.device import RemoteDevice

        return RemoteDevice(AdbLink(self.serial), self.workdir, self.cache_size)
