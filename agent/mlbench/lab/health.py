"""Whether a device is fit for a case, and waiting until it is."""

import re
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.base.text import format_duration, format_size
from mlbench.devices.posix import android, probe
from mlbench.devices.protocol import Device
from mlbench.devices.settings import Settings
from mlbench.devices.waiting import Notice, pause
from mlbench.results.device import Health

_FRESH_S = 1.0
_SLOWEST_POLL_S = 5.0
_QUESTIONS = {
    "space": probe.FREE_SPACE,
    "boot": 'command -v getprop >/dev/null && { state=$(getprop sys.boot_completed); echo "=$state"'
    '; [ "$state" = 1 ] || { getprop init.svc.zygote; getprop init.svc.bootanim; }; }',
    "battery": "command -v dumpsys >/dev/null && dumpsys battery",
    "thermal": "command -v dumpsys >/dev/null && dumpsys thermalservice",
    # A phone's zones also hold trip points and currents, so there only Android is believed.
    "zones": "command -v dumpsys >/dev/null || for zone in /sys/class/thermal/thermal_zone*; do "
    'read -r value <"$zone/temp" && echo "$value"; done',
    "supply": "command -v dumpsys >/dev/null || for supply in /sys/class/power_supply/*; do "
    'read -r kind <"$supply/type" && [ "$kind" = Battery ] && ! grep -q Device "$supply/scope" && '
    'cat "$supply/uevent" && break; done',
}


@dataclass(frozen=True)
class Readings:
    health: Health
    booting: bool = False
    charging: bool = False


@dataclass(frozen=True)
class Complaint:
    code: str
    state: str
    """Follows "the device"."""
    remedy: str

    def fault(self, waited: float = 0) -> LabFault:
        after = f", after a wait of {format_duration(waited)}" if waited >= 0.1 else ""
        message = f"the device {self.state}{after}."
        return LabFault(self.code, message, self.remedy, passing=self.code == "disk-full")


def read_device(device: Device) -> Readings:
    answers = probe.ask(device, _QUESTIONS)
    battery = _sysfs_battery(answers["supply"]) or android.read_battery(answers["battery"])
    thermal = android.read_thermal(answers["thermal"])
    zones = [int(value) / 1000 for value in re.findall(r"(?m)^\d{1,9}$", answers["zones"])]
    battery_c = android.hottest([battery.temperature_c or 0])
    health = Health(
        free_bytes=probe.read_free_bytes(answers["space"]),
        battery_percent=battery.percent,
        temperature_c=android.hottest([thermal.hottest_c or 0, battery_c or 0, *zones]),
        battery_temperature_c=battery_c,
        thermal_status=thermal.status,
    )
    # A board that runs no Android framework never says that it has booted.
    booting = not {"=0", "running", "restarting"}.isdisjoint(answers["boot"].split())
    return Readings(health, booting, battery.powered)


def read_runner(device: Device) -> Readings:
    """The runner's own heat and battery hold no case up."""
    with suppress(OSError):
        return Readings(Health(free_bytes=shutil.disk_usage(device.workdir).free))
    return Readings(Health())


def read_space(device: Device) -> Readings:
    df = probe.ask(device, {"space": probe.FREE_SPACE})["space"]
    return Readings(Health(free_bytes=probe.read_free_bytes(df)))


def _sysfs_battery(uevent: str) -> android.Battery | None:
    values = dict(re.findall(r"(?m)^POWER_SUPPLY_(CAPACITY|TEMP|PRESENT)=(\d{1,9})$", uevent))
    if "CAPACITY" not in values or values.get("PRESENT") == "0":
        return None
    charging = "STATUS=Discharging" not in uevent
    return android.Battery(int(values["CAPACITY"]), int(values.get("TEMP", 0)) / 10, charging)


def complaint(readings: Readings, limits: Settings) -> Complaint | None:
    """The first thing that makes the device unfit."""
    health = readings.health
    if readings.booting:
        return Complaint("not-booted", "has not finished booting", "Look at its screen.")
    if health.free_bytes is not None and health.free_bytes < limits.min_free:
        return Complaint(
            "disk-full",
            f"has a full disk: {format_size(health.free_bytes)} of space is left, "
            f"and {format_size(limits.min_free)} is needed",
            "Free some space on it, or set `workdir` to a larger file system.",
        )
    for reading, setting, wording in (
        (health.thermal_status, "max_thermal_status", "thermal status {:g}"),
        (health.battery_temperature_c, "max_battery_temperature", "battery at {:g} °C"),
        (health.temperature_c, "max_temperature", "{:g} °C"),
    ):
        if reading is not None and reading > (limit := getattr(limits, setting)):
            return Complaint(
                "too-hot",
                f"is too hot: {wording.format(reading)}, limit {limit:g}",
                f"Cool it, or raise `{setting}` or `health_timeout` in the lab file.",
            )
    if health.battery_percent is not None and health.battery_percent < limits.min_battery:
        return Complaint(
            "battery-low",
            f"has a low battery: {health.battery_percent}%, limit {limits.min_battery}%"
            + ("" if readings.charging else ", not charging"),
            "Give it a port that charges it, or lower `min_battery` in the lab file.",
        )
    return None


class HealthWatch:
    def __init__(
        self, device: Device, limits: Settings, read: Callable[[Device], Readings]
    ) -> None:
        self._device = device
        self._limits = limits
        self._read = read
        self._last: Readings | None = None
        self._read_at = 0.0

    def forget(self) -> None:
        self._last = None

    def read(self) -> Readings:
        self._last, self._read_at = self._read(self._device), time.monotonic()
        return self._last

    def _read_with_room(self) -> Readings:
        """Our own cache is never the reason that a disk is full."""
        readings = self.read()
        if (free := readings.health.free_bytes) is None or free >= self._limits.min_free:
            return readings
        self._device.make_room(self._limits.min_free - free)
        return self.read()

    def wait(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> Health | None:
        started = time.monotonic()
        fresh = self._last if started - self._read_at < _FRESH_S else None
        if fresh and not complaint(fresh, self._limits):
            return fresh.health
        waited, told = 0.0, ""
        while problem := complaint(readings := self._read_with_room(), self._limits):
            if problem.code == "disk-full" or waited >= self._limits.health_timeout:
                raise problem.fault(waited)
            if problem.code != told:
                told = problem.code
                limit = format_duration(self._limits.health_timeout)
                notice(f"the device {problem.state}; waiting up to {limit}")
            left = self._limits.health_timeout - waited
            pause(cancel, min(0.25 + waited / 4, _SLOWEST_POLL_S, left))
            if not wanted():
                return None
            waited = time.monotonic() - started
        return readings.health.model_copy(update={"waited_s": round(waited, 2)})
