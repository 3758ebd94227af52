"""How the lab treats a device. Each setting goes on a device, or under `defaults` for all."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator

from mlbench.base import limits
from mlbench.base.spec import Duration, Size, Spec

_GOVERNORS = "/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_governor"


def _cpu_numbers(value: Any) -> list[int]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    numbers: set[int] = set()
    for part in text.split(","):
        span = re.fullmatch(r"\s*([0-9]{1,4})(?:-([0-9]{1,4}))?\s*", part)
        if not span or int(span[1]) > int(span[2] or span[1]):
            raise ValueError(f'"{text}" is not a list of CPUs. Write a form such as 4-7 or [0, 2].')
        numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(numbers)


Cpus = Annotated[
    list[int],
    BeforeValidator(_cpu_numbers),
    WithJsonSchema({"type": ["array", "integer", "string"]}),
]
_Percent = Annotated[
    int,
    Field(ge=0, le=100),
    BeforeValidator(lambda value: value.removesuffix("%") if isinstance(value, str) else value),
    WithJsonSchema({"type": ["integer", "string"]}),
]


class Clocks(Spec):
    """Values that hold while the device is leased. The earlier ones come back afterwards."""

    governor: str | None = None
    """The frequency governor of every CPU, such as `performance`."""
    files: dict[str, str] = {}
    """Further files on the device and their values, written in this order. `*` matches any text."""

    @field_validator("files")
    @classmethod
    def _absolute(cls, files: dict[str, str]) -> dict[str, str]:
        for path in files:
            if not re.fullmatch(r"/\S+", path):
                raise ValueError(f'"{path}" is not an absolute path without spaces.')
        return files

    @property
    def values(self) -> dict[str, str]:
        return ({_GOVERNORS: self.governor} if self.governor else {}) | self.files


class DeviceSettings(Clocks):
    """What holds on a device during a stage. The earlier values come back afterwards."""

    screen_on: bool = False
    """Wakes an Android device's screen, and keeps it on."""
    performance_mode: bool = False
    """Turns on the fixed performance mode of Android 11 and later."""
    android: dict[str, str] = {}
    """Values for Android's `settings`, by names such as `system/screen_brightness`."""

    @field_validator("android")
    @classmethod
    def _in_a_namespace(cls, values: dict[str, str]) -> dict[str, str]:
        for name in values:
            if not re.fullmatch(r"(system|secure|global)/\w[\w.:-]*", name):
                raise ValueError(f'"{name}" is not system/NAME, secure/NAME or global/NAME.')
        return values


class Settings(Spec):
    """Settings for every device that does not give its own."""

    min_free: Size = limits.MIB
    """The space that must be free in `workdir` before a case."""
    min_battery: _Percent = 15
    """A case waits until the battery holds this percentage."""
    max_temperature: float = 80
    """A case waits until the hottest sensor is no hotter than this, in °C."""
    max_battery_temperature: float = 45
    """A case waits until the battery is no hotter than this, in °C."""
    max_thermal_status: Annotated[int, Field(ge=0, le=6)] = 1
    """A case waits until Android's throttling level, from 0 (none) to 6, is at most this."""
    health_timeout: Duration = 600
    """How long a case waits for the device to boot, cool or charge."""
    lease_timeout: Duration = 3600
    """How long a run waits for its turn on the device."""
    reconnect: Duration = 20
    """How long to keep trying to reach the device."""
    recovery: str | None = None
    """A shell command on the host, such as a USB power cycle, for when reconnecting fails."""
    recovery_timeout: Duration = 120
    """How long the recovery command and the device's return may take together."""
    quarantine: bool = True
    """Whether a failure on it may be tried on a device of its model, to see if it is sick."""
    clocks: Clocks | None = None
    """Pins clocks while the device is leased."""
    cpus: Cpus | None = None
    """The CPUs that commands may run on, such as `4-7`."""
