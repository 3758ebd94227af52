"""The process runs of one case: which comes next, when to stop, and what they showed."""

import random
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.metrics import gates
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.extract.reading import MISSING, Reading, Run, missing, read
from mlbench.metrics.numbers import show, unreadable
from mlbench.metrics.spec import MetricSpec, PairedSpec, count_gates, is_gate
from mlbench.metrics.stats import two_samples
from mlbench.metrics.stats.evidence import FALSE_ALARMS, badness, margin_of
from mlbench.metrics.stats.sequential import PairedTest
from mlbench.results.device import Facts
from mlbench.results.metric import MetricResult

Variant = Literal["base", "candidate"]

_TIME_UNITS = ("ns", "us", "µs", "ms", "s")


@dataclass(frozen=True)
class Turn:
    """One process run."""

    variant: Variant | None = None
    warmup: bool = False
    pause_s: float = 0
    """How long to wait before it."""


@dataclass
class _Track:
    """The samples of one metric."""

    first: Reading
    spec: MetricSpec
    gate: bool
    alpha: float
    test: PairedTest
    samples: list[float] = field(default_factory=list)
    base: list[float] = field(default_factory=list)

    @property
    def has_ratios(self) -> bool:
        return min(self.samples + self.base) > 0

    def add(self, value: float, variant: Variant | None) -> None:
        (self.base if variant == "base" else self.samples).append(value)
        if len(self.base) == len(self.samples) and min(self.base[-1], self.samples[-1]) > 0:
            better = self.first.better
            self.test.add(badness(self.samples[-1], better) - badness(self.base[-1], better))


class Series:
    """One attempt of a case. `family` is the sum of `count_gates` over the whole plan."""

    def __init__(
        self,
        specs: Mapping[str, MetricSpec],
        *,
        repeat: int,
        paired: PairedSpec | None,
        baseline: Baseline | None,
        case_id: str,
        facts: Facts,
        family: int,
        seed: int | None = None,
    ) -> None:
        self._specs, self._repeat, self._paired = specs, repeat, paired
        self._baseline, self._case_id, self._facts = baseline, case_id, facts
        self._alpha = FALSE_ALARMS / max(family, count_gates(specs, paired), 1)
        self._seed = seed
        self._tracks: dict[str, dict[str, _Track]] = {}

    def runs(self) -> Iterator[Turn]:
        """Lazy: whether there is another turn depends on what was recorded."""
        if self._paired is None:
            yield from (Turn() for _ in range(self._repeat))
            return
        coin, pause = random.Random(self._seed), 0.0
        for pair in range(-self._paired.warmup, max(self._paired.max_pairs, self._repeat)):
            if pair >= self._repeat and self._is_settled():
                return
            order: list[Variant] = ["base", "candidate"]
            for variant in order if coin.getrandbits(1) else reversed(order):
                yield Turn(variant, warmup=pair < 0, pause_s=pause)
                pause = self._paired.cooldown

    def record(
        self,
        turn: Turn,
        log: Output,
        stdout: Output,
        folder: Path,
        wall_s: float,
        monitored: Mapping[str, float] | None = None,
    ) -> None:
        """Raises `CaseFault` when a metric is not found, or is no number to rely on."""
        if turn.warmup:
            return
        run = Run(log, stdout, folder, wall_s, monitored or {})
        taken = {name: self._take(name, run, turn) for name in self._specs}
        for name, readings in taken.items():
            if name not in self._tracks:
                self._tracks[name] = self._open(self._specs[name], readings)
            tracks = self._tracks[name]
            for title in list(tracks):
                if title in readings:
                    tracks[title].add(readings[title].value, turn.variant)
                else:  # an optional figure that not every run prints
                    del tracks[title]

    def results(self) -> list[MetricResult]:
        return [self._result(track) for track in self._every_track() if track.samples]

    def _every_track(self) -> Iterator[_Track]:
        return (track for tracks in self._tracks.values() for track in tracks.values())

    def _take(self, name: str, run: Run, turn: Turn) -> dict[str, Reading]:
        spec = self._specs[name]
        try:
            readings = {reading.name: reading for reading in read(name, spec, run)}
            asked = {title for title, reading in readings.items() if reading.asked_for}
            for title in asked:
                _refuse_unsound(readings[title], spec, is_gate(spec, self._paired))
            if tracks := self._tracks.get(name):
                _refuse_other_results(asked, tracks)
        except CaseFault as fault:
            if spec.optional and fault.code == MISSING:
                return {}
            of = f" of the {turn.variant}" if turn.variant else ""
            message = f'metric "{name}"{of}: {fault.message}'
            raise CaseFault(fault.code, message, fault.remedy) from None
        return readings

    def _open(self, spec: MetricSpec, readings: Mapping[str, Reading]) -> dict[str, _Track]:
        # A runtime's results divide their metric's share of the false alarms among them.
        alpha = self._alpha / max(sum(reading.asked_for for reading in readings.values()), 1)
        return {
            title: _Track(
                first=reading,
                spec=spec,
                gate=reading.asked_for and is_gate(spec, self._paired),
                alpha=alpha,
                test=PairedTest(alpha, margin_of(spec.bound, reading.better)),
            )
            for title, reading in readings.items()
        }

    def _is_settled(self) -> bool:
        """One regression settles the case. Otherwise every gate needs its verdict."""
        asked = [track for track in self._every_track() if track.first.asked_for]
        tests = [track.test for track in asked if track.gate]
        if not tests:
            return all(track.test.cleared or track.test.regressed for track in asked)
        return any(test.regressed for test in tests) or all(test.cleared for test in tests)

    def _result(self, track: _Track) -> MetricResult:
        metric = MetricResult(
            name=track.first.name,
            unit=track.first.unit,
            better=track.first.better,
            value=statistics.median(track.samples),
            samples=track.samples,
        )
        if track.first.asked_for:
            metric = gates.with_budget(metric, track.spec)
        if not track.has_ratios:
            compared = self._paired or self._baseline
            why = "only values above zero have a ratio" if compared else ""
            return metric.model_copy(update={"no_baseline": why})
        if self._paired is None:
            return self._against_baseline(metric, track)
        if not track.base:
            return metric
        evidence = track.test.evidence()
        return gates.with_change(
            metric, track.spec, evidence, "paired", track.base, gate=track.gate
        )

    def _against_baseline(self, metric: MetricResult, track: _Track) -> MetricResult:
        if self._baseline is None and not track.gate:
            return metric
        baseline = self._baseline or Baseline(None, "no baseline was given")
        stored = baseline.counterpart(self._case_id, self._facts, metric)
        if isinstance(stored, str):
            metric = metric.model_copy(update={"no_baseline": stored})
            return gates.noted(metric, f"not compared: {stored}") if track.gate else metric
        evidence = two_samples.compare(
            [badness(sample, metric.better) for sample in stored.samples],
            [badness(sample, metric.better) for sample in metric.samples],
            track.alpha,
            margin_of(track.spec.bound, metric.better),
        )
        return gates.with_change(
            metric, track.spec, evidence, "baseline", stored.samples, gate=track.gate
        )


def _refuse_unsound(reading: Reading, spec: MetricSpec, gate: bool) -> None:
    """Tools print 0 or -1 for a run that did not happen, and either would pass any `max`."""
    if reading.value > 0 or (spec.optional and reading.value == 0):
        return
    found = f"{reading.name} is {show(reading.value, reading.unit)}"
    if gate:
        raise unreadable(
            f"{found}, and only values above zero have a ratio.",
            'Check that the benchmark ran, or gate it with "min" and "max" alone.',
        )
    if spec.min is not None or (
        spec.max is not None and spec.max <= 0 and spec.max <= reading.value
    ):
        return  # the budget says what to make of it
    if spec.max is not None or spec.runtime or reading.unit in _TIME_UNITS:
        raise unreadable(
            f"{found}, which suggests that nothing was measured.",
            'If such a value is sound, give the metric a "min" that allows it.',
        )


def _refuse_other_results(asked: set[str], tracks: Mapping[str, _Track]) -> None:
    before = {title for title, track in tracks.items() if track.first.asked_for}
    if odd := sorted(asked ^ before):
        raise missing(
            f'only some of the runs give "{odd[0]}".',
            'Make every run print the same results, or name the common ones in "select".',
        )
