"""The end that `run`, `merge` and `report` share: writing the reports, and telling GitHub."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError, MlbenchError
from mlbench.github.settings import Publishing
from mlbench.reports.console.summary import print_summary
from mlbench.reports.write import write_reports
from mlbench.results.run import RunResult
from mlbench.results.store import RESULTS, read_results

if TYPE_CHECKING:
    from mlbench.github.action.workflow import Workflow

T = TypeVar("T")


def report_options(command: Callable[..., T]) -> Callable[..., T]:
    strict = click.option(
        "--strict-junit", is_flag=True, help="Write only what the JUnit schemas allow."
    )
    history = click.option(
        "--history",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder of earlier results, from which the report draws trends.",
    )
    return strict(history(command))


def read_history(folder: Path | None) -> list[RunResult]:
    """Oldest first. Other JSON files that lie there are passed over."""
    if folder is None:
        return []
    runs = []
    for path in {*folder.glob("*.json"), *folder.rglob(RESULTS)}:
        with suppress(InputError):
            run = read_results(path)
            slim = {"checks": [], "log_head": "", "log_tail": ""}
            cases = [case.model_copy(update=slim) for case in run.cases if case.metrics]
            runs.append(run.model_copy(update={"cases": cases}))
    return sorted(runs, key=lambda run: run.started)


@contextmanager
def in_workflow(
    out: Path, github: Publishing, shard: tuple[int, int] | None = None
) -> Iterator[Callable[[str], "Workflow | None"]]:
    """Gives a function that starts the check under a run's name. Any fault then concludes it."""
    started: list[Workflow] = []

    def start(name: str) -> "Workflow | None":
        if os.environ.get("GITHUB_ACTIONS") == "true" and not started:
            from mlbench.github.action.workflow import Workflow

            started.append(Workflow(name, out, github))
            started[0].start(shard)
        return started[0] if started else None

    try:
        yield start
    except Exception as error:
        if workflow := start("mlbench"):
            fault = LabFault("internal", f"mlbench broke down: {error!r}")
            workflow.refuse(error if isinstance(error, MlbenchError) else fault)
        raise


def deliver(
    result: RunResult,
    out: Path,
    strict_junit: bool,
    history: Sequence[RunResult],
    workflow: "Workflow | None" = None,
) -> int:
    """Returns the exit code."""
    warnings = write_reports(result, out, strict_junit=strict_junit, history=history)
    result = result.model_copy(update={"warnings": [*result.warnings, *warnings]})
    print_summary(result, out)
    return workflow.finish(result) if workflow else result.exit_code
