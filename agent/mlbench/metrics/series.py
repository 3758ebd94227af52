"""The process runs of one case: which comes next, when to stop, and what they showed."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.base.secrets import masked
from mlbench.metrics import gates, identity
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.extract.reading import Run, read
from mlbench.metrics.extract.sample import MISSING, Reading, doubt_parts, missing, refuse_unsound
from mlbench.metrics.spec import USUAL_PAIRS, MetricSpec, PairedSpec, count_gates, is_gate
from mlbench.metrics.stats.evidence import FALSE_ALARMS
from mlbench.metrics.track import Track
from mlbench.metrics.warnings import misleading_keys
from mlbench.results.device import Facts
from mlbench.results.metric import MetricResult

Variant = Literal["base", "candidate"]

_BETWEEN_REVIEWS = 10  # pairs


@dataclass(frozen=True)
class Turn:
    """One process run."""

    variant: Variant | None = None
    warmup: bool = False
    pause_s: float = 0
    """How long to wait before it."""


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
        self._tracks: dict[str, dict[str, Track]] = {}

    def runs(self) -> Iterator[Turn]:
        """Lazy: whether there is another turn depends on what was recorded."""
        if self._paired is None:
            yield from (Turn() for _ in range(self._repeat))
            return
        coin, pause = random.Random(self._seed), 0.0
        for pair in range(-self._paired.warmup, max(self._paired.most_pairs, self._repeat)):
            if pair >= self._repeat and self._is_settled(pair):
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
                    tracks[title].add(readings[title], of_base=turn.variant == "base")
                else:  # an optional figure that not every run prints
                    del tracks[title]

    def results(self) -> list[MetricResult]:
        return [metric for key in self._tracks for metric in self._results_of(key)]

    def _take(self, name: str, run: Run, turn: Turn) -> dict[str, Reading]:
        spec = self._specs[name]
        try:
            readings = {reading.name: reading for reading in read(name, spec, run)}
            asked = {title for title, reading in readings.items() if reading.asked_for}
            for title in asked:
                reading, gate = readings[title], is_gate(spec, self._paired)
                refuse_unsound(reading, spec, gate)
                doubts = [*reading.doubts, *doubt_parts(reading, spec, gate)]
                readings[title] = replace(reading, doubts=doubts, summed=())
            if tracks := self._tracks.get(name):
                _refuse_other_results(asked, tracks)
                for title in asked:
                    tracks[title].refuse_inexact(readings[title], of_base=turn.variant == "base")
        except CaseFault as fault:
            if spec.optional and fault.code == MISSING:
                return {}
            of = f" of the {turn.variant}" if turn.variant else ""
            message = f'metric "{name}"{of}: {fault.message}'
            raise CaseFault(fault.code, message, fault.remedy) from None
        return readings

    def _open(self, spec: MetricSpec, readings: Mapping[str, Reading]) -> dict[str, Track]:
        # A runtime's results divide their metric's share of the false alarms among them.
        alpha = self._alpha / max(sum(reading.asked_for for reading in readings.values()), 1)
        return {
            title: Track(
                first=reading,
                spec=spec,
                gate=reading.asked_for and is_gate(spec, self._paired),
                alpha=alpha,
            )
            for title, reading in readings.items()
        }

    def _is_settled(self, pairs: int) -> bool:
        """One regression settles the case. Otherwise each gate is decided, or given up."""
        asked = [
            t for tracks in self._tracks.values() for t in tracks.values() if t.first.asked_for
        ]
        gated = [track for track in asked if track.gate]
        if any(track.regressed for track in gated):
            return True
        undecided = (track for track in gated or asked if not (track.cleared or track.regressed))
        if pairs < USUAL_PAIRS or pairs % _BETWEEN_REVIEWS:
            return next(undecided, None) is None
        assert self._paired is not None
        reach = None if self._paired.max_pairs else self._paired.most_pairs
        return not any(track.deserves_more(reach) for track in undecided)

    def _results_of(self, key: str) -> Iterator[MetricResult]:
        spec, tracks = self._specs[key], [t for t in self._tracks[key].values() if t.samples]
        metrics = [track.measured() for track in tracks]
        if not metrics:
            return
        gate = tracks[0].gate
        metrics[0] = gates.warned(metrics[0], *misleading_keys(key, spec, metrics[0], gate))
        baseline = self._baseline or Baseline(None, "no baseline was given")
        case, stored = baseline.case(self._case_id, self._facts), {}
        if self._paired is None and not isinstance(case, str):
            stored = identity.counterparts(key, spec, metrics, case)
            found = {each.name for each in stored.values()}
            lost = [each.name for each in identity.asked_for(key, case) if each.name not in found]
            if gate and lost:
                unseen = f"the baseline's {', '.join(lost[:5])} matches no result of this run"
                metrics[0] = gates.warned(metrics[0], f"{unseen}, so no gate watched it.")
        for track, metric in zip(tracks, metrics, strict=True):
            if not track.has_ratios:
                why = (
                    "only values above zero have a ratio" if self._paired or self._baseline else ""
                )
                yield metric.model_copy(update={"no_baseline": why})
            elif self._paired:
                yield track.against_base(metric) if track.base else metric
            elif self._baseline is None and not track.gate:
                yield metric
            elif isinstance(case, str):
                yield track.against_stored(metric, case)
            else:
                # Results are stored without secrets, in names too.
                base = stored.get(metric.name) or stored.get(masked(metric.name))
                counterpart = baseline.counterpart(case, base, metric, self._facts)
                yield track.against_stored(metric, counterpart)


def _refuse_other_results(asked: set[str], tracks: Mapping[str, Track]) -> None:
    before = {title for title, track in tracks.items() if track.first.asked_for}
    if odd := sorted(asked ^ before):
        raise missing(
            f'only some of the runs give "{odd[0]}".',
            'Make every run print the same results, or name the common ones in "select".',
        )
