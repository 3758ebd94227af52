"""Starts a stage's monitors before a command, and stops each of them whatever happens."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.devices.protocol import Exit
from mlbench.manifest.model import Stage
from mlbench.monitors.monitor import MONITORS, Monitor, MonitorContext
from mlbench.results.device import Health
from mlbench.results.folder import is_folder_name
from mlbench.runner.faults import HostFault
from mlbench.runner.verdict.evidence import Observed, ProcessRun

MONITOR_FILES = "monitors"


def monitors_of(spec: Stage, health: Health | None) -> list[tuple[str, Monitor]]:
    """Those that the stage lists, and those that its metrics call for."""
    listed, metrics = spec.each_monitor(), spec.metrics.values()
    has_sensors = health and (health.temperature_c, health.thermal_status) != (None, None)
    implied = {
        "heat": has_sensors and not all(each.exact or each.peak_memory for each in metrics),
        "memory": any(each.peak_memory for each in metrics),
    }
    due = [kind for kind, wanted in implied.items() if wanted and kind not in dict(listed)]
    # Heat goes first, so that no other monitor watches its wait for a cool device.
    found = [*listed, *((kind, MONITORS[kind]()) for kind in due)]
    return sorted(found, key=lambda each: each[0] != "heat")


class Monitoring:
    """Of one process run. `context.folder` is the case's own."""

    def __init__(
        self, run: ProcessRun, context: MonitorContext, note: Callable[[Observed], None]
    ) -> None:
        self.exit: Exit | None = None
        self.observed: list[Observed] = []
        self._run, self._context, self._note = run, context, note
        self._started: list[tuple[str, Monitor, MonitorContext, Any]] = []

    def wrapped(self, script: str) -> str:
        """Call it while they are watching."""
        for kind, monitor, context, state in reversed(self._started):
            with _blaming(kind):
                script = monitor.wrap(context, state, script)
        return script

    @contextmanager
    def watching(self, monitors: Sequence[tuple[str, Monitor]]) -> Iterator[None]:
        """Stops them in the reverse order. The first fault is the one that is raised."""
        if not monitors:
            yield
            return
        (kind, monitor), *inner = monitors
        context = replace(self._context, folder=self._new_folder(kind))
        with _blaming(kind):
            state = monitor.start(context)
        self._started.append((kind, monitor, context, state))
        try:
            with self.watching(inner):
                yield
        except Exception:
            with suppress(Exception):
                self._stop(kind, monitor, context, state)
            raise
        self._stop(kind, monitor, context, state)

    def _new_folder(self, kind: str) -> Path:
        name = f"{kind if is_folder_name(kind) else 'monitor'}-run{self._run.number}"
        folder = self._context.folder / MONITOR_FILES / name
        while folder.exists():  # a stage may list one kind twice
            folder = folder.with_name(f"{folder.name}+")
        folder.mkdir(parents=True)
        return folder

    def _stop(self, kind: str, monitor: Monitor, context: MonitorContext, state: Any) -> None:
        with _blaming(kind):
            observation = monitor.stop(context, state, self.exit)
        files = sorted(str(p.relative_to(self._context.folder)) for p in context.folder.iterdir())
        if not files:
            context.folder.rmdir()
        values = {name: float(value) for name, value in observation.values.items()}
        taken = {name for each in self.observed for name in each.observation.values}
        for name, value in values.items():
            if name in taken or not math.isfinite(value):
                what = "is another monitor's too" if name in taken else f"is {value}"
                raise _fault(kind, f'its value "{name}" {what}.', "Check the monitor's settings.")
        warnings, details = tuple(observation.warnings), tuple(observation.details)
        kept = replace(observation, values=values, warnings=warnings, details=details)
        self.observed.append(Observed(self._run, kind, kept, tuple(files)))
        self._note(self.observed[-1])


@contextmanager
def _blaming(kind: str) -> Iterator[None]:
    """A monitor is part of the lab, so its errors are never the model's."""
    try:
        yield
    except (LabFault, Cancelled):
        raise
    except MlbenchError as error:
        raise _fault(kind, error.message, error.remedy) from None


def _fault(kind: str, message: str, remedy: str) -> HostFault:
    return HostFault("monitor", f"the monitor {kind} failed: {message}", remedy)
