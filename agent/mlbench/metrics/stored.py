"""The tests of one metric against a stored baseline."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mlbench.metrics.baseline import Counterpart
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats import percentiles, two_samples
from mlbench.metrics.stats.evidence import Evidence, badness, margin_of, past
from mlbench.metrics.stats.spread import ENOUGH_SESSIONS, Spread, spread_of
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
    # An assumed spread is there to hold back alarms, and a change within the bound raises none.
    if found.low * found.high > 0 and not past(abs(found.estimate), margin):
        shown = allowing(replace(spread, assumed=0))
        if (shown.worse or shown.better) and not past(abs(shown.estimate), margin):
            return shown
    if found.verdict(margin) != "inconclusive" or not (spread.assumed or spread.measured):
        return found
    alone = allowing(Spread())
    if alone.regressed(margin):
        return replace(found, blind=_blame(spread, alpha, stored.other_handset))
    return found if alone.verdict(margin) == "inconclusive" else replace(found, runs_needed=0)


def _blame(spread: Spread, alpha: float, other_handset: bool) -> str:
    allowed, assumed = two_samples.allowance(spread, alpha), f"{math.expm1(spread.assumed):.1%}"
    if two_samples.allowance(replace(spread, assumed=0), alpha) == allowed:
        varied = f"{math.expm1(spread.measured):.1%}"
        why = (
            f"over its last {spread.sessions} runs of mlbench it varied by {varied} from run to run"
        )
        remedy = ""
    elif other_handset:
        why = f"handsets of one model are assumed to differ by {assumed}"
        remedy = ", or run it on the baseline's handset"
    else:
        why = f"the device is assumed to vary by {assumed} between runs of mlbench"
        remedy = f", or give a --history of {ENOUGH_SESSIONS} runs, which measures that spread"
    return f"{why}, which could explain this change. Pair the stage{remedy}"
