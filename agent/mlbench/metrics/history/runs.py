"""Earlier runs, held as columns of numbers, in the order of their commits."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from mlbench.base.spec import Status
from mlbench.metrics.history.stored_run import StoredCase, StoredMetric, StoredRun, as_stored
from mlbench.results.metric import Better, MetricResult
from mlbench.results.run import BEST_TO_WORST, CaseResult, RunResult

FLAKY = len(BEST_TO_WORST)
"""An outcome is this, or a position in `BEST_TO_WORST`."""
_OUTCOMES: dict[Status, int] = {status: number for number, status in enumerate(BEST_TO_WORST)}


class Run(NamedTuple):
    name: str
    commit: str
    committed: str
    started: str
    duration_s: float


class Handset(NamedTuple):
    model: str
    """Twins share a line in a trend, as they share a baseline."""
    address: str


class Point(NamedTuple):
    position: int
    """Of its run, in `History.ordered`."""
    value: float
    handset: Handset


@dataclass
class Metric:
    """One metric of one planned case, on all devices."""

    case: str
    name: str
    unit: str
    better: Better
    origin: object = None
    named_at: str = ""
    runs: "array[int]" = field(default_factory=lambda: array("i"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    handsets: "array[int]" = field(default_factory=lambda: array("i"))


class History:
    def __init__(self, runs: Iterable[RunResult] = ()) -> None:
        self.runs: list[Run] = []
        self.metrics: list[Metric] = []
        self.outcomes: dict[str, array[int]] = {}
        """By case: the number of a run and the outcome there, in turns."""
        self.attempts: Counter[tuple[str, str]] = Counter()
        """By device and status, or `quarantined`."""
        self.unread: list[str] = []
        """Why each file that was passed over could not be read."""
        self.ancestry: Mapping[str, int] = {}
        """Each commit's place in git's order, where git knows them all."""
        self._seen: set[Run] = set()
        self._handsets: dict[tuple[str, str], int] = {}
        self._by_name: dict[tuple[object, ...], Metric] = {}
        self._by_origin: dict[tuple[object, ...], Metric] = {}
        for run in runs:
            self.add(as_stored(run))

    def add(self, stored: StoredRun) -> None:
        """A run that is there already, as a copy of its file is, counts once."""
        run = run_of(stored)
        if run.started and run in self._seen:
            return
        self._seen.add(run)
        for derived in ("order", "ordered", "positions", "handsets"):
            vars(self).pop(derived, None)
        number = len(self.runs)
        self.runs.append(run)
        for each in stored.get("quarantined", ()):
            self.attempts[each["device"], "quarantined"] += 1
        for case in stored.get("cases", ()):
            status, cause = case["status"], case.get("cause")
            if not (stored.get("cancelled") and status == "error"):  # no device's fault
                self._add_outcome(number, case)
            # A case that only missed a gate has sound samples. One that broke may have been quick.
            if case.get("metrics") and (cause["code"] == "metric" if cause else status == "passed"):
                self._add_values(number, run.started, case)

    def _add_outcome(self, number: int, case: StoredCase) -> None:
        if (outcomes := self.outcomes.get(case["id"])) is None:
            outcomes = self.outcomes[case["id"]] = array("i")
        outcomes.extend((number, FLAKY if case.get("flaky") else _OUTCOMES[case["status"]]))
        if attempts := case.get("attempts"):
            for attempt in attempts:
                self.attempts[attempt["device"], attempt["status"]] += 1
        elif device := case.get("device"):
            self.attempts[device, case["status"]] += 1

    def _add_values(self, number: int, started: str, case: StoredCase) -> None:
        handset = self._handsets.setdefault(_handset(case), len(self._handsets))
        planned = case.get("origin") or case["id"]
        for stored in case["metrics"]:
            if not math.isfinite(stored["value"]):
                continue
            kind, origin = _keys(planned, stored)
            name = stored["name"]
            if (metric := self._find(kind, origin, name)) is None:
                metric = Metric(
                    planned, name, stored.get("unit", ""), stored.get("better", "lower")
                )
                self.metrics.append(metric)
                self._by_name[kind, name] = metric
            if origin:
                metric.origin, self._by_origin[kind, origin] = origin, metric
                if started >= metric.named_at:
                    metric.name, metric.named_at = name, started
            metric.runs.append(number)
            metric.values.append(stored["value"])
            metric.handsets.append(handset)

    def _find(self, kind: object, origin: object, name: str) -> Metric | None:
        """A runtime's result changes its name when the log gains another, but keeps its origin."""
        if origin and (found := self._by_origin.get((kind, origin))):
            return found
        found = self._by_name.get((kind, name))
        return None if found and origin and found.origin else found

    def metric(self, case: CaseResult, metric: MetricResult) -> Metric | None:
        stored: Any = vars(metric) | {"origin": metric.origin and vars(metric.origin)}
        return self._find(*_keys(case.planned_id, stored), metric.name)

    @cached_property
    def order(self) -> list[int]:
        """The numbers of the runs, oldest commit first."""
        return in_commit_order(self.runs, self.ancestry)

    @cached_property
    def ordered(self) -> list[Run]:
        return [self.runs[number] for number in self.order]

    @cached_property
    def positions(self) -> list[int]:
        """Of each run, by its number."""
        return sorted(range(len(self.order)), key=self.order.__getitem__)

    @cached_property
    def handsets(self) -> list[Handset]:
        return [Handset(*each) for each in self._handsets]

    def points(self, metric: Metric, within: range | None = None) -> list[Point]:
        """Oldest first. `within` holds the positions that are wanted."""
        positions = map(self.positions.__getitem__, metric.runs)
        return sorted(
            Point(position, value, self.handsets[handset])
            for position, value, handset in zip(
                positions, metric.values, metric.handsets, strict=True
            )
            if within is None or position in within
        )

    def outcomes_of(self, case_id: str) -> list[tuple[int, int]]:
        """The position of each run that has the case, and the outcome there. Oldest first."""
        stored = self.outcomes.get(case_id, array("i"))
        return sorted(zip(map(self.positions.__getitem__, stored[::2]), stored[1::2], strict=True))


def run_of(run: StoredRun | RunResult) -> Run:
    fields: Mapping[str, Any] = vars(run) if isinstance(run, RunResult) else run
    texts = (fields.get(key, "") for key in ("commit", "committed", "started"))
    return Run(fields["name"], next(texts), next(texts), next(texts), fields.get("duration_s", 0))


def handset_of(case: CaseResult) -> Handset:
    stored: Any = {"device": case.device, "facts": case.facts and vars(case.facts)}
    return Handset(*_handset(stored))


def in_commit_order(runs: Sequence[Run], ancestry: Mapping[str, int]) -> list[int]:
    """Where a commit's time is unknown its first run stands in, so a rerun keeps its place."""
    times: dict[str, tuple[str, str]] = {}
    for run in sorted(runs, key=lambda run: run.started):
        time, first = times.get(run.commit, (run.started, run.started))
        times[run.commit] = run.committed or time, first
    if not all(run.commit in ancestry for run in runs):
        ancestry = {}

    def place(number: int) -> tuple[object, ...]:
        run = runs[number]
        time = times[run.commit] if run.commit else (run.started, run.started)
        return ancestry.get(run.commit, 0), time, run.started

    return sorted(range(len(runs)), key=place)


def _handset(case: StoredCase) -> tuple[str, str]:
    facts, device = case.get("facts") or {}, case.get("device") or ""
    return facts.get("model") or device, facts.get("address") or device


def _keys(case: str, metric: StoredMetric) -> tuple[object, object]:
    kind = case, metric.get("unit", ""), metric.get("percentile")
    if not (origin := metric.get("origin")):
        return kind, None
    settings = tuple(sorted(origin.get("settings", {}).items()))
    what = origin.get("metric"), origin.get("figure"), origin.get("name", "")
    return kind, (what, settings, origin.get("occurrence", 1))
