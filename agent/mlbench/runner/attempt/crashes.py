"""Adds to the cause of a command that died: its test, its frames and the system's report."""

import posixpath
from contextlib import suppress
from pathlib import Path

from mlbench.base.cause import Cause
from mlbench.base.errors import MlbenchError
from mlbench.base.files import write_text
from mlbench.base.secrets import masked
from mlbench.base.text import one_line
from mlbench.devices.pushes import expand
from mlbench.manifest.model import Stage
from mlbench.monitors.crash.frames import frame_in
from mlbench.monitors.crash.running_test import running_test
from mlbench.monitors.crash.symbols import files_under, symbolize
from mlbench.monitors.monitor import Observation
from mlbench.runner.attempt.monitoring import MONITOR_FILES
from mlbench.runner.job import RunOptions
from mlbench.runner.verdict.evidence import BadExit, Observed

DEATHS = ("signal", "timeout", "out-of-memory")
_MOST_FRAMES = 24


def examined(
    bad: BadExit, spec: Stage, log_tail: str, report: str, options: RunOptions, folder: Path
) -> tuple[Cause, list[Observed]]:
    """The lines go into an observation, where they stay if a check then words the cause."""
    run, cause, lines = bad.run, bad.cause, list(bad.cause.details)
    if cause.code == "signal" and not any(map(frame_in, lines)):
        printed = [one_line(line, 300) for line in log_tail.splitlines() if frame_in(line)]
        lines += printed[:_MOST_FRAMES]
    if not ((test := running_test(log_tail)) or report or any(map(frame_in, lines))):
        return cause, []
    trace = symbolize(
        lines, _pushed(spec, options), files_under(options.root / s for s in spec.symbols)
    )
    where = f" during {test}" * bool(test) + f", in {trace.top}" * bool(trace.top)
    message = f"{cause.message.removesuffix('.')}{where}."
    details = [f"the test that was running: {test}"] * bool(test) + trace.lines
    files: tuple[str, ...] = ()
    with suppress(OSError):
        if report:
            write_text(
                folder / (name := f"{MONITOR_FILES}/crash-run{run.number}.txt"), masked(report)
            )
            files = (name,)
    observed = Observed(run, "crash", Observation(details=tuple(details)), files)
    return cause.model_copy(update={"message": message, "details": []}), [observed]


def _pushed(spec: Stage, options: RunOptions) -> dict[str, Path]:
    with suppress(MlbenchError, OSError):
        files = (
            item
            for group in expand(options.pushes_of(spec))
            for item in group
            if item.kind == "file"
        )
        return {posixpath.basename(item.to): Path(item.source) for item in files}
    return {}
