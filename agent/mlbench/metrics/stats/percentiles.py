"""Tests on the worst runs, which a test of the typical run passes over.

All values are logarithms, signed so that more is worse.
"""

import math
from bisect import insort
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

from mlbench.metrics.stats.evidence import Evidence, badness, past
from mlbench.results.metric import Better

_SIDE_TAIL = 0.08  # of each side's own interval; together they make about 95% for the ratio
_AT_RISK = (0.95, 0.6)  # for a base that never stalls, and for one that sometimes does
_GAIN_PER_STALL = 0.6


def rank_of(percentile: float, count: int) -> int:
    """From 1. The nearest rank, so that a percentile is always a run that happened."""
    return max(math.ceil(percentile * count / 100 - 1e-9), 1)


def percentile_of(values: Sequence[float], percentile: float) -> float:
    return sorted(values)[rank_of(percentile, len(values)) - 1]


def share_beyond(percentile: float, better: Better) -> float:
    """The share of the runs that are worse than the percentile."""
    return 1 - percentile / 100 if better == "lower" else percentile / 100


class TailBet:
    """That the candidate has more of the worst runs. Fair for the reason in `sequential`."""

    def __init__(self, share: float) -> None:
        self._share = min(2 * share, 1)
        self._runs: list[float] = []
        self._sizes: list[float] = []
        self._stakes = [1 / len(_AT_RISK)] * len(_AT_RISK)
        self._peak = 1.0

    def add(self, base: float, candidate: float) -> None:
        # Neither the floor nor the scale knows which of the two runs was the candidate's.
        insort(self._runs, base)
        insort(self._runs, candidate)
        floor = self._runs[int((len(self._runs) - 1) * (1 - self._share))]
        if not (lead := max(candidate, floor) - max(base, floor)):
            return
        insort(self._sizes, abs(lead))
        lead = math.tanh(2.5 * lead / self._sizes[len(self._sizes) * 4 // 5])
        self._stakes = [s * (1 + r * lead) for s, r in zip(self._stakes, _AT_RISK, strict=True)]
        self._peak = max(self._peak, sum(self._stakes))

    def won(self, alpha: float) -> bool:
        return self._peak * alpha >= 1


def has_worse_tail(
    base: Sequence[float], candidate: Sequence[float], share: float, alpha: float
) -> bool:
    """Fisher's exact test on the runs past the percentile, and on those past the widest gap."""
    runs = sorted([*base, *candidate])
    _, below_gap = max((high - low, low) for low, high in pairwise(runs[(len(runs) - 1) // 2 :]))
    for floor in (below_gap, runs[int((len(runs) - 1) * (1 - share))]):
        worst, own = (sum(run > floor for run in side) for side in (runs, candidate))
        ways = sum(
            math.comb(len(candidate), count) * math.comb(len(base), worst - count)
            for count in range(own, worst + 1)
        )
        if ways / math.comb(len(runs), worst) <= alpha / 2:
            return True
    return False


def compare(
    base: Sequence[float],
    candidate: Sequence[float],
    percentile: float,
    better: Better,
    margin: float,
    alpha: float,
    *,
    worse: bool,
    improved: bool,
) -> Evidence:
    """Takes samples as measured. `worse` and `improved` are what the tests have shown."""
    (old_low, old, old_high), (new_low, new, new_high) = (
        _with_bounds(side, percentile, better) for side in (base, candidate)
    )
    estimate, low, high = new - old, new_low - old_high, new_high - old_low
    worse, improved = worse and estimate > 0, improved and high < 0
    share = share_beyond(percentile, better)
    tail = max(min(share, 1 - share), 1e-3)
    needed = math.log(_SIDE_TAIL) / math.log1p(-tail)
    runs_for_proof = (1 - math.log(alpha)) / _GAIN_PER_STALL
    if past(estimate, margin):
        stalled = sum(badness(value, better) > old + estimate / 2 for value in candidate)
        needed = runs_for_proof / max(stalled / len(candidate), tail)
    elif math.isfinite(high):
        needed = len(candidate) * ((high - estimate) / max(margin - estimate, 1e-3)) ** 2
    return Evidence(
        estimate,
        max(low, 0) if worse else low,
        high,
        worse,
        improved,
        runs_needed=math.ceil(max(needed, 1.2 * len(candidate))),
        seen_share=runs_for_proof / len(candidate),
    )


def _with_bounds(
    values: Sequence[float], percentile: float, better: Better
) -> tuple[float, float, float]:
    ordered = [0.0, *sorted(values), math.inf]
    below, above = _bounding_ranks(percentile, len(values))
    low, middle, high = (
        math.log(ordered[rank]) if rank else -math.inf
        for rank in (below, rank_of(percentile, len(values)), above)
    )
    return (low, middle, high) if better == "lower" else (-high, -middle, -low)


@lru_cache(maxsize=1024)
def _bounding_ranks(percentile: float, count: int) -> tuple[int, int]:
    """How many runs fall below the true percentile is binomial, whatever the noise is like."""
    chance = min(max(percentile / 100, 1e-9), 1 - 1e-9)
    logs = (
        math.lgamma(count + 1)
        - math.lgamma(k + 1)
        - math.lgamma(count - k + 1)
        + k * math.log(chance)
        + (count - k) * math.log1p(-chance)
        for k in range(count + 1)
    )
    at_most = list(accumulate(map(math.exp, logs)))
    rank = rank_of(percentile, count)
    below = sum(total <= _SIDE_TAIL for total in at_most)
    above = 1 + sum(total < 1 - _SIDE_TAIL for total in at_most)
    return min(below, rank), max(above, rank)
