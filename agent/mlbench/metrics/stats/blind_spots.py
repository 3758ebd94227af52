"""What the tests cannot see, since they judge the typical run as it was printed."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from mlbench.metrics.stats.evidence import Evidence, badness, past
from mlbench.results.metric import Better

# In standard errors of the mean. One stall gives 1, two in ten runs 1.5, and three at least 1.7.
_STALLS = 1.45
_FINE = 0.005  # a step below this share is fine enough for any bound


def mean_effect(
    base: Sequence[float], candidate: Sequence[float], better: Better
) -> tuple[float, bool]:
    """The change in the mean cost of a run, and whether more than a lone hiccup lies behind it."""
    sides = [[badness(value, better) for value in side] for side in (base, candidate)]
    worst = max(map(max, sides))
    costs = [[math.exp(max(each - worst, -300)) for each in side] for side in sides]
    old, new = means = [statistics.fmean(side) for side in costs]
    variance = sum(
        sum((cost - mean) ** 2 for cost in side) / (len(side) * (len(side) - 1) or math.inf)
        for side, mean in zip(costs, means, strict=True)
    )
    return math.log(new / old), new - old > _STALLS * math.sqrt(variance)


def with_blind_spots(
    evidence: Evidence,
    base: Sequence[float],
    candidate: Sequence[float],
    better: Better,
    margin: float,
    step: float,
    stalls: bool = True,
) -> Evidence:
    """Takes back an all-clear that the runs do not support. `step` is the last printed digit."""
    if evidence.regressed(margin):
        return evidence
    mean, repeated = mean_effect(base, candidate, better)
    tick = math.log1p(max(_tick(side, step) for side in (base, candidate)))
    # Where the interval is wide, noise accounts for the mean, and more runs will tell.
    says_clear = evidence.worse or not past(evidence.high, margin)
    straddles = abs(evidence.estimate - margin) < tick
    if stalls and repeated and past(mean, margin) and (says_clear or mean > evidence.high):
        change = math.expm1(mean if better == "lower" else -mean)
        why = (
            f"the mean of the runs changed by {change:+.1%}, though the typical run is within the "
            "bound: a minority of the runs is much worse"
        )
        low, high = evidence.low, mean
    elif tick > max(margin, _FINE) and straddles:
        why = (
            f"most runs give the very same number, in steps of {math.expm1(tick):.1%}, which hide "
            "a change as small as the bound. Print more digits, or time more work"
        )
        low, high = evidence.estimate - tick, evidence.estimate + tick
    else:
        return evidence
    low, high = min(low, evidence.low), max(high, evidence.high)
    return replace(evidence, low=low, high=high, worse=False, better=False, blind=why)


def _tick(values: Sequence[float], step: float) -> float:
    """The timer's step as a share of the usual value; 0 if noise carries the runs across steps."""
    counts = Counter(values)
    usual, count = counts.most_common(1)[0]
    if 2 * count <= len(values) or len(values) == 1:
        return 0
    # A timer can be coarser than its print. A value as far off as twice the usual is a stall.
    gap = min((high - low for low, high in pairwise(sorted(counts))), default=0)
    return max(step, gap if gap < usual else 0) / usual
