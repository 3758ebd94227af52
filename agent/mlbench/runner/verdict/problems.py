"""All that an attempt's evidence shows to be wrong."""

from collections import defaultdict
from collections.abc import Iterator

from mlbench.base.cause import Cause
from mlbench.manifest.model import Stage
from mlbench.metrics.gates import is_decided
from mlbench.plan.case import Case
from mlbench.results.metric import MetricResult
from mlbench.runner.verdict.evidence import (
    AttemptEvidence,
    BadExit,
    Checked,
    Measured,
    Problem,
    ProcessRun,
    RunsEnded,
)

_SAYS_LITTLE = ("exit", "signal")  # causes that a check can improve on


def problems_of(case: Case, attempt: AttemptEvidence) -> list[Problem]:
    """The model's come before the lab's, and the candidate's before the base's."""
    found = [*_of_exits_and_checks(case, attempt), *attempt.all(Problem)]
    whole = bool(attempt.all(RunsEnded)) and all(map(is_of_base, found))
    found = [problem for problem in found if not _breaks_the_base(case, problem)]
    found += _of_gates(case, attempt, whole)
    return sorted(found, key=lambda each: (each.cause.blame == "lab", is_of_base(each)))


def why_no_base(case: Case, attempt: AttemptEvidence) -> str:
    """Empty unless the base revision failed, which leaves the candidate to be judged alone."""
    found = [*_of_exits_and_checks(case, attempt), *attempt.all(Problem)]
    failures = (each.cause.message for each in found if _breaks_the_base(case, each))
    return case.missing_base or next((f"the base fails in {each}" for each in failures), "")


def _breaks_the_base(case: Case, problem: Problem) -> bool:
    return is_of_base(problem) and problem.cause.blame == "model" and case.pairs_with_base


def is_of_base(problem: Problem) -> bool:
    return problem.run is not None and problem.run.variant == "base"


def metrics_of(attempt: AttemptEvidence) -> list[MetricResult]:
    return [metric for each in attempt.all(Measured) for metric in each.metrics]


def key_of(metric: MetricResult, spec: Stage) -> str:
    """Its key in the manifest, to which a runtime's results add their own names."""
    return max((key for key in spec.metrics if metric.name.startswith(key)), key=len, default="")


def _of_exits_and_checks(case: Case, attempt: AttemptEvidence) -> Iterator[Problem]:
    red: dict[ProcessRun, list[Checked]] = defaultdict(list)
    for check in attempt.all(Checked):
        if check.result.status in ("failed", "error"):
            red[check.run].append(check)
    started = {}
    for bad in attempt.all(BadExit):
        started[bad.run] = bad.started
        if bad.run not in red or bad.cause.code not in _SAYS_LITTLE:
            red.pop(bad.run, None)
            yield _in_run(bad.run, Problem(bad.cause, case.source.place("run"), judged=bad.started))
    for run, checks in red.items():
        for check in checks:
            cause = Cause(
                code="check",
                blame="lab" if check.result.status == "error" else "model",
                message=check.result.message,
                details=check.result.details,
            )
            judged = started.get(run, check.judged)  # a bad exit is judgement enough
            yield _in_run(run, Problem(cause, check.result.place, judged=judged))


def _in_run(run: ProcessRun, problem: Problem) -> Problem:
    message = f"{run.name}: {problem.cause.message}" if run.name else problem.cause.message
    cause = problem.cause.model_copy(update={"message": message})
    return Problem(cause, problem.place, run, problem.judged)


def _of_gates(case: Case, attempt: AttemptEvidence, whole: bool) -> list[Problem]:
    """Of a series that was cut short, only what no further sample could have changed."""
    spec = case.spec
    most_runs = max(spec.repeat, spec.paired.most_pairs if spec.paired else 0)
    missed = [
        metric
        for metric in metrics_of(attempt)
        if metric.status == "failed"
        and (whole or is_decided(metric, spec.metrics[key_of(metric, spec)], most_runs))
    ]
    lines = [f"{metric.name}: {metric.message}" for metric in missed]
    return [
        Problem(
            Cause(code="metric", blame="model", message=lines[index], details=lines[index + 1 :]),
            case.source.place("metrics", key_of(metric, spec)),
            judged=True,
        )
        for index, metric in enumerate(missed)
    ]
