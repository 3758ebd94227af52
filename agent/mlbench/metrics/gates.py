"""Turns a metric's samples and the evidence about them into a status and one line."""

import math
import statistics
from collections.abc import Sequence

from mlbench.base.text import plural
from mlbench.metrics import exact
from mlbench.metrics.baseline import Counterpart
from mlbench.metrics.numbers import show
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats.evidence import CONFIDENCE, Evidence, margin_of, past
from mlbench.metrics.stats.percentiles import percentile_of, rank_of
from mlbench.results.metric import Against, Change, MetricResult

_LARGEST_EFFECT = 700.0  # whose exponential is still a float


def noted(metric: MetricResult, message: str, *, failed: bool = False) -> MetricResult:
    """Adds a gate's word to the metric. A failure goes first."""
    parts = [message, metric.message] if failed else [metric.message, message]
    update = {"message": "; ".join(filter(None, parts))}
    return metric.model_copy(update=update | ({"status": "failed"} if failed else {}))


def warned(metric: MetricResult, *warnings: str) -> MetricResult:
    return metric.model_copy(update={"warnings": [*metric.warnings, *warnings]})


def value_of(samples: Sequence[float], percentile: float | None) -> float:
    return statistics.median(samples) if percentile is None else percentile_of(samples, percentile)


def is_decided(metric: MetricResult, spec: MetricSpec, most_runs: int) -> bool:
    """Whether a failed metric would still fail, whatever the runs up to `most_runs` gave."""
    above = sum(spec.max is not None and sample > spec.max for sample in metric.samples)
    below = sum(spec.min is not None and sample < spec.min for sample in metric.samples)
    if below and min(metric.samples) <= 0:  # which fails a `min` by itself
        return True
    if spec.exact:
        return True
    if spec.percentile is None:
        over_budget = 2 * max(above, below) > most_runs
    else:
        rank = rank_of(spec.percentile, most_runs)
        over_budget = above > most_runs - rank or below >= rank
    change = metric.change
    if over_budget or not change or change.verdict != "slower" or change.max_regression is None:
        return over_budget
    return past(abs(math.log(change.ratio)), margin_of(change.max_regression, metric.better))


def _named(metric: MetricResult) -> str:
    return "" if metric.percentile is None else f"p{metric.percentile:g} "


def with_budget(metric: MetricResult, spec: MetricSpec) -> MetricResult:
    metric = metric.model_copy(update={"max": spec.max, "min": spec.min})
    for limit, side, key in ((spec.max, 1, "max"), (spec.min, -1, "min")):
        if limit is None:
            continue
        value, allowed = show(metric.value, metric.unit), show(limit, metric.unit)
        if (metric.value - limit) * side > 0:
            if value == allowed:  # rounding would hide the difference
                value, allowed = (
                    f"{each:.15g} {metric.unit}".strip() for each in (metric.value, limit)
                )
            where = "above" if side > 0 else "below"
            metric = noted(
                metric, f"{_named(metric)}{value} is {where} the {key} of {allowed}", failed=True
            )
        elif key == "min" and (least := min(metric.samples)) <= 0 and least < limit:
            # Such a run did not happen, which no median of the others makes up for.
            found = f"one run gave {show(least, metric.unit)}, below the min of {allowed}"
            metric = noted(metric, found, failed=True)
        else:
            metric = noted(metric, f"{_named(metric)}{value} keeps to the {key} of {allowed}")
    return metric


def with_change(
    metric: MetricResult,
    spec: MetricSpec,
    evidence: Evidence,
    against: Against,
    base_samples: Sequence[float],
    *,
    gate: bool,
) -> MetricResult:
    margin = margin_of(spec.bound, metric.better)
    verdict = evidence.verdict(margin)
    sign = 1 if metric.better == "lower" else -1
    ends = sorted(sign * end for end in (evidence.low, evidence.high))
    low, high = map(_ratio, ends) if all(map(math.isfinite, ends)) else (None, None)
    is_open = verdict == "inconclusive" and not evidence.blind
    change = Change(
        against=against,
        verdict=verdict,
        ratio=_ratio(sign * evidence.estimate),
        low=low,
        high=high,
        confidence=CONFIDENCE,
        base_value=value_of(base_samples, spec.percentile),
        base_samples=list(base_samples),
        max_regression=spec.bound if gate else None,
        runs_needed=(evidence.runs_needed or None) if is_open else None,
        detectable=_ratio(sign * evidence.detectable)
        if is_open and math.isfinite(evidence.detectable)
        else None,
    )
    message = _describe(metric, change)
    if verdict == "inconclusive":
        message += f"; {evidence.blind or _outlook(change, evidence)}"
    if evidence.blind and gate and spec.inconclusive == "pass":
        metric = warned(metric, f"the gate of {metric.name} cannot tell: {evidence.blind}.")
    failed = gate and evidence.regressed(margin)
    if gate and verdict == "slower":
        message += _against_bound(spec, failed)
    if gate and verdict == "inconclusive" and spec.inconclusive == "fail":
        failed = past(evidence.high, margin)
    return _with(metric, change, message, failed)


def with_exact_change(
    metric: MetricResult, spec: MetricSpec, against: Against, base: list[float], *, gate: bool
) -> MetricResult:
    change = exact.change_of(metric, against, base)
    message = exact.describe(metric, change)
    failed = gate and exact.regressed(change.base_value, metric.value, spec, metric.better)
    if gate:
        change = change.model_copy(update={"max_regression": spec.bound})
        message += _against_bound(spec, failed) if change.verdict == "slower" else ""
    return _with(metric, change, message, failed)


def with_source(metric: MetricResult, stored: Counterpart) -> MetricResult:
    """Says where the baseline was measured."""
    assert metric.change is not None
    source = {
        "base_commit": stored.commit,
        "base_device": stored.device,
        "other_handset": stored.other_handset,
    }
    metric = metric.model_copy(update={"change": metric.change.model_copy(update=source)})
    if stored.other_handset:
        return noted(metric, f"the baseline is from another handset, {stored.handset}")
    return metric


def _against_bound(spec: MetricSpec, failed: bool) -> str:
    return f", {'past' if failed else 'within'} the bound of {spec.bound * 100:g}%"


def _with(metric: MetricResult, change: Change, message: str, failed: bool) -> MetricResult:
    if metric.status == "failed" and not failed:
        message = ""  # the budget is the cause
    return noted(metric.model_copy(update={"change": change}), message, failed=failed)


def _ratio(effect: float) -> float:
    return math.exp(max(-_LARGEST_EFFECT, min(effect, _LARGEST_EFFECT)))


def _describe(metric: MetricResult, change: Change) -> str:
    paired = change.against == "paired"
    base = "base" if paired else "baseline"
    runs = (
        plural(len(metric.samples), "pair")
        if paired
        else f"{plural(len(metric.samples), 'run')} against {len(change.base_samples)}"
    )
    interval = (
        "too few for an interval"
        if change.low is None or change.high is None
        else f"{change.confidence:.0%} interval {change.low - 1:+.1%} to {change.high - 1:+.1%}"
    )
    return (
        f"{change.verdict}: {_named(metric)}{change.ratio - 1:+.1%} against the {base}"
        f", {show(change.base_value)} to {show(metric.value, metric.unit)} ({runs}, {interval})"
    )


def _outlook(change: Change, evidence: Evidence) -> str:
    """What an inconclusive comparison could have seen, and what would decide it."""
    if change.detectable:
        seen = f"it could have seen a change of {change.detectable - 1:+.1%}"
    elif evidence.seen_share is not None and evidence.seen_share < 1:
        seen = f"it could have seen stalls in {evidence.seen_share:.0%} of the runs"
    elif evidence.seen_share is not None:
        seen = "it could have seen only a change in every run"
    else:
        seen = "it could not have seen a change of any size"
    if not change.runs_needed:
        return f"{seen}, and only pairing would see less"
    what = "pairs" if change.against == "paired" else "runs on each side"
    return f"{seen}, and about {change.runs_needed:,} {what} would decide it"
