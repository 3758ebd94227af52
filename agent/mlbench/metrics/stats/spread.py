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
_NEIGHBOURS = 3  # sessions; a baseline is seldom older
# What is assumed where nothing measures it: so many times the noise, up to the usual spread.
_TIMES_THE_NOISE, _USUAL = 3, 0.025
_BY_CHANCE = 1.5  # in ten steady runs, the variance seldom passes this multiple of the jitter


@dataclass(frozen=True)
class Spread:
    """Standard deviations of one session's value. A change must stand out from both."""

    assumed: float = 0
    measured: float = 0
    sessions: int = 0
    """How many earlier sessions it was measured on."""

    @property
    def freedom(self) -> int:
        """Of Student's t. The differences overlap, and a short history has `assumed` behind it."""
        return max(self.sessions, ENOUGH_SESSIONS) * 4 // 5


def spread_of(
    base: Sequence[float], candidate: Sequence[float], earlier: Sequence[float], other_handset: bool
) -> Spread:
    """`earlier` has the value of each earlier session, in order."""
    earlier = earlier[-_SESSIONS:]
    assumed = _USUAL if other_handset else 0
    if len(earlier) < ENOUGH_SESSIONS:
        usual = max(assumed, min(_TIMES_THE_NOISE * _noise(base, candidate), _USUAL))
        assumed = math.hypot(usual, _drift(base, candidate))
    if len(earlier) < _FEW_SESSIONS:
        return Spread(assumed)
    return Spread(assumed, _from_differences(earlier), len(earlier))


def _from_differences(values: Sequence[float]) -> float:
    """Between neighbours, and without the largest, so that a real step is not taken for noise."""
    sizes = [
        abs(later - earlier)
        for gap in range(1, _NEIGHBOURS + 1)
        for earlier, later in zip(values, values[gap:], strict=False)
    ]
    most = 6 * statistics.median(sizes)
    return math.sqrt(statistics.fmean([size**2 for size in sizes if size <= most]) / 2)


def _noise(*sessions: Sequence[float]) -> float:
    variances = [_variance(_without_hiccups(runs)) for runs in sessions if len(runs) > 1]
    return math.sqrt(statistics.fmean(variances or [0]))


def _drift(base: Sequence[float], candidate: Sequence[float]) -> float:
    """The part of the noise that changes slowly, and so does not average out in a session.

    It is taken run against run, as a warm-up that both sessions go through alike moves neither
    away from the other.
    """
    gaps = _without_hiccups([new - old for old, new in zip(base, candidate, strict=False)])
    if len(gaps) < 3:
        return 0
    jitter = statistics.fmean([(b - a) ** 2 / 2 for a, b in pairwise(gaps)])
    return math.sqrt(max(_variance(gaps) - _BY_CHANCE * jitter, 0) / 2)


def _without_hiccups(values: Sequence[float]) -> list[float]:
    centre = statistics.median(values)
    most = 8 * statistics.median(abs(value - centre) for value in values)
    return [value for value in values if abs(value - centre) <= most]


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)
