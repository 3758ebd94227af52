"""The lab file's entry for a phone."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from mlbench.devices.posix.spec import RemoteSpec
from mlbench.devices.protocol import Device


class AdbSpec(RemoteSpec):
    """A device that the adb server reaches."""

    kind: Literal["adb"] = "adb"
    """An Android device."""
    serial: str = Field(min_length=1)
    """As `adb devices` lists it. A `host:port` serial is connected when it is not listed."""
    server: str | None = None
    """The adb server that lists it, as `HOST:PORT`. The default is the one that adb would use."""

    @field_validator("server")
    @classmethod
    def _host_and_port(cls, server: str | None) -> str | None:
        form = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):([0-9]{1,5})", server or "")
        if server is not None and not (form and 0 < int(form[1]) < 65536):
            raise ValueError(f'"{server}" is not HOST:PORT. Write a form such as 127.0.0.1:5038.')
        return server

    @property
    def _own_server(self) -> tuple[str, int] | None:
        host, _, port = (self.server or "").rpartition(":")
        return (host.strip("[]"), int(port)) if host else None

    def host_env(self, folder: Path) -> dict[str, str]:
        env = {"ANDROID_SERIAL": self.serial}
        if address := self._own_server:  # adb reads the first, and its libraries the others
            env["ADB_SERVER_SOCKET"] = f"tcp:{self.server}"
            env["ANDROID_ADB_SERVER_ADDRESS"] = env["ANDROID_ADB_SERVER_HOST"] = address[0]
            env["ANDROID_ADB_SERVER_PORT"] = str(address[1])
        return env

    def create(self, name: str, folder: Path) -> Device:
        from mlbench.devices.adb.link import AdbLink
        from mlbench.devices.posix.device import RemoteDevice

        return RemoteDevice(AdbLink(self.serial, self._own_server), self.workdir, self.cache_size)
