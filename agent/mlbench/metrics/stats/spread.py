"""How far a metric moves between two sessions, that is, two runs of mlbench, with no change.

The process runs of one session share the device's heat and state, so they understate it.
All values are logarithms.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

_SESSIONS = 100
_FEW_SESSIONS, ENOUGH_SESSIONS = 4, 20
_USUAL = 0.02  # assumed of a noisy device, and between two handsets of one model
_NOISE_WEIGHT, _DRIFT_WEIGHT, _SHARED_TREND = 1.5, 1.5, 0.9  # chosen in benchmarks/gate_power.py


@dataclass(frozen=True)
class Spread:
    deviation: float = 0
    """The standard deviation of one session's value."""
    sessions: int = 0
    """How many earlier sessions it was measured on. With none, it is a guess."""

    @property
    def freedom(self) -> int:
        """Of Student's t. Neighbouring differences overlap, and a guess adds to a few of them."""
        return max(self.sessions * 3 // 5, 12)


def spread_of(
    base: Sequence[float], candidate: Sequence[float], earlier: Sequence[float], other_handset: bool
) -> Spread:
    """`earlier` has the value of each earlier session, in order."""
    earlier = earlier[-_SESSIONS:]
    least = _USUAL if other_handset else 0
    if len(earlier) < ENOUGH_SESSIONS:
        least = max(least, _guessed(base, candidate))
    if len(earlier) < _FEW_SESSIONS:
        return Spread(least)
    return Spread(max(least, _from_differences(earlier)), len(earlier))


def _from_differences(values: Sequence[float]) -> float:
    """Between neighbours, and without the largest, so that a real step is not taken for noise."""
    sizes = [abs(later - earlier) for earlier, later in pairwise(values)]
    most = 6 * statistics.median(sizes)
    return math.sqrt(statistics.fmean(size**2 for size in sizes if size <= most) / 2)


def _guessed(base: Sequence[float], candidate: Sequence[float]) -> float:
    """A device that is noisy within a session, or drifts in it, does so between sessions too."""
    sides = [_without_hiccups(side) for side in (base, candidate) if len(side) > 2]
    if not sides:
        return 0
    variance = statistics.fmean(map(_variance, sides))
    jitter = statistics.fmean((b - a) ** 2 / 2 for side in sides for a, b in pairwise(side))
    # A warm-up that both sessions go through alike moves neither away from the other.
    trends = [_trend(side) for side in sides]
    shared = min(trend**2 for trend in trends) if min(trends) * max(trends) > 0 else 0
    drift = max(variance - jitter - _SHARED_TREND * shared * (len(sides) - 1), 0)
    return math.sqrt(min(_NOISE_WEIGHT * variance, _USUAL**2) + _DRIFT_WEIGHT * drift)


def _without_hiccups(values: Sequence[float]) -> list[float]:
    centre = statistics.median(values)
    most = 8 * statistics.median(abs(value - centre) for value in values)
    return [value for value in values if abs(value - centre) <= most]


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _trend(values: Sequence[float]) -> float:
    """The standard deviation that a straight line accounts for, with the sign of its slope."""
    positions = range(len(values))
    return statistics.covariance(positions, values) / math.sqrt(_variance(positions))
