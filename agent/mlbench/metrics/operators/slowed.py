"""Which operators took longer by more than their own noise, and than the whole device did."""

import math
from collections.abc import Sequence
from statistics import median

from mlbench.results.operators import ProfiledOperator

_WEIGHTY = 0.005  # of an inference; a shorter operator is too coarsely timed to show the pace
_STANDARD_ERRORS = 4.0  # high, since every operator of a model gets this test
_MAD_TO_DEVIATION = 1.4826
_ERROR_OF_MEDIAN = 1.2533
_LEAST_NOISE = 0.005
_NOISE_OF_SINGLE_RUNS = 0.05

Both = tuple[ProfiledOperator, ProfiledOperator]


def slowed(pairs: Sequence[Both]) -> list[bool]:
    total = sum(base.ms for base, _ in pairs)
    weighty = [n for n, (b, c) in enumerate(pairs) if min(b.ms, c.ms) > _WEIGHTY * total]
    sides = [_steadied([pair[side] for pair in pairs], weighty) for side in (0, 1)]
    samples = list(zip(*sides, strict=True))
    # A warm phone slows every operator. The lower quartile finds that even if most regressed too.
    ratios = sorted(median(samples[n][1]) / median(samples[n][0]) for n in weighty)
    common = max(ratios[len(ratios) // 4], 1) if len(ratios) > 1 else 1
    noises = [_noise(*each) for each in samples]
    # A few runs can agree by chance, so no operator counts as steadier than the usual one.
    usual = max(median([noises[n] for n in weighty] or [0]), _LEAST_NOISE)
    return [
        _is_longer([common * each for each in base], candidate, max(noise, usual))
        for (base, candidate), noise in zip(samples, noises, strict=True)
    ]


def _steadied(operators: Sequence[ProfiledOperator], weighty: Sequence[int]) -> list[list[float]]:
    """Without the pace of each run, which its operators share."""
    rows = [each.samples_ms or [0] for each in operators]
    if len(weighty) < 3 or len({len(row) for row in rows}) > 1:
        return rows
    relative = [[sample / operators[n].ms for sample in rows[n]] for n in weighty]
    paces = [median(run) or 1 for run in zip(*relative, strict=True)]
    return [[sample / pace for sample, pace in zip(row, paces, strict=True)] for row in rows]


def _noise(*sides: Sequence[float]) -> float:
    """The standard deviation as a share of the time, unmoved by a stall."""
    deviations = []
    for side in sides:
        if middle := median(side):
            apart = sorted(abs(sample / middle - 1) for sample in side)
            deviations += apart[len(side) % 2 :]  # the middle one is 0 by construction
    return _MAD_TO_DEVIATION * median(deviations) if deviations else _NOISE_OF_SINGLE_RUNS


def _is_longer(base: Sequence[float], candidate: Sequence[float], noise: float) -> bool:
    before, after = median(base), median(candidate)
    if min(before, after) <= 0:
        return after > before
    error = _ERROR_OF_MEDIAN * noise * math.sqrt(1 / len(base) + 1 / len(candidate))
    return math.log(after / before) > _STANDARD_ERRORS * error
