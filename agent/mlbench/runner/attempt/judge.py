"""Decides whether one process run passed."""

from dataclasses import dataclass

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.base.text import one_line
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.checks.listing import folder_listing
from mlbench.manifest.model import Stage
from mlbench.plan.case import Source
from mlbench.results.check import CheckResult, Place
from mlbench.runner.attempt.fetch import named_by

_SAYS_LITTLE = ("exit", "signal")  # causes that a check can improve on


@dataclass(frozen=True)
class Judgement:
    checks: list[CheckResult]
    cause: Cause | None = None
    place: Place | None = None


def checks_to_run(spec: Stage, bad_exit: Cause | None) -> list[tuple[int, str, Check]]:
    return [
        (index, kind, check)
        for index, (kind, check) in enumerate(spec.each_check())
        if bad_exit is None or (check.explains_exit and bad_exit.code != "timeout")
    ]


def judge(spec: Stage, source: Source, context: CheckContext, bad_exit: Cause | None) -> Judgement:
    """Every check runs, so that the results show all that is wrong. The first gives the cause."""
    checks = [
        _run(check, context).model_copy(
            update={"kind": kind, "place": source.place("checks", index)}
        )
        for index, kind, check in checks_to_run(spec, bad_exit)
    ]
    red = next((check for check in checks if check.status in ("failed", "error")), None)
    if bad_exit and (red is None or bad_exit.code not in _SAYS_LITTLE):
        return Judgement(checks, bad_exit, source.place("run"))
    if red:
        cause = Cause(
            code="check",
            blame="lab" if red.status == "error" else "model",
            message=red.message,
            details=red.details,
        )
        return Judgement(checks, cause, red.place)
    for index, pattern in enumerate(spec.pull):
        if not named_by([pattern], context.entries):
            cause = Cause(
                code="nothing-to-pull",
                blame="model",
                message=f'nothing in the work folder matches "{one_line(pattern)}" of `pull`.',
                details=folder_listing(context.entries),
            )
            return Judgement(checks, cause, source.place("pull", index))
    return Judgement(checks)


def _run(check: Check, context: CheckContext) -> CheckResult:
    try:
        return check.run(context)
    except (Cancelled, LabFault):
        raise
    except MlbenchError as error:
        return failed(str(error).replace(f"{context.folder}/", ""))
