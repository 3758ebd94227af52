"""The paired test: bets on the sign of each pair's difference. docs/speed.md has the method.

A coin decides which variant runs first. With no change, each difference is therefore as likely
to be positive as negative, whatever the noise and the drift, and no way to bet on its sign gains
on average. By Ville's inequality, the chance that a stake ever grows k-fold is at most 1/k. So
the test may look after every pair, and stop when it likes.
"""

import math
import statistics
from bisect import insort
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations_with_replacement

from mlbench.metrics.stats.evidence import TAIL, Z_OF_POWER, Evidence, past, unchanged_range

Bettors = Sequence[tuple[float, float]]
"""Each one's share of the stake, and how boldly it bets."""

# The stake is split between a bold bettor, for clear changes, and a wary one, for faint changes.
# These numbers set how soon a change is found. No choice of them raises the false alarms.
_FOR_CLEAR: Bettors = ((0.75, 1.5), (0.25, 0.5))
_FOR_FAINT: Bettors = ((0.15, 1.2), (0.85, 0.38))
_TIGHT = 0.015  # a margin below this asks for faint changes
_MOST_AT_RISK = 0.98
_OUTLIER, _AT_RISK_ON_OUTLIER = 4.5, 0.15  # in medians of the differences' sizes
_MOST_GAIN = 0.6  # the logarithm of what one pair can multiply the stake by
_WON = 1e30
_HALVINGS = 14


class Bet:
    """That the true effect lies beyond `null`: above it for `side` 1, below it for -1."""

    def __init__(
        self,
        null: float,
        side: int,
        differences: Iterable[float] = (),
        bettors: Bettors = _FOR_CLEAR,
    ) -> None:
        self._null, self._side = null, side
        self._sizes: list[float] = []
        (self._bold, self._boldness), (self._wary, self._wariness) = bettors
        self.peak = 1.0
        """The most that a stake of 1 has been worth."""
        for difference in differences:
            self.add(difference)

    def add(self, difference: float) -> None:
        lead = (difference - self._null) * self._side
        if not lead or self.peak > _WON:
            return
        # A bet may depend on the sizes of the differences so far, but not on this one's sign.
        insort(self._sizes, abs(lead))
        lead /= self._sizes[(len(self._sizes) - 1) // 2]
        at_risk = _MOST_AT_RISK if abs(lead) < _OUTLIER else _AT_RISK_ON_OUTLIER
        self._bold *= 1 + at_risk * math.tanh(self._boldness * lead)
        self._wary *= 1 + at_risk * math.tanh(self._wariness * lead)
        self.peak = max(self.peak, self._bold + self._wary)

    def won(self, alpha: float) -> bool:
        return self.peak * alpha >= 1


class PairedTest:
    def __init__(self, alpha: float, margin: float) -> None:
        self._alpha, self._margin = alpha, margin
        self._differences: list[float] = []
        self._least, self._most = unchanged_range(margin)
        self._bet = partial(Bet, bettors=_FOR_FAINT if margin < _TIGHT else _FOR_CLEAR)
        self._worse, self._better = self._bet(0, 1), self._bet(0, -1)
        self._above_least, self._below_most = self._bet(self._least, 1), self._bet(self._most, -1)

    def add(self, difference: float) -> None:
        self._differences.append(difference)
        for bet in (self._worse, self._better, self._above_least, self._below_most):
            bet.add(difference)

    @property
    def regressed(self) -> bool:
        return self._worse.won(self._alpha) and past(_centre(self._differences), self._margin)

    @property
    def improved(self) -> bool:
        return self._better.won(self._alpha)

    @property
    def cleared(self) -> bool:
        """A regression is ruled out, and there is a verdict."""
        if self.improved:
            return True
        if not self._below_most.won(TAIL):
            return False
        if self._worse.won(self._alpha):
            return True
        change_likely = self._worse.won(TAIL) or self._better.won(TAIL)
        return self._above_least.won(TAIL) and not change_likely

    def is_suspect(self) -> bool:
        """Whether it looks past the margin, or could still be twice that."""
        if past(statistics.median(self._differences), self._margin):
            return True
        return not self._bet(2 * self._margin, -1, self._differences).won(TAIL)

    def could_show_in(self, pairs: int) -> bool:
        """A regression of twice the margin, or of what it looks like."""
        effect = max(2 * self._margin, statistics.median(self._differences))
        return _pairs_for(effect, self._noise(), self._alpha) <= pairs

    def detectable(self) -> float:
        pairs, proof = len(self._differences), 1 - math.log(self._alpha)
        if pairs * _MOST_GAIN < proof:
            return math.inf
        # The stake grows by log(1 + (effect / noise)²) / 2 with each pair.
        halfway = math.sqrt(math.expm1(2 * proof / pairs))
        return max(self._noise() * (halfway + Z_OF_POWER / math.sqrt(pairs)), self._margin)

    def evidence(self) -> Evidence:
        estimate = _centre(self._differences)
        low = self._end(estimate, 1, {0: self._worse, self._least: self._above_least})
        # On a device with two speeds most pairs agree, so the noise looks smaller than it is.
        reach = estimate - low if math.isfinite(low) else 0
        return Evidence(
            estimate=estimate,
            low=low,
            high=self._end(estimate, -1, {0: self._better, self._most: self._below_most}),
            worse=self._worse.won(self._alpha) and estimate > 0,
            better=self._better.won(self._alpha) and estimate < 0,
            runs_needed=self._pairs_needed(estimate),
            detectable=max(self.detectable(), reach),
        )

    def _end(self, estimate: float, side: int, placed: dict[float, Bet]) -> float:
        """The nearest effect on one side of the estimate that the pairs rule out."""
        ruled_out = [null for null, bet in placed.items() if bet.won(TAIL)]
        if ruled_out:  # starting from these keeps the interval in step with the verdict
            outer = max(ruled_out, key=lambda null: null * side)
        else:
            reach = max(abs(difference - estimate) for difference in self._differences)
            outer = estimate - side * (2 * reach + 1e-9)
            if not self._bet(outer, side, self._differences).won(TAIL):
                return -side * math.inf
        inner = estimate
        if (inner - outer) * side <= 0:
            return estimate
        for _ in range(_HALVINGS):
            middle = (inner + outer) / 2
            if self._bet(middle, side, self._differences).won(TAIL):
                outer = middle
            else:
                inner = middle
        return outer

    def _noise(self) -> float:
        centre = statistics.median(self._differences)
        return 1.4826 * statistics.median(abs(each - centre) for each in self._differences)

    def _pairs_needed(self, estimate: float) -> int:
        """Until the first verdict, if the estimate and the noise stay as they are."""
        noise = self._noise()
        room = min(self._most - estimate, estimate - self._least)
        needed = _pairs_for(abs(estimate), noise, self._alpha)
        if not (self._worse.won(TAIL) or self._better.won(TAIL)):
            needed = min(needed, _pairs_for(room, noise, TAIL))
        if math.isinf(needed):  # most pairs tie, and the rest lean one way
            needed = 0
        return math.ceil(max(needed, 1.2 * len(self._differences)))


def _pairs_for(distance: float, noise: float, alpha: float) -> float:
    if distance <= 0:
        return math.inf
    gain = min(0.5 * math.log1p((distance / max(noise, 1e-9)) ** 2), _MOST_GAIN)
    return (1 - math.log(alpha)) / max(gain, 1e-4)


def _centre(differences: Sequence[float]) -> float:
    """The Hodges-Lehmann estimate: nearly as sharp as the mean, and deaf to outliers."""
    return statistics.median(map(sum, combinations_with_replacement(differences, 2))) / 2
