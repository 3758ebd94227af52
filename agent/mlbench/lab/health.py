"""Whether a device is fit for a case, and waiting until it is."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.base.text import format_duration, format_size
from mlbench.devices.capabilities import Capabilities, Readings
from mlbench.devices.protocol import Device
from mlbench.devices.settings import Settings
from mlbench.devices.waiting import Notice, pause
from mlbench.lab.selector import HOST
from mlbench.lab.slots import Slot
from mlbench.results.device import Health

_FRESH_S = 1.0
_SLOWEST_POLL_S = 5.0


@dataclass(frozen=True)
class HealthProblem:
    code: str
    state: str
    """Follows "the device"."""
    remedy: str

    def fault(self, waited: float = 0) -> LabFault:
        after = f", after a wait of {format_duration(waited)}" if waited >= 0.1 else ""
        message = f"the device {self.state}{after}."
        return LabFault(self.code, message, self.remedy, transient=self.code == "disk-full")


def health_problem(readings: Readings, limits: Settings) -> HealthProblem | None:
    """The first thing that makes the device unfit."""
    health = readings.health
    if readings.booting:
        return HealthProblem("not-booted", "has not finished booting", "Look at its screen.")
    if health.free_bytes is not None and health.free_bytes < limits.min_free:
        return HealthProblem(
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
            return HealthProblem(
                "too-hot",
                f"is too hot: {wording.format(reading)}, limit {limit:g}",
                f"Cool it, or raise `{setting}` or `health_timeout` in the lab file.",
            )
    if health.battery_percent is not None and health.battery_percent < limits.min_battery:
        return HealthProblem(
            "battery-low",
            f"has a low battery: {health.battery_percent}%, limit {limits.min_battery}%"
            + ("" if readings.charging else ", not charging"),
            "Give it a port that charges it, or lower `min_battery` in the lab file.",
        )
    return None


class HealthWatch:
    def __init__(self, slot: Slot, device: Device, can: Capabilities) -> None:
        self._device, self._limits, self._can = device, slot.spec, can
        # The runner's own heat and battery hold no case up.
        self._space_only = slot.name == HOST or slot.spec.kind == "container"
        self._last: Readings | None = None
        self._read_at = 0.0

    def forget(self) -> None:
        self._last = None

    def read(self) -> Readings:
        if self._space_only:
            self._last = Readings(Health(free_bytes=self._can.storage().free_bytes))
        else:
            self._last = self._can.sensors()
        self._read_at = time.monotonic()
        return self._last

    def _read_with_room(self) -> Readings:
        """Our own cache is never the reason that a disk is full."""
        readings = self.read()
        if (free := readings.health.free_bytes) is None or free >= self._limits.min_free:
            return readings
        self._device.make_room(self._limits.min_free - free)
        return self.read()

    def await_boot(self, cancel: threading.Event) -> None:
        """Android's services must be up, however hot or drained it is."""
        started = time.monotonic()
        while (readings := self.read()).booting:
            waited = time.monotonic() - started
            if waited >= self._limits.health_timeout and (
                problem := health_problem(readings, self._limits)
            ):
                raise problem.fault(waited)
            pause(cancel, min(0.25 + waited / 4, _SLOWEST_POLL_S))

    def wait(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> Health | None:
        """Waits for a device that is booting, hot or drained. None once `wanted()` is false."""
        started = time.monotonic()
        fresh = self._last if started - self._read_at < _FRESH_S else None
        if fresh and not health_problem(fresh, self._limits):
            return fresh.health
        waited, told = 0.0, ""
        while problem := health_problem(readings := self._read_with_room(), self._limits):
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
