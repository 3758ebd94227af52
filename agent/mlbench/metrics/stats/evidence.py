"""What a comparison found, and the verdict that follows.

All effects are logarithms of candidate over base, signed so that above zero is worse.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from mlbench.results.metric import Better, Verdict

FALSE_ALARMS = 0.01
"""The share of runs that may go red with no change, over all their metrics together."""
CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
Z_OF_POWER = 0.84  # to succeed four times in five
_SLIGHT = 0.02  # a likely change above this is not called "unchanged", however wide the bound


@dataclass(frozen=True)
class Evidence:
    estimate: float
    low: float
    high: float
    """The confidence interval. An end that the runs cannot give is infinite."""
    worse: bool
    better: bool
    """Significantly so, at the metric's own share of `FALSE_ALARMS`."""
    runs_needed: int
    """0 where more runs would not help."""
    blind: str = ""
    """Why more runs of the same kind would not rule out a regression."""
    detectable: float = math.inf
    """The least effect that these runs would show four times in five."""
    seen_share: float | None = None
    """For a percentile: the least share of stalled runs that they would show."""

    def verdict(self, margin: float) -> Verdict:
        if self.worse or self.better:
            return "slower" if self.worse else "faster"
        least, most = unchanged_range(margin)
        within = least <= self.low and self.high <= most
        plausibly_none = self.low <= 0 <= self.high or abs(self.estimate) <= _SLIGHT
        return "unchanged" if within and plausibly_none else "inconclusive"

    def regressed(self, margin: float) -> bool:
        return self.worse and past(self.estimate, margin)


def past(effect: float, margin: float) -> bool:
    """Exactly 3% is not past 3%, however the logarithms round."""
    return effect > margin + 1e-12


def unchanged_range(margin: float) -> tuple[float, float]:
    """Wider on the good side, where a miss does no harm and more runs would be a waste."""
    return -2 * margin - 1e-12, margin + 1e-12


def badness(value: float, better: Better) -> float:
    return math.log(value) if better == "lower" else -math.log(value)


def margin_of(bound: float, better: Better) -> float:
    """`max_regression` as an effect: 3% is a latency of 1.03, or a throughput of 0.97."""
    return badness(1 + bound if better == "lower" else max(1 - bound, 1e-9), better)


def z_score(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)
