"""Turns a metric's samples and the evidence about them into a status and one line."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from mlbench.base.text import plural
from mlbench.metrics.numbers import show
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats.evidence import CONFIDENCE, Evidence, margin_of, past
from mlbench.results.metric import Change, MetricResult

_LARGEST_EFFECT = 700.0  # whose exponential is still a float


def noted(metric: MetricResult, message: str, *, failed: bool = False) -> MetricResult:
    """Adds a gate's word to the metric. A failure goes first."""
    parts = [message, metric.message] if failed else [metric.message, message]
    update = {"message": "; ".join(filter(None, parts))}
    return metric.model_copy(update=update | ({"status": "failed"} if failed else {}))


def warned(metric: MetricResult, *warnings: str) -> MetricResult:
    return metric.model_copy(update={"warnings": [*metric.warnings, *warnings]})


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
            metric = noted(metric, f"{value} is {where} the {key} of {allowed}", failed=True)
        elif key == "min" and (least := min(metric.samples)) <= 0 and least < limit:
            # Such a run did not happen, which no median of the others makes up for.
            found = f"one run gave {show(least, metric.unit)}, below the min of {allowed}"
            metric = noted(metric, found, failed=True)
        else:
            metric = noted(metric, f"{value} keeps to the {key} of {allowed}")
    return metric


def with_change(
    metric: MetricResult,
    spec: MetricSpec,
    evidence: Evidence,
    against: Literal["baseline", "paired"],
    base_samples: Sequence[float],
    *,
    gate: bool,
) -> MetricResult:
    margin = margin_of(spec.bound, metric.better)
    verdict = evidence.verdict(margin)
    sign = 1 if metric.better == "lower" else -1
    ends = sorted(sign * end for end in (evidence.low, evidence.high))
    low, high = map(_ratio, ends) if all(map(math.isfinite, ends)) else (None, None)
    change = Change(
        against=against,
        verdict=verdict,
        ratio=_ratio(sign * evidence.estimate),
        low=low,
        high=high,
        confidence=CONFIDENCE,
        base_value=statistics.median(base_samples),
        base_samples=list(base_samples),
        max_regression=spec.bound if gate else None,
        runs_needed=evidence.runs_needed
        if verdict == "inconclusive" and not evidence.blind
        else None,
    )
    message = _describe(metric, change)
    if evidence.blind:
        message += f"; {evidence.blind}"
    if evidence.blind and gate and spec.inconclusive == "pass":
        metric = warned(metric, f"the gate of {metric.name} cannot tell: {evidence.blind}.")
    failed = gate and evidence.regressed(margin)
    if gate and verdict == "slower":
        message += f", {'past' if failed else 'within'} the bound of {spec.bound * 100:g}%"
    if gate and verdict == "inconclusive" and spec.inconclusive == "fail":
        failed = past(evidence.high, margin)
    if metric.status == "failed" and not failed:
        message = ""  # the budget is the cause
    return noted(metric.model_copy(update={"change": change}), message, failed=failed)


def _ratio(effect: float) -> float:
    return math.exp(max(-_LARGEST_EFFECT, min(effect, _LARGEST_EFFECT)))


def _describe(metric: MetricResult, change: Change) -> str:
    paired = change.against == "paired"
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
    text = (
        f"{change.verdict}: {change.ratio - 1:+.1%} against the {'base' if paired else 'baseline'}"
        f", {show(change.base_value)} to {show(metric.value, metric.unit)} ({runs}, {interval})"
    )
    if change.runs_needed:
        what = "pairs" if paired else "runs on each side"
        text += f"; about {change.runs_needed:,} {what} would decide it"
    return text
