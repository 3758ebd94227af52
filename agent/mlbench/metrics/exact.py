"""The comparison of a metric that has no noise, such as a size or a count."""

import math

from mlbench.metrics.numbers import show, unreadable
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats.evidence import badness, margin_of, past
from mlbench.results.metric import Against, Better, Change, MetricResult, Verdict


def refuse_disagreement(earlier: float, value: float) -> None:
    if value != earlier:
        raise unreadable(
            f"it is `exact`, but one run gave {earlier:.15g} and another {value:.15g}.",
            'Remove "exact" from a figure that has noise.',
        )


def effect_of(base: float, value: float, better: Better) -> float:
    """Above zero is worse. A change from or to zero is past any bound."""
    if base == value:
        return 0
    if min(base, value) > 0:
        return badness(value, better) - badness(base, better)
    return math.inf if (value > base) == (better == "lower") else -math.inf


def regressed(base: float, value: float, spec: MetricSpec, better: Better) -> bool:
    if spec.bound == 0:  # one byte in a terabyte is below the rounding of a logarithm
        return value != base and (value > base) == (better == "lower")
    return past(effect_of(base, value, better), margin_of(spec.bound, better))


def change_of(metric: MetricResult, against: Against, base: list[float]) -> Change:
    old, new = base[0], metric.value
    ratio = new / old if old else math.inf if new else 1
    worse = (new > old) == (metric.better == "lower")
    verdict: Verdict = "unchanged" if new == old else "slower" if worse else "faster"
    return Change(
        against=against,
        verdict=verdict,
        ratio=ratio,
        low=ratio,
        high=ratio,
        confidence=1,
        base_value=old,
        base_samples=base,
    )


def describe(metric: MetricResult, change: Change) -> str:
    against = "base" if change.against == "paired" else "baseline"
    if change.verdict == "unchanged":
        return f"unchanged: {show(metric.value, metric.unit)}, as in the {against}"
    old, new = show(change.base_value), show(metric.value)
    if old == new:
        old, new = f"{change.base_value:.15g}", f"{metric.value:.15g}"
    word = "worse" if change.verdict == "slower" else "better"
    share = f": {change.ratio - 1:+.1%}" if change.base_value else ""
    return f"{word}{share} against the {against}, {old} to {new} {metric.unit}".rstrip()
