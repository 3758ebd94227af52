"""The test against a stored baseline, whose runs have no partners."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, count, pairwise

from mlbench.metrics.stats.evidence import TAIL, Z_OF_POWER, Evidence, unchanged_range, z_score
from mlbench.metrics.stats.spread import Spread

_MOST_SAMPLES = 1000  # a side; every run is set against every other
_EXACT_UP_TO = 2500  # differences
_LEAST_NOISE, _COARSEST_STEP = 0.005, 0.1
_TRIM_FROM = 8  # runs

Interval = Callable[[float], tuple[float, float]]
"""From the chance of error on each side to the interval's ends."""


def compare(
    base: Sequence[float],
    candidate: Sequence[float],
    alpha: float,
    margin: float,
    spread: Spread | None = None,
) -> Evidence:
    """Ranks assume nothing of the noise, but with few runs they miss even a tenfold slowdown,
    and one outlier can hide a large one. So they share `alpha` with Yuen's trimmed t-test.
    """
    base, candidate = (side[:: math.ceil(len(side) / _MOST_SAMPLES)] for side in (base, candidate))
    tests = [_by_trimmed_means] if min(len(base), len(candidate)) > 1 else []
    if not tests or critical_u(len(base), len(candidate), alpha / 2) >= 0:
        tests.insert(0, _by_ranks)
    found, spread = [], spread or Spread()
    further = allowance(spread, alpha)
    # An assumed spread is good enough to hold back an alarm, but is no measurement.
    widening = _measured_allowance(spread, TAIL)
    for test in tests:
        estimate, interval = test(base, candidate)
        usual, strict = (_reaches(estimate, interval(tail)) for tail in (TAIL, alpha / len(tests)))
        low, high = (math.hypot(reach, widening) for reach in usual)
        # The error of the runs and that of the session are independent, so they add as squares.
        scale = z_score(alpha) / z_score(TAIL)
        below, above = (
            max(least, math.hypot(scale * reach, further)) if further else least
            for least, reach in zip(strict, usual, strict=True)
        )
        found.append(
            Evidence(
                estimate,
                estimate - low,
                estimate + high,
                worse=estimate > below,
                better=-estimate > above,
                runs_needed=_runs_needed(base, candidate, estimate, alpha / 2, margin),
                detectable=max(below * (1 + Z_OF_POWER / z_score(alpha)), margin),
            )
        )
    chosen = next((each for each in found if each.worse or each.better), found[0])
    return replace(chosen, detectable=min(each.detectable for each in found))


def allowance(spread: Spread, tail: float) -> float:
    """How far apart two sessions may lie by chance."""
    # Half of the tail, since either test may raise the alarm and sessions are not quite normal.
    measured = _measured_allowance(spread, tail / 2)
    return max(z_score(tail) * math.sqrt(2) * spread.assumed, measured)


def _measured_allowance(spread: Spread, tail: float) -> float:
    return critical_t(spread.freedom, tail) * math.sqrt(2) * spread.measured


def _reaches(estimate: float, ends: tuple[float, float]) -> tuple[float, float]:
    return estimate - ends[0], ends[1] - estimate


def _by_ranks(base: Sequence[float], candidate: Sequence[float]) -> tuple[float, Interval]:
    differences = sorted(new - old for new in candidate for old in base)

    def interval(tail: float) -> tuple[float, float]:
        skip = critical_u(len(base), len(candidate), tail)
        return (differences[skip], differences[-1 - skip]) if skip >= 0 else (-math.inf, math.inf)

    return statistics.median(differences), interval


@lru_cache(maxsize=256)
def critical_u(m: int, n: int, tail: float) -> int:
    """The largest Mann-Whitney U that is significant on one side, or -1 if none is."""
    if m * n > _EXACT_UP_TO:
        spread = math.sqrt(m * n * (m + n + 1) / 12)
        return max(math.floor(m * n / 2 - 0.5 - z_score(tail) * spread), -1)
    # The orders that give each U are counted by a Gaussian binomial coefficient.
    ways = [1] + [0] * (m * n // 2)
    for step in range(1, min(m, n) + 1):
        top = max(m, n) + step
        for u in reversed(range(top, len(ways))):
            ways[u] -= ways[u - top]
        for u in range(step, len(ways)):
            ways[u] += ways[u - step]
    allowed = tail * math.comb(m + n, m)
    return sum(total <= allowed for total in accumulate(ways)) - 1


def _by_trimmed_means(base: Sequence[float], candidate: Sequence[float]) -> tuple[float, Interval]:
    least_noise = _least_noise([*base, *candidate])
    means, parts = [], []
    for side in map(sorted, (base, candidate)):
        cut = len(side) // 5 if len(side) >= _TRIM_FROM else 0
        # Only the worst runs go. A hiccup never speeds a run up, so a fast one is real, and
        # without it a device that has two speeds would look like two builds.
        kept = side[: len(side) - cut]
        winsorized = kept + [kept[-1]] * cut
        centre = statistics.fmean(winsorized)
        variance = sum((each - centre) ** 2 for each in winsorized) / (len(kept) - 1)
        means.append(statistics.fmean(kept))
        parts.append((max(variance, least_noise**2) / len(kept), len(kept) - 1))
    estimate, variance = means[1] - means[0], sum(part for part, _ in parts)
    freedom = int(variance**2 / sum(part**2 / each for part, each in parts) + 1e-9)

    def interval(tail: float) -> tuple[float, float]:
        reach = critical_t(freedom, tail) * math.sqrt(variance)
        return estimate - reach, estimate + reach

    return estimate, interval


def _least_noise(readings: Sequence[float]) -> float:
    """Equal readings do not show that there is no noise, only how coarsely the tool prints."""
    distinct = sorted(set(readings))
    step = min((high - low for low, high in pairwise(distinct)), default=0)
    coarse = min(step, _COARSEST_STEP) / 2 if len(distinct) < len(readings) else 0
    return max(coarse, _LEAST_NOISE)


@lru_cache(maxsize=256)
def critical_t(freedom: int, tail: float) -> float:
    """Student's t, by halving on the angle in the finite series for its distribution."""
    odd = freedom % 2
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        term, series = math.cos(angle) ** odd, 0.0
        for power in range(odd, freedom - 1, 2):
            series += term
            term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
        inside = series * math.sin(angle)
        inside = (angle + inside) * 2 / math.pi if odd else inside
        low, high = (angle, high) if inside < 1 - 2 * tail else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _runs_needed(
    base: Sequence[float], candidate: Sequence[float], estimate: float, alpha: float, margin: float
) -> int:
    """On each side, until the first verdict, if the estimate and the noise stay as they are."""
    for_ranks = next(runs for runs in count(2) if math.comb(2 * runs, runs) * alpha >= 1)
    centred = [(side, statistics.median(side)) for side in (base, candidate) if len(side) > 1]
    deviations = [abs(each - centre) for side, centre in centred for each in side]
    noise = 1.4826 * statistics.median(deviations or [0])

    def runs(distance: float, tail: float) -> float:
        spread = (z_score(tail) + Z_OF_POWER) * noise
        return 2 * (spread / max(distance, 1e-4)) ** 2 if distance > 0 else math.inf

    least, most = unchanged_range(margin)
    needed = min(runs(abs(estimate), alpha), runs(min(most - estimate, estimate - least), TAIL))
    return math.ceil(max(needed, for_ranks, 1.2 * min(len(base), len(candidate))))
