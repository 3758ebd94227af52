"""The samples of one metric, and what its gates make of them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from mlbench.metrics import gates
from mlbench.metrics.extract.sample import Reading
from mlbench.metrics.numbers import step_of
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats import two_samples
from mlbench.metrics.stats.blind_spots import mean_effect, with_blind_spots
from mlbench.metrics.stats.evidence import Evidence, badness, margin_of, past
from mlbench.metrics.stats.sequential import PairedTest
from mlbench.results.metric import MetricResult

_FEWEST_TO_CLEAR = 20  # pairs; they show a stall of one run in ten, nine times out of ten


@dataclass
class Track:
    first: Reading
    spec: MetricSpec
    gate: bool
    alpha: float
    samples: list[float] = field(default_factory=list)
    base: list[float] = field(default_factory=list)
    doubts: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._margin = margin_of(self.spec.bound, self.first.better)
        self._test = PairedTest(self.alpha, self._margin)
        self._step = float("inf")

    def add(self, reading: Reading, *, of_base: bool) -> None:
        (self.base if of_base else self.samples).append(float(reading.value))
        # Some formats drop the zeros at a number's end, so the finest print counts.
        self._step = min(self._step, 0 if reading.unit == "bytes" else step_of(reading.value))
        self.doubts |= dict.fromkeys(reading.doubts)
        if len(self.base) == len(self.samples) and min(self.base[-1], self.samples[-1]) > 0:
            better = self.first.better
            self._test.add(badness(self.samples[-1], better) - badness(self.base[-1], better))

    @property
    def has_ratios(self) -> bool:
        return min(self.samples + self.base) > 0

    @property
    def regressed(self) -> bool:
        return self._test.regressed

    @property
    def cleared(self) -> bool:
        """After a stall, the pairs go on until they show whether it was a lone one."""
        enough = self._test.improved or len(self.samples) >= _FEWEST_TO_CLEAR
        if not (enough and self._test.cleared and self.has_ratios):
            return False
        return not past(mean_effect(self.base, self.samples, self.first.better)[0], self._margin)

    def measured(self) -> MetricResult:
        metric = MetricResult(
            name=self.first.name,
            unit=self.first.unit,
            better=self.first.better,
            value=statistics.median(self.samples),
            samples=self.samples,
            origin=self.first.origin,
            warnings=list(self.doubts),
        )
        return gates.with_budget(metric, self.spec) if self.first.asked_for else metric

    def against_base(self, metric: MetricResult) -> MetricResult:
        return self._with_change(metric, self._test.evidence(), "paired", self.base)

    def against_stored(self, metric: MetricResult, stored: MetricResult | str) -> MetricResult:
        """A text says why the baseline has nothing to compare it with."""
        if isinstance(stored, str):
            metric = metric.model_copy(update={"no_baseline": stored})
            return gates.noted(metric, f"not compared: {stored}") if self.gate else metric
        evidence = two_samples.compare(
            [badness(sample, metric.better) for sample in stored.samples],
            [badness(sample, metric.better) for sample in metric.samples],
            self.alpha,
            self._margin,
        )
        return self._with_change(metric, evidence, "baseline", stored.samples)

    def _with_change(
        self,
        metric: MetricResult,
        evidence: Evidence,
        against: Literal["baseline", "paired"],
        base: Sequence[float],
    ) -> MetricResult:
        evidence = with_blind_spots(
            evidence, base, self.samples, metric.better, self._margin, self._step
        )
        return gates.with_change(metric, self.spec, evidence, against, base, gate=self.gate)
