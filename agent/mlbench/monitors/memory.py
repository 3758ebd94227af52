"""The `memory` monitor, behind the metric `peak_memory`."""

from typing import Any

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.devices.protocol import Exit
from mlbench.metrics.spec import PEAK_MEMORY
from mlbench.monitors.monitor import Monitor, MonitorContext, Observation

_SAMPLED_ONLY = (
    "the peak memory comes from samples, which can miss the end of a process. "
    "It is exact on a device with `time -v` or Python 3.8."
)


class MemoryMonitor(Monitor):
    """The most memory that the command and all that it started held at one time."""

    def wrap(self, context: MonitorContext, state: Any, script: str) -> str:
        if context.capabilities.memory is None:
            raise _lack("a way to measure memory", "Leave out `peak_memory` for this kind.")
        return context.capabilities.memory.measuring(script, context.workspace.path)

    def stop(self, context: MonitorContext, state: Any, exit: Exit | None) -> Observation:
        if exit is None or context.capabilities.memory is None:
            return Observation()
        peak = context.capabilities.memory.peak(context.workspace.path)
        mib, is_red = round(peak.size / limits.MIB, 2), exit.code or exit.timed_out
        if not mib and not is_red:
            remedy = "Install `time` on it, or make the command last longer."
            raise _lack("`time -v`, and the command ended before its memory was sampled", remedy)
        return Observation(
            values={PEAK_MEMORY: mib} if mib else {},
            warnings=[_SAMPLED_ONLY] if peak.sampled_only and not is_red else [],
            details=[f"its memory had reached {mib:g} MiB."] if is_red and mib else [],
        )


def _lack(what: str, remedy: str) -> LabFault:
    return LabFault("lacking", f"the device lacks {what}.", remedy, transient=False)
