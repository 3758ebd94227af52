"""The samples of one metric, and what its gates make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mlbench.metrics import exact, gates
from mlbench.metrics.baseline import Counterpart
from mlbench.metrics.extract.sample import Reading
from mlbench.metrics.numbers import step_of
from mlbench.metrics.pairs import Pairs, typical_iteration
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats.blind_spots import with_blind_spots
from mlbench.metrics.stats.evidence import Evidence, margin_of
from mlbench.metrics.stored import against_stored
from mlbench.results.metric import Against, MetricResult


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
        if not self.first.asked_for:  # a start-up time is not exact because a size beside it is
            self.spec = self.spec.model_copy(update={"exact": False, "percentile": None})
        self._pairs = Pairs(self.first, self.spec, self.alpha)
        self._iterations: list[float | None] = [None, None]
        self._step = float("inf")

    def refuse_inexact(self, reading: Reading, *, of_base: bool) -> None:
        if self.spec.exact and (earlier := self.base if of_base else self.samples):
            exact.refuse_disagreement(earlier[0], reading.value)

    def add(self, reading: Reading, *, of_base: bool) -> None:
        (self.base if of_base else self.samples).append(float(reading.value))
        # Some formats drop the zeros at a number's end, so the finest print counts.
        self._step = min(self._step, 0 if reading.unit == "bytes" else step_of(reading.value))
        self.doubts |= dict.fromkeys(reading.doubts)
        self._iterations[not of_base] = typical_iteration(reading, self.spec)
        if len(self.base) == len(self.samples) and min(self.base[-1], self.samples[-1]) > 0:
            self._pairs.add(self.base[-1], self.samples[-1], self._iterations)

    @property
    def has_ratios(self) -> bool:
        least = min(self.samples + self.base)
        return least >= 0 if self.spec.exact else least > 0

    @property
    def _is_compared(self) -> bool:
        return bool(self.base and self.samples) and self.has_ratios

    @property
    def regressed(self) -> bool:
        if not self._is_compared:
            return False
        if self.spec.exact:
            return exact.regressed(self.base[0], self.samples[0], self.spec, self.first.better)
        return self._pairs.regressed

    @property
    def cleared(self) -> bool:
        return self._is_compared and (
            not self.regressed if self.spec.exact else self._pairs.cleared
        )

    def deserves_more(self, reach: int | None) -> bool:
        """Of one that is still undecided. With `reach`, only if that many pairs could decide."""
        if self.spec.exact or not self._is_compared:
            return False
        if reach and not (self.gate and self._pairs.could_show_in(reach)):
            return False
        return self.spec.inconclusive == "fail" or self._pairs.is_suspect()

    def measured(self) -> MetricResult:
        metric = MetricResult(
            name=self.first.name,
            unit=self.first.unit,
            better=self.first.better,
            value=gates.value_of(self.samples, self.spec.percentile),
            samples=self.samples,
            percentile=self.spec.percentile,
            exact=self.spec.exact,
            origin=self.first.origin,
            warnings=list(self.doubts),
        )
        return gates.with_budget(metric, self.spec) if self.first.asked_for else metric

    def against_base(self, metric: MetricResult) -> MetricResult:
        if self.spec.exact:
            return gates.with_exact_change(metric, self.spec, "paired", self.base, gate=self.gate)
        return self._with_change(metric, self._pairs.evidence(), "paired", self.base)

    def against_stored(self, metric: MetricResult, stored: Counterpart | str) -> MetricResult:
        """A text says why the baseline has nothing to compare it with."""
        if isinstance(stored, str):
            metric = metric.model_copy(update={"no_baseline": stored})
            return gates.noted(metric, f"not compared: {stored}") if self.gate else metric
        base = stored.samples
        if self.spec.exact:
            metric = gates.with_exact_change(metric, self.spec, "baseline", base, gate=self.gate)
        else:
            evidence = against_stored(metric, stored, self.spec, self.alpha)
            metric = self._with_change(metric, evidence, "baseline", base)
        return gates.with_source(metric, stored)

    def _with_change(
        self, metric: MetricResult, evidence: Evidence, against: Against, base: Sequence[float]
    ) -> MetricResult:
        margin = margin_of(self.spec.bound, metric.better)
        stalls = self.spec.percentile is None  # a percentile says itself which stalls count
        evidence = with_blind_spots(
            evidence, base, self.samples, metric.better, margin, self._step, stalls
        )
        return gates.with_change(metric, self.spec, evidence, against, base, gate=self.gate)
