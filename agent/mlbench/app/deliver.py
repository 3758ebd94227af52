"""The end that running, merging and reporting share: the reports in the output folder."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.base.output_folder import RETIRED
from mlbench.reports.write import write_reports
from mlbench.results.run import RunResult
from mlbench.results.store import RESULTS, read_results


@dataclass(frozen=True)
class Delivery:
    result: RunResult
    out: Path
    """Where the reports are, which is another folder if the one asked for is full."""
    idle: bool = False
    """`--rerun-failed` found nothing red, so this is the earlier result."""


def deliver(
    result: RunResult, out: Path, strict_junit: bool, history: Sequence[RunResult] = ()
) -> Delivery:
    warnings = write_reports(result, out, strict_junit=strict_junit, history=history)
    return Delivery(result.with_warnings(*warnings), out)


def read_history(folder: Path | None) -> list[RunResult]:
    """Oldest first. Other JSON files that lie there are passed over."""
    if folder is None:
        return []
    runs = []
    for path in {*folder.glob("*.json"), *folder.rglob(RESULTS), *folder.rglob(RETIRED)}:
        with suppress(InputError):
            run = read_results(path)
            slim = {"checks": [], "log_head": "", "log_tail": ""}
            cases = [case.model_copy(update=slim) for case in run.cases if case.metrics]
            runs.append(run.model_copy(update={"cases": cases}))
    return sorted(runs, key=lambda run: run.started)
