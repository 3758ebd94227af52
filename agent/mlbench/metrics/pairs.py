"""The tests on one metric's pairs, and whether another pair is worth the device's time."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from mlbench.metrics.extract.sample import Reading
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats import percentiles
from mlbench.metrics.stats.blind_spots import mean_effect
from mlbench.metrics.stats.evidence import Evidence, badness, margin_of, past
from mlbench.metrics.stats.sequential import PairedTest

_FEWEST_TO_CLEAR = 20  # pairs; they show a stall of one run in ten, nine times out of ten
_FEWEST_ITERATIONS = 5


def typical_iteration(reading: Reading, spec: MetricSpec) -> float | None:
    """Where a sample is the mean of iterations, their middle half, which no hiccup moves."""
    if not (spec.runtime or spec.pick == "mean") or len(reading.parts) < _FEWEST_ITERATIONS:
        return None
    ordered, cut = sorted(reading.parts), len(reading.parts) // 4
    middle = statistics.fmean(ordered[cut:-cut])
    # A runtime's iterations are times, even where its figure is a rate.
    return badness(middle, "lower" if spec.runtime else reading.better) if middle > 0 else None


class Pairs:
    """The samples are tested, and so are the worst runs or else the typical iterations."""

    def __init__(self, first: Reading, spec: MetricSpec, alpha: float) -> None:
        self._spec, self._better = spec, first.better
        self._margin = margin_of(spec.bound, first.better)
        self._base: list[float] = []
        self._candidate: list[float] = []
        self._tail: percentiles.TailBet | None = None
        self._iterations: PairedTest | None = None
        self._alpha = alpha / 2
        if spec.percentile is not None:
            share = percentiles.share_beyond(spec.percentile, first.better)
            self._tail = percentiles.TailBet(share)
        elif typical_iteration(first, spec) is not None:
            self._iterations = PairedTest(self._alpha, self._margin)
        else:
            self._alpha = alpha
        self._samples = PairedTest(self._alpha, self._margin)

    def add(self, base: float, candidate: float, iterations: Sequence[float | None]) -> None:
        self._base.append(base)
        self._candidate.append(candidate)
        old, new = badness(base, self._better), badness(candidate, self._better)
        self._samples.add(new - old)
        if self._tail:
            self._tail.add(old, new)
        if self._iterations and iterations[0] is not None and iterations[1] is not None:
            self._iterations.add(iterations[1] - iterations[0])

    @property
    def regressed(self) -> bool:
        if self._tail:
            return self.evidence().regressed(self._margin)
        return self._deciding().regressed

    @property
    def cleared(self) -> bool:
        """After a stall, the pairs go on until they show whether it was a lone one."""
        if self._tail:
            found = self.evidence()
            return found.verdict(self._margin) != "inconclusive" and self._is_within(found.high)
        enough = self._samples.improved or len(self._base) >= _FEWEST_TO_CLEAR
        if not (enough and self._samples.cleared):
            return False
        return self._is_within(mean_effect(self._base, self._candidate, self._better)[0])

    def is_suspect(self) -> bool:
        """Whether a regression that matters is still possible."""
        if self._tail:
            found = self.evidence()
            return not (self._is_within(found.estimate) and self._is_within(found.high / 2))
        return self._samples.is_suspect()

    def could_show_in(self, pairs: int) -> bool:
        if self._tail:
            return self.evidence().runs_needed <= pairs
        return any(test.could_show_in(pairs) for test in (self._samples, self._iterations) if test)

    def evidence(self) -> Evidence:
        if self._tail and self._spec.percentile is not None:
            return percentiles.compare(
                self._base,
                self._candidate,
                self._spec.percentile,
                self._better,
                self._margin,
                self._alpha,
                worse=self._tail.won(self._alpha) or self._samples.regressed,
                improved=self._samples.improved,
            )
        found = self._deciding().evidence()
        finer = self._iterations.detectable() if self._iterations else math.inf
        return replace(found, detectable=min(found.detectable, finer))

    def _deciding(self) -> PairedTest:
        """Iterations can prove a regression, but clear nothing: they leave the stalls out."""
        finer = self._iterations
        proven = finer and finer.regressed and not self._samples.regressed
        return finer if finer and proven and not self._samples.cleared else self._samples

    def _is_within(self, effect: float) -> bool:
        return not past(effect, self._margin)
