"""Runs a stage's checks on one finished process run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.base.text import one_line
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.checks.listing import folder_listing
from mlbench.devices.protocol import Exit, Workspace
from mlbench.manifest.model import Stage
from mlbench.metrics.series import Turn
from mlbench.plan.case import Source
from mlbench.results.check import CheckResult
from mlbench.runner.attempt.fetch import named_by
from mlbench.runner.verdict.evidence import (
    Accepted,
    BadExit,
    Checked,
    Observed,
    Problem,
    ProcessRun,
    SkipAsked,
)


@dataclass(frozen=True)
class ListedCheck:
    index: int
    kind: str
    check: Check


@dataclass(frozen=True)
class FinishedRun:
    """A process run that has ended, with what its checks read already on the host."""

    run: ProcessRun
    turn: Turn
    spec: Stage
    workspace: Workspace
    exit: Exit
    ended: Accepted | BadExit | SkipAsked
    observed: Sequence[Observed]
    context: CheckContext
    fetch_fault: LabFault | None = None
    """Why the files are not on the host after all. The log can still be judged."""


def checks_to_run(spec: Stage, ended: Accepted | BadExit | SkipAsked) -> list[ListedCheck]:
    to_explain = isinstance(ended, BadExit) and ended.cause.code != "timeout"
    return [
        ListedCheck(index, kind, check)
        for index, (kind, check) in enumerate(spec.each_check())
        if isinstance(ended, Accepted) or (to_explain and check.explains_exit)
    ]


def run_check(listed: ListedCheck, run: ProcessRun, context: CheckContext, at: Source) -> Checked:
    try:
        result = listed.check.run(context)
        judged = result.status != "failed" or (
            result.judged and _had_its_files(listed.check, context)
        )
    except (Cancelled, LabFault):
        raise
    except MlbenchError as error:
        result, judged = failed(str(error).replace(f"{context.folder}/", "")), False
    placed = {"kind": listed.kind, "place": at.place("checks", listed.index)}
    return Checked(run, listed.index, result.model_copy(update=placed), judged)


def _had_its_files(check: Check, context: CheckContext) -> bool:
    found = not check.reads() or bool(named_by(check.reads(), context.entries))
    return found and all((context.root / path).exists() for path in check.host_paths().values())


def in_brief(checked: Checked) -> Checked:
    """For a check that no report shows, since a long series would hold every comparison."""
    kept = {key: getattr(checked.result, key) for key in ("kind", "status", "message", "warnings")}
    return Checked(checked.run, checked.index, CheckResult(**kept), checked.judged)


def unmatched_pulls(finished: FinishedRun, source: Source) -> Iterator[Problem]:
    run, entries = finished.run, finished.context.entries
    for index, pattern in enumerate(finished.spec.pull):
        if not named_by([pattern], entries):
            message = f'nothing in the work folder matches "{one_line(pattern)}" of `pull`.'
            cause = Cause(
                code="nothing-to-pull",
                blame="model",
                message=f"{run.name}: {message}" if run.name else message,
                details=folder_listing(entries),
            )
            yield Problem(cause, source.place("pull", index), run)
