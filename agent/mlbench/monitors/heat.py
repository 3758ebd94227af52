"""The `heat` monitor, which watches every timed case on a device that has sensors."""

import threading
import time
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from mlbench.base.cause import LabFault
from mlbench.base.errors import MlbenchError
from mlbench.base.spec import Duration
from mlbench.base.text import format_duration
from mlbench.devices.capabilities import Readings, Thermometer
from mlbench.devices.protocol import Exit
from mlbench.devices.waiting import pause
from mlbench.monitors.monitor import Monitor, MonitorContext, Observation

_SLOWEST_POLL_S = 5.0
_LAST_READING_S = 1.0


class _Sampler(threading.Thread):
    def __init__(self, thermometer: Thermometer | None, interval: float, first: Readings) -> None:
        super().__init__(name="heat", daemon=True)
        self.readings, self.trouble = [first], ""
        self._thermometer, self._interval, self._ended = thermometer, interval, threading.Event()

    def run(self) -> None:
        if self._thermometer:
            try:
                while not self._ended.wait(self._interval):
                    self.readings.append(self._thermometer.read())
            except (MlbenchError, OSError, EOFError) as error:
                self.trouble = getattr(error, "message", str(error))
            finally:
                with suppress(MlbenchError, OSError):
                    self._thermometer.close()

    def end(self) -> None:
        self._ended.set()
        self.join(_LAST_READING_S)


class HeatMonitor(Monitor):
    """Reads the sensors before, during and after each run, and sets a throttled sample aside."""

    interval: Annotated[Duration, Field(ge=0.05)] = 2
    """The time between two readings during a run."""
    max_temperature: float | None = None
    """Also count a run as throttled if the hottest sensor was above this, in °C."""
    set_aside: bool = True
    """With false, a throttled sample counts, as in a test of sustained speed."""

    def start(self, context: MonitorContext) -> _Sampler:
        first, thermometer, trouble = self._once_cool(context), None, ""
        try:
            thermometer = context.capabilities.thermometer and context.capabilities.thermometer()
        except LabFault as fault:  # such as one session too many. The command finds a lost device
            trouble = fault.message
        sampler = _Sampler(thermometer, self.interval, first)
        sampler.trouble = trouble
        sampler.start()
        return sampler

    def stop(self, context: MonitorContext, state: _Sampler, exit: Exit | None) -> Observation:
        state.end()
        if exit is None:
            return Observation()
        readings = [*state.readings, context.capabilities.sensors()]
        degrees = [c for each in readings if (c := each.health.temperature_c) is not None]
        reasons = [why for each in readings if (why := self._throttling(each, context))]
        throttled = f"the device was throttled: {reasons[0]}." if reasons else ""
        warnings = [f"heat was not read all through a run: {state.trouble}"] * bool(state.trouble)
        if throttled and not self.set_aside:
            warnings.append(throttled)
        elif not throttled and degrees and max(degrees) > context.settings.max_temperature:
            limit = context.settings.max_temperature
            warnings.append(f"the device rose above {limit:g} °C, but showed no throttling.")
        return Observation(
            values={"peak_temperature_c": max(degrees)} if degrees else {},
            warnings=warnings,
            details=[throttled] if throttled and (exit.code or exit.timed_out) else [],
            set_aside=throttled if self.set_aside else "",
        )

    def _throttling(self, readings: Readings, context: MonitorContext) -> str:
        status, degrees = readings.health.thermal_status, readings.health.temperature_c
        if status is not None and status > (limit := context.settings.max_thermal_status):
            return f"thermal status {status}, limit {limit}"
        if degrees and self.max_temperature is not None and degrees > self.max_temperature:
            return f"{degrees:g} °C, limit {self.max_temperature:g}"
        return readings.throttling

    def _once_cool(self, context: MonitorContext) -> Readings:
        started = time.monotonic()
        while True:
            readings = context.capabilities.sensors()
            if not (self.set_aside and (why := self._throttling(readings, context))):
                return readings
            if (waited := time.monotonic() - started) >= context.settings.health_timeout:
                raise LabFault(
                    "too-hot",
                    f"the device is still throttled after {format_duration(waited)}: {why}.",
                    "Cool it, or raise `health_timeout` in the lab file.",
                    transient=False,
                )
            context.show(f"cooling down: {why}")
            pause(context.cancel, min(0.25 + waited / 4, _SLOWEST_POLL_S))
