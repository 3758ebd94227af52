"""The verdict, on evidence that is written out."""

from dataclasses import replace

import pytest
from mlbench import CaseResult, Cause, CheckResult
from mlbench.results.metric import Change, MetricResult
from mlbench.runner.verdict.evidence import (
    Aborted,
    Accepted,
    AttemptEvidence,
    BadExit,
    Checked,
    Completed,
    DeviceFault,
    Evidence,
    Exited,
    FailedFast,
    Interrupted,
    LeftOut,
    Measured,
    NeedUnmet,
    NoDevice,
    Problem,
    ProcessRun,
    RunsEnded,
    Sampled,
    SkipAsked,
    UnexplainedExit,
)
from mlbench.runner.verdict.proof import missing_proof, spec_of
from mlbench.runner.verdict.rules import CANCELLED, verdict

from tests.planning import plan_of

RUN = ProcessRun(1)
LOST = DeviceFault(Cause(code="lost", blame="lab", message="gone."))
WENT_DOWN = replace(LOST, went_down=True)
CRASH = BadExit(RUN, Cause(code="signal", blame="model", message="killed."))
GREEN = (Exited(RUN, 0), Accepted(RUN), Sampled(RUN), RunsEnded(), Completed())


def checked(status, run=RUN, index=0):
    return Checked(run, index, CheckResult(status=status, message=status))


def change(verdict, ratio, bound=0.03):
    known = {"confidence": 0.99, "base_value": 1, "base_samples": [1], "max_regression": bound}
    return Change(against="paired", verdict=verdict, ratio=ratio, **known)


def metric(*samples, name="t", **fields):
    return MetricResult(name=name, value=samples[0], samples=samples, **fields)


@pytest.fixture
def judge(tmp_path):
    def status_and_code(keys, *attempts, ending=None):
        case = plan_of(tmp_path, f"a: {{run: x, {keys}}}")["a"]
        tries = tuple(AttemptEvidence(f"d{n}", tuple(events)) for n, events in enumerate(attempts))
        found = verdict(Evidence(case, tries, ending))
        marks = [
            found.cause and found.cause.code,
            found.flaky and "flaky",
            found.blocked and "blocked",
        ]
        return " ".join(filter(None, [found.status, *marks]))

    return status_and_code


PAIRED = "paired: {base: {}, candidate: {}}, metrics: {t: {wall_time: true}}"


def test_a_pass_needs_every_piece_of_its_proof(judge):
    checks = "checks: [{log: {absent: a}}, {log: {absent: b}}]"
    keys = f"repeat: 2, {checks}, {PAIRED[:-1]}, t2: {{wall_time: true}}}}"
    events = [Completed()]
    for number, variant in enumerate(["base", "candidate"] * 2):
        run = ProcessRun(number, variant=variant)
        events += [Accepted(run), checked("passed", run), checked("passed", run, 1), Sampled(run)]
    compared = [metric(1, name=name, change=change("unchanged", 1)) for name in ("t", "t2")]
    events += [Measured((each,)) for each in compared]
    assert judge(keys, events) == "passed"
    for index in range(len(events)):
        assert judge(keys, events[:index] + events[index + 1 :]) == "error unproven", events[index]
    assert judge(keys, [*events[:-1], Measured((metric(1, name="t2"),))]) == "error unproven"
    assert judge(keys, [*events, Exited(ProcessRun(9), 0)]) == "error unproven"


def test_only_an_optional_metric_may_be_absent(judge):
    assert judge("metrics: {t: {pattern: x}}", GREEN) == "error unproven"
    assert judge("metrics: {t: {pattern: x, optional: true}}", GREEN) == "passed"


def test_no_evidence_is_no_pass(judge):
    assert judge("") == judge("", []) == "error unproven"


@pytest.mark.parametrize(
    "ending", [Aborted(CANCELLED), FailedFast("b"), NoDevice(LOST.cause), None]
)
@pytest.mark.parametrize(
    "later", [LOST, Interrupted(), SkipAsked(ProcessRun(2), "hot"), Problem(LOST.cause)]
)
def test_nothing_that_follows_erases_a_failure(judge, later, ending):
    assert judge("", [CRASH, later], ending=ending) == "failed signal"
    assert judge("retries: 1", [CRASH], [later], ending=ending) == "failed signal"


def test_a_pass_clears_only_as_many_failures_as_retries_allows(judge):
    assert judge("retries: 1", [CRASH], GREEN) == "passed flaky"
    assert judge("retries: 1", [CRASH], [CRASH], GREEN) == "failed signal"
    assert judge("retries: 1", [CRASH], GREEN, ending=Aborted(CANCELLED)) == "failed signal"
    assert judge("", GREEN, ending=Aborted(CANCELLED)) == "error cancelled"


def test_an_optional_device_excuses_only_its_absence(judge):
    keys, absent = "device: {kind: ssh, optional: true}", NoDevice(LOST.cause, absent=True)
    assert judge(keys, ending=absent) == "skipped"
    assert judge(keys, ending=NoDevice(LOST.cause)) == "error lost"
    assert judge(keys, [LOST], ending=absent) == "error lost"


@pytest.mark.parametrize(
    ("statuses", "keys", "found"),
    [
        (["skipped", "passed"], "", "skipped"),
        (["error", "passed"], "", "error check"),
        (["error", "failed"], "", "failed check"),
        (["failed", "error"], "expect_failure: a bug", "error check"),
    ],
)
def test_a_check_that_judged_nothing_is_no_pass_and_hides_no_failure(judge, statuses, keys, found):
    events = [checked(status, index=index) for index, status in enumerate(statuses)]
    checks = "checks: [{log: {absent: a}}, {log: {absent: b}}]"
    assert judge(f"{checks}, {keys}", [*GREEN, *events]) == found


def test_an_expected_failure_must_cover_every_attempt(judge):
    never_ran = replace(CRASH, started=False)
    assert judge("expect_failure: a bug", [CRASH], [never_ran]) == "failed signal"
    assert judge("expect_failure: a bug", [never_ran, checked("failed")]) == "failed check"


def test_a_check_that_explains_an_exit_does_not_hide_a_known_cause(judge):
    oom = BadExit(RUN, Cause(code="out-of-memory", blame="model", message="oom."))
    assert judge("", [oom, checked("error")]) == "failed out-of-memory"
    assert judge("", [CRASH, checked("error")]) == "error check"


@pytest.mark.parametrize(
    ("bounds", "samples", "fields", "found"),
    [
        ("max: 5", [9, 9, 9], {}, "failed metric"),
        ("max: 5", [9, 9, 5], {}, "error lost"),
        ("min: 5", [1, 1, 1], {}, "failed metric"),
        ("max: 5", [0, 9, 9], {}, "error lost"),
        ("min: 5", [0, 9], {}, "failed metric"),
        ("min: 5", [1, 1, 5], {}, "error lost"),
        ("", [1], {"change": change("slower", 1.2)}, "failed metric"),
        ("", [1], {"change": change("slower", 0.8), "better": "higher"}, "failed metric"),
        ("", [1], {"change": change("slower", 1.01)}, "error lost"),
        ("", [1], {"change": change("slower", 1.2, None)}, "error lost"),
        ("", [1], {"change": change("inconclusive", 1.2)}, "error lost"),
    ],
)
def test_a_series_cut_short_fails_once_its_gate_is_decided(judge, bounds, samples, fields, found):
    measured = Measured((metric(*samples, status="failed", **fields),))
    assert judge(f"repeat: 4, metrics: {{t: {{pattern: x, {bounds}}}}}", [LOST, measured]) == found


def test_a_paired_budget_is_decided_by_the_most_pairs_that_could_run(judge):
    keys = "paired: {base: {}, candidate: {}, max_pairs: 9}, metrics: {t: {pattern: x, max: 5}}"
    assert judge(keys, [LOST, Measured((metric(9, 9, status="failed"),))]) == "error lost"


def test_a_failure_outlasts_one_device_that_then_goes_down_twice(tmp_path):
    case = plan_of(tmp_path, "a: {run: x, retries: 1}")["a"]
    attempts = tuple(AttemptEvidence("d", (event,)) for event in (CRASH, WENT_DOWN, WENT_DOWN))
    assert verdict(Evidence(case, attempts)).cause.code == "signal"


def test_two_lost_devices_blame_the_model_only_if_it_had_them_alone(tmp_path):
    case = plan_of(tmp_path, "a: {run: x}")["a"]
    for shared, status in [(False, "failed"), (True, "error")]:
        attempts = AttemptEvidence("a", (WENT_DOWN,), shared), AttemptEvidence("b", (WENT_DOWN,))
        assert verdict(Evidence(case, attempts)).status == status


def test_a_pass_after_an_unexplained_exit_is_flaky(judge):
    assert judge("", [UnexplainedExit(RUN, 1), LOST], GREEN) == "passed flaky"
    assert judge("", [LOST], GREEN) == "passed"


def test_an_attempt_that_was_interrupted_does_not_pass_or_skip(judge):
    assert judge("", [*GREEN, Interrupted()]) == "error cancelled"
    assert judge("", [SkipAsked(RUN, "hot"), Interrupted()]) == "error cancelled"


@pytest.mark.parametrize(
    ("ending", "found"),
    [
        (LeftOut("later"), "skipped"),
        (FailedFast("b"), "skipped blocked"),
        (NeedUnmet(CaseResult(id="b", stage="b", status="skipped")), "skipped"),
        (NeedUnmet(CaseResult(id="b", stage="b", status="error")), "skipped blocked"),
        (
            NeedUnmet(CaseResult(id="b", stage="b", status="skipped", blocked=True)),
            "skipped blocked",
        ),
    ],
)
def test_a_case_that_never_ran_does_not_pass(judge, ending, found):
    assert judge("expect_failure: a bug", ending=ending) == found


def test_an_ending_never_lets_an_earlier_attempt_pass(judge):
    assert judge("", GREEN, ending=NoDevice(LOST.cause)) == "error lost"


def test_an_expected_failure_covers_just_what_it_names(judge):
    plain, named = "expect_failure: a bug", "expect_failure: {reason: a bug, contains: %s}"
    of_base = replace(CRASH, run=ProcessRun(2, variant="base"))
    assert judge(plain, [CRASH]) == judge(plain, [of_base, CRASH]) == "passed signal"
    assert judge(plain, [LOST], GREEN) == "failed unexpected-pass"
    assert (
        judge(plain, [of_base]) == judge(plain, [of_base, Problem(LOST.cause)]) == "failed signal"
    )
    assert judge("expect_failure: ''", [CRASH]) == judge(named % "slow", [CRASH]) == "failed signal"
    assert judge(named % "killed", [replace(CRASH, started=False)]) == "passed signal"


def test_the_gates_of_a_series_that_ended_judge_all_its_samples(judge):
    keys = "repeat: 4, metrics: {t: {pattern: x, max: 5}}"
    missed, kept = Measured((metric(9, status="failed"),)), Measured((metric(1),))
    skipped = [SkipAsked(RUN, "hot"), RunsEnded()]
    assert judge(keys, [*skipped, missed]) == "failed metric"
    assert judge(keys, [*skipped, kept]) == "skipped"
    assert judge(f"{keys}, expect_failure: slow", [*skipped, missed]) == "passed metric"
    known = "expect_failure: {reason: a bug, contains: killed}"
    assert judge(f"{keys}, {known}", [CRASH, RunsEnded(), missed]) == "passed signal"


def test_only_a_paired_gate_must_have_been_compared(judge):
    measured = Measured((metric(1),))
    assert judge("metrics: {t: {pattern: x, max_regression: 3%}}", [*GREEN, measured]) == "passed"
    runs = [ProcessRun(n, variant=side) for n, side in enumerate(["base", "candidate"])]
    events = [Completed(), measured, *map(Accepted, runs), *map(Sampled, runs)]
    assert judge(PAIRED.replace("true", "true, advisory: true"), events) == "passed"
    assert judge(PAIRED, events) == "error unproven"


def test_only_a_check_that_passed_is_proof(tmp_path):
    case = plan_of(tmp_path, "a: {run: x, checks: [{log: {absent: a}}]}")["a"]
    assert "check 1" in missing_proof(case, AttemptEvidence("d", (*GREEN, checked("skipped"))))


def test_each_variant_is_held_to_its_own_stage(tmp_path):
    paired = PAIRED.replace("base: {}, candidate: {}", "base: {v: old}, candidate: {v: new}")
    case = plan_of(tmp_path, f"a: {{run: x, env: {{V: '${{{{ variant.v }}}}'}}, {paired}}}")["a"]
    assert [spec_of(case, side).env["V"] for side in ("base", "candidate")] == ["old", "new"]
