"""The one place where a case gets its status. docs/verdicts.md says the same in prose."""

from dataclasses import dataclass, replace

from mlbench.base.cause import Cause
from mlbench.base.spec import Status
from mlbench.manifest.model import ExpectedFailure
from mlbench.plan.case import Case
from mlbench.results.check import Place
from mlbench.runner.verdict.evidence import (
    Aborted,
    AttemptEvidence,
    Checked,
    Ending,
    Evidence,
    FailedFast,
    Interrupted,
    LeftOut,
    NeedUnmet,
    NoDevice,
    NotDownloaded,
    Problem,
    ProcessRun,
    Quarantined,
    SkipAsked,
    UnexplainedExit,
)
from mlbench.runner.verdict.problems import is_of_base, problems_of
from mlbench.runner.verdict.proof import missing_proof

MOST_LOST_DEVICES = 2
CANCELLED = Cause(
    code="cancelled",
    blame="lab",
    message="the run was cancelled before this case finished.",
    remedy="Run it again.",
)
_FATES: dict[Status, str] = {
    "failed": "failed",
    "error": "hit a lab error",
    "skipped": "was skipped",
    "passed": "failed as expected",
}


@dataclass(frozen=True)
class Verdict:
    status: Status
    message: str = ""
    cause: Cause | None = None
    place: Place | None = None
    attempt: AttemptEvidence | None = None
    run: ProcessRun | None = None
    """With `attempt`, where reports find the log and the checks that bear it out."""
    blocked: bool = False
    broken_base: bool = False
    flaky: bool = False
    expected_failure: str = ""


def verdict(evidence: Evidence) -> Verdict:
    found = _of_attempts(evidence)
    if found.status == "failed" and evidence.case.of_base:  # which this change may be mending
        reason = f"the base is broken: {found.message}"
        return replace(found, status="skipped", message=reason, broken_base=True)
    return found


def _of_attempts(evidence: Evidence) -> Verdict:
    case = evidence.case
    tries = [attempt_verdict(case, attempt) for attempt in evidence.attempts]
    failures = [each for each in tries if each.status == "failed"]
    expected = expected_failure_of(case)
    if suspicion := _of_lost_devices(evidence, failures):
        return suspicion
    if failures and expected:
        excused = [_excused(case, failure, expected) for failure in failures]
        return next((each for each in excused if each.status != "passed"), excused[0])
    passed = bool(tries) and tries[-1].status == "passed" and evidence.ending is None
    if failures and not (passed and len(failures) <= case.spec.retries):
        return failures[-1]
    if evidence.ending:
        return _of_ending(case, evidence.ending, tries[-1] if tries else None)
    if not passed:
        return tries[-1] if tries else _unproven("that it ran", None)
    if expected:
        return _unexpected_pass(case, expected, tries[-1])
    doubted = any(attempt.all(UnexplainedExit) for attempt in evidence.attempts)
    return replace(tries[-1], flaky=bool(failures) or doubted)


def attempt_verdict(case: Case, attempt: AttemptEvidence) -> Verdict:
    if found := objection(case, attempt):
        return found
    if missing := missing_proof(case, attempt):
        return _unproven(missing, attempt)
    return Verdict("passed", attempt=attempt)


def objection(case: Case, attempt: AttemptEvidence) -> Verdict | None:
    """What keeps an attempt from passing, short of a lack of proof."""
    for sick in attempt.all(Quarantined):
        return _red(Problem(sick.cause, case.source.place("device")), attempt)
    if problems := problems_of(case, attempt):
        return _red(problems[0], attempt)
    if attempt.fault:
        return _red(Problem(attempt.fault.cause, _place_of(case, attempt.fault.cause)), attempt)
    if attempt.all(Interrupted):
        return _red(Problem(CANCELLED), attempt)
    skips = [(each.run, each.reason) for each in attempt.all(SkipAsked)] + [
        (each.run, f"the check {each.result.kind} judged nothing: {each.result.message}")
        for each in attempt.all(Checked)
        if each.result.status == "skipped"
    ]
    for run, reason in skips:
        message = f"{run.name}: {reason}" if run.name else reason
        return Verdict("skipped", message, attempt=attempt, run=run)
    return None


def expected_failure_of(case: Case) -> ExpectedFailure | None:
    expected = case.spec.expect_failure
    return expected if expected and expected.reason else None


def _place_of(case: Case, fault: Cause) -> Place:
    if fault.code != "setup":
        return case.source.place("device")
    return case.source.place("setup" if case.spec.setup else "device_settings")


def _red(problem: Problem, attempt: AttemptEvidence | None) -> Verdict:
    status: Status = "failed" if problem.cause.blame == "model" else "error"
    cause = problem.cause
    return Verdict(status, cause.message, cause, problem.place, attempt, problem.run)


def _unproven(missing: str, attempt: AttemptEvidence | None) -> Verdict:
    cause = Cause(
        code="unproven",
        blame="lab",
        message=f"nothing went wrong, but nothing shows {missing}.",
        remedy="Run it again. If it stays so, report it: mlbench or a plug-in left a step out.",
    )
    return _red(Problem(cause), attempt)


def _excused(case: Case, failure: Verdict, expected: ExpectedFailure) -> Verdict:
    """Passed only if the mark covers every problem of the attempt."""
    assert failure.attempt is not None
    problems = problems_of(case, failure.attempt)
    base_alone = all(is_of_base(each) for each in problems if each.cause.blame == "model")
    for problem in problems:
        if problem.cause.blame == "lab":
            return _red(problem, failure.attempt)
        if why := _why_not_excused(problem, expected, base_alone):
            details = [*problem.cause.details, f"`expect_failure` does not cover this: {why}."]
            cause = problem.cause.model_copy(update={"details": details})
            return _red(replace(problem, cause=cause), failure.attempt)
    return replace(failure, status="passed", expected_failure=expected.reason)


def _why_not_excused(problem: Problem, expected: ExpectedFailure, base_alone: bool) -> str:
    if base_alone:
        return "only the base failed"
    if expected.contains not in problem.cause.message:
        return f'the message lacks "{expected.contains}"'
    if not expected.contains and not problem.judged:
        return "the program did not start or was not judged, which only `contains` can excuse"
    return ""


def _unexpected_pass(case: Case, expected: ExpectedFailure, passed: Verdict) -> Verdict:
    cause = Cause(
        code="unexpected-pass",
        blame="model",
        message=f"it passed, but is marked as failing: {expected.reason}",
        remedy="If it is mended, remove `expect_failure`.",
    )
    return _red(Problem(cause, case.source.place("expect_failure")), passed.attempt)


def _of_lost_devices(evidence: Evidence, failures: list[Verdict]) -> Verdict | None:
    case, lost = evidence.case, evidence.lost_devices
    if len(lost) < MOST_LOST_DEVICES:
        return None
    last = evidence.attempts[-1]
    shared = any(each.shared_device for each in evidence.attempts if each.device in lost)
    if len(set(lost)) > 1 and not shared:
        cause = Cause(
            code="takes-down-devices",
            blame="model",
            message=f"it takes down each device it runs on: {' and '.join(lost)}.",
            remedy="Look for a driver crash or a run on memory. It was not given a third device.",
            details=[f"{a.device}: {attempt_verdict(case, a).message}" for a in evidence.attempts],
        )
        return _red(Problem(cause, case.source.place("run")), last)
    if failures or last.fault is None:
        return None
    test = "Running it alone" if shared else "A second device"
    doubt = f"A device went down twice under this case. {test} would show if the case does that."
    cause = last.fault.cause.model_copy(update={"details": [doubt]})
    return _red(Problem(cause, case.source.place("device")), last)


def _of_ending(case: Case, ending: Ending, last: Verdict | None) -> Verdict:
    """For a case that has not failed, and was still due an attempt."""
    attempt = last.attempt if last else None
    match ending:
        case Aborted(cause):
            return _red(Problem(cause), attempt)
        case NotDownloaded(cause, place):
            return _red(Problem(cause, place), attempt)
        case FailedFast(after):
            reason = f"--fail-fast stopped the run after {after}."
            return Verdict("skipped", reason, attempt=attempt, blocked=True)
        case _ if last and last.status == "error":
            return last
        case NoDevice(absent=True) if case.spec.device.optional:
            return Verdict("skipped", f"no device matches {case.spec.device} (optional).")
        case NoDevice(cause):
            return _red(Problem(cause, _place_of(case, cause)), attempt)
        case NeedUnmet(needed) if needed.broken_base:
            reason = f"nothing was compared: it needs {needed.id}, and the base is broken."
            return Verdict("skipped", reason, broken_base=case.of_base)
        case NeedUnmet(needed):
            reason = f"it needs {needed.id}, which {_FATES[needed.status]}."
            return Verdict("skipped", reason, blocked=needed.red or needed.blocked)
        case LeftOut(reason):
            return Verdict("skipped", reason)
