"""What docs/verdicts.md promises, from a transcript alone. It imports nothing of mlbench."""

import math
import statistics
from dataclasses import dataclass

from tests.verdict.script import BUDGET

CUT_OFF = ("link", "went-down", "cancel-run", "lacking")
BAD_EXITS = ("exit-1", "exit-3", "skip-as-exit", "crash", "timeout", "never-started")
UNJUDGED = ("never-started", "no-file", "no-metric", "not-exact")
FINE = ("sample", "warm-up", "set-aside", "unseen", "unexplained", "skip")


@dataclass(frozen=True)
class Outcome:
    status: str
    failures: tuple = ()
    """Each as (variant, kind)."""
    doubted: bool = False
    golden: str | None = None
    """What the golden file must now hold, if this attempt wrote it."""


def kind_of(case, play, warmup, golden):
    """What became of one run. `golden` is None while the comparison is put off."""
    act, has = play.act, case.features.__contains__
    skips = act.code == 77 and has("skip-code")
    if play.fault in CUT_OFF or (play.fault == "ask" and has("host")):
        return "unseen"
    if not act.started or not (act.code == 0 or skips or (act.code == 3 and has("ok-code"))):
        if play.fault in ("ask", "lease") and act.name != "crash":
            return "unseen" if act.name == "timeout" else "unexplained"
        return "never-started" if not act.started else act.name.replace("skip", "skip-as-exit")
    unfetched = play.fault == "fetch"
    differs = has("golden") and not unfetched and golden not in (None, act.output or case.output)
    differs |= has("reading") and not unfetched and act.output == "7.5"
    measures = "metrics" in case.stage and not warmup
    rules = [
        (play.fault and (not unfetched or "expect_failure" in case.stage), "unseen"),
        (skips, "skip"),
        (differs or (has("log") and act.name == "fallback"), "check"),
        (has("accelerator") and act.name == "on-cpu", "check"),
        (has("pull") and not act.leaves_file, "no-file"),
        (measures and "monitors" in case.stage and act.name == "hot", "set-aside"),
        (measures and act.latency is None, "no-metric"),
        (warmup, "warm-up"),
    ]
    return next((kind for holds, kind in rules if holds), "sample")


def attempt_outcome(case, attempt, golden, updating):
    updating = updating and "golden" in case.features and "expect_failure" not in case.stage
    paired, repeat = case.stage.get("paired"), case.number("repeat", 1)
    own = "candidate" if paired else ""
    kinds, samples = {own: [], "base": []}, {own: [], "base": []}
    metric = case.stage.get("metrics", {}).get("latency_ms", {})
    for play in attempt.plays:
        warmup = bool(paired) and len(kinds[play.variant]) < int(paired["warmup"])
        put_off = updating and not (play.variant == "base" and case.pairs_with_base)
        kinds[play.variant].append(kind_of(case, play, warmup, None if put_off else golden))
        if kinds[play.variant][-1] == "sample" and metric:
            if "exact" in metric and samples[play.variant][:1] not in ([], [play.act.latency]):
                kinds[play.variant][-1] = "not-exact"
            else:
                samples[play.variant].append(play.act.latency)
    failures = [(side, kind) for side in kinds for kind in kinds[side] if kind not in FINE]
    skipped = any("skip" in found for found in kinds.values())

    def is_through(side):
        ended = "skip" in kinds[side] or side in dict(failures)
        ended |= side == "base" and case.lacks_base
        return ended or kinds[side].count("sample") >= repeat

    # Whichever side the coin put first, the other has been heard.
    heard = not paired or (is_through("base") or ("skip" in kinds[own] and kinds["base"]))
    whole = is_through(own) and heard and attempt.fault in ("", "pull", "cancel-pull")
    ended_well = whole and own not in dict(failures)
    over = misses_gate(metric, samples[own], samples["base"], repeat, ended_well)
    failures = [each for each in failures if each[0] != "base" or not case.pairs_with_base]
    failures += [(own, "budget")] * over
    doubted = any("unexplained" in found for found in kinds.values())
    if failures:
        return Outcome("failed", tuple(failures), doubted)
    if attempt.fault or not whole:
        return Outcome("error", doubted=doubted)
    if skipped or not updating:
        return Outcome("skipped" if skipped else "passed")
    writers = (p for p in attempt.plays if p.variant != "base" or not case.pairs_with_base)
    outputs = {play.act.output or case.output for play in writers}
    if len(outputs) > 1:
        return Outcome("failed", ((own, "update"),))
    return Outcome("passed", golden=outputs.pop())


def misses_gate(metric, samples, base, repeat, whole):
    """Runs that were cut short miss it only if no further run could have made up for them."""
    if not samples:
        return False
    if "exact" in metric:
        return samples[0] > BUDGET if "max" in metric else bool(base) and samples[0] > base[0]
    above = sum(sample > BUDGET for sample in samples)
    if "percentile" in metric:
        runs = len(samples) if whole else repeat
        return runs - above < math.ceil(runs * int(metric["percentile"]) / 100)
    return statistics.median(samples) > BUDGET if whole else 2 * above > repeat


def since(status, earlier):
    """`earlier` is the case's status on the base, or None."""
    if status not in ("failed", "error"):
        return None
    return "base" if earlier in ("failed", status) else "new"


def if_stopped(case, outcome):
    """What is left of an attempt when the run stops before its last checks."""
    at_once = case.number("repeat", 1) > 1 or "paired" in case.stage
    firm = [kind for _, kind in outcome.failures if kind in BAD_EXITS or at_once]
    return outcome if firm and firm != ["update"] else Outcome("error")


def case_outcome(case, attempts, outcomes):
    """The status, and `flaky`, `expected`, `broken base` or nothing."""
    status, flag = _of_attempts(case, attempts, outcomes)
    return ("skipped", "broken base") if status == "failed" and case.builds_base else (status, flag)


def may_be_stored(case, outcome):
    noisy = "metrics" in case.stage and "exact" not in case.features
    measures = noisy or "paired" in case.features or "monitors" in case.stage
    once = case.number("repeat", 1) == 1
    return "cache" in case.features and outcome.status == "passed" and once and not measures


def _of_attempts(case, attempts, outcomes):
    failed = [each for each in outcomes if each.status == "failed"]
    if len({each.device for each in attempts if each.fault == "went-down"}) > 1:
        return "failed", ""
    if "expect_failure" in case.stage and failed:
        sides, kinds = zip(*(each for outcome in failed for each in outcome.failures), strict=True)
        by_text = "expect-text" in case.features
        covered = set(kinds) == {"exit-1"} if by_text else set(kinds).isdisjoint(UNJUDGED)
        return ("passed", "expected") if covered and set(sides) != {"base"} else ("failed", "")
    if outcomes[-1].status != "passed":
        return "failed" if failed else outcomes[-1].status, ""
    if "expect_failure" in case.stage or len(failed) > case.number("retries", 0):
        return "failed", ""
    return "passed", "flaky" * bool(failed or any(each.doubted for each in outcomes))


def shown_sick(tries):
    """The device, if any, against which these second opinions are proof."""
    judged = [(device, status) for device, status in tries if status != "error"]
    while len(judged) > 1 and judged[0][1] == "failed" and judged[0][0] not in dict(judged[1:]):
        del judged[0]  # a twin that may be sick too, and was passed over
    twins, suspects = {each[0] for each in judged[::2]}, {each[0] for each in judged[1::2]}
    in_turn = [status for _, status in judged] == ["passed", "failed"] * 2 + ["passed"]
    return suspects if in_turn and len(suspects) == 1 and not suspects & twins else set()


def without_attempts(case, needs):
    """The status of a case that must not run, or None. `needs` are the results of its needs."""
    needs = [need for need in needs if case.builds_base or not need.broken_base]
    unmet = any(need.status != "passed" or need.expected_failure for need in needs)
    if "skip" in case.features or unmet or "optional" in case.features:
        return "skipped"
    return "error" if case.features & {"absent", "no-download"} else None


def after_rerun(before, now):
    """Only a verdict on the model replaces a failure, and only a try replaces a lab error."""
    if before.status == "failed" and now.status != "passed":
        return "failed"
    return (
        "error"
        if before.status == "error" and now.status == "skipped" and not now.attempts
        else now.status
    )


def run_status(statuses):
    return next((each for each in ("failed", "error", "passed") if each in statuses), "skipped")
