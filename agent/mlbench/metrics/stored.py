"""The tests of one metric against a stored baseline."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mlbench.metrics.baseline import Counterpart
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats import percentiles, two_samples
from mlbench.metrics.stats.evidence import Evidence, badness, margin_of
from mlbench.metrics.stats.spread import Spread, spread_of
from mlbench.results.metric import MetricResult


def against_stored(
    metric: MetricResult, stored: Counterpart, spec: MetricSpec, alpha: float
) -> Evidence:
    def logarithms(values: Sequence[float]) -> list[float]:
        return [badness(value, metric.better) for value in values if value > 0]

    base, candidate = logarithms(stored.samples), logarithms(metric.samples)
    margin = margin_of(spec.bound, metric.better)

    def allowing(spread: Spread) -> Evidence:
        if spec.percentile is None:
            return two_samples.compare(base, candidate, alpha, margin, spread)
        typical = two_samples.compare(base, candidate, alpha / 2, margin, spread)
        allowance = two_samples.allowance(spread, alpha / 2)
        share = percentiles.share_beyond(spec.percentile, metric.better)
        excused = [each - allowance for each in candidate]
        return percentiles.compare(
            stored.samples,
            metric.samples,
            spec.percentile,
            metric.better,
            margin,
            alpha / 2,
            worse=typical.regressed(margin)
            or percentiles.has_worse_tail(base, excused, share, alpha / 2),
            improved=typical.better,
        )

    spread = spread_of(base, candidate, logarithms(stored.earlier), stored.other_handset)
    found = allowing(spread)
    if found.verdict(margin) != "inconclusive" or not spread.deviation:
        return found
    alone = allowing(Spread())
    if alone.regressed(margin):
        return replace(found, blind=_blame(spread))
    return found if alone.verdict(margin) == "inconclusive" else replace(found, runs_needed=0)


def _blame(spread: Spread) -> str:
    size = f"{math.expm1(spread.deviation):.1%}"
    if spread.sessions:
        return (
            f"over its last {spread.sessions} runs of mlbench it varied by {size} from run to "
            "run, which could explain this change. Pair the stage"
        )
    return (
        f"the device may vary by about {size} between runs of mlbench, which could explain this "
        "change. Pair the stage, or give --history, which measures that spread"
    )
