"""The jobs that are ready, and which station may take which."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from mlbench.base.cause import Cause
from mlbench.devices.protocol import Push
from mlbench.lab.selector import Selector
from mlbench.lab.station import Station
from mlbench.runner.job import Job

_LOOK_AHEAD = 24  # jobs among which a station looks for one whose files it has
_COURTESY_S = 0.3  # how long it leaves a job to a free twin that has the files


@dataclass(eq=False)
class _Demand:
    """The ready jobs of one selector."""

    selector: Selector
    stations: list[Station]
    """Those that can, or may yet turn out to, run them."""
    jobs: OrderedDict[Job, None] = field(default_factory=OrderedDict)
    lost: dict[Station, Cause] = field(default_factory=dict)


@dataclass(frozen=True)
class Stranded:
    """A job that no station is left to run."""

    job: Job
    lost: dict[Station, Cause]
    """The stations that might have, and why they were set aside."""


class Board:
    """Any thread may call any method."""

    def __init__(
        self, stations: Sequence[Station], jobs: Sequence[Job], pushes: Callable[[Job], list[Push]]
    ) -> None:
        self._changed = threading.Condition()
        self._pushes = pushes
        self._closed = False
        self._free = set(stations)
        self._demands: dict[Station, list[_Demand]] = {station: [] for station in stations}
        self._demand_of: dict[Job, _Demand] = {}
        by_selector: dict[tuple[object, ...], _Demand] = {}
        for job in jobs:
            selector = job.case.spec.device
            key = tuple(map(str, vars(selector).values()))
            if key not in by_selector:
                fitting = [station for station in stations if _may_fit(selector, station)]
                by_selector[key] = _Demand(selector, fitting)
                for station in fitting:
                    self._demands[station].append(by_selector[key])
            self._demand_of[job] = by_selector[key]

    def is_wanted(self, station: Station) -> bool:
        return bool(self._demands[station])

    def add(self, jobs: Iterable[Job]) -> list[Stranded]:
        """A job that has been tried before goes first."""
        stranded = []
        with self._changed:
            for job in jobs:
                demand = self._demand_of[job]
                if any(station.name not in job.barred for station in demand.stations):
                    demand.jobs[job] = None
                    demand.jobs.move_to_end(job, last=not job.attempts)
                    self._changed.notify_all()
                else:
                    stranded.append(Stranded(job, dict(demand.lost)))
        return stranded

    def review(self, station: Station, lost: Cause | None = None) -> list[Stranded]:
        """Call it once a station's facts are known, and with the cause when it is set aside."""
        stranded = []
        with self._changed:
            for demand in list(self._demands[station]):
                if not lost and _may_fit(demand.selector, station):
                    continue
                self._demands[station].remove(demand)
                demand.stations.remove(station)
                if lost:
                    demand.lost[station] = lost
                names = {other.name for other in demand.stations}
                for job in [job for job in demand.jobs if names <= job.barred]:
                    del demand.jobs[job]
                    stranded.append(Stranded(job, dict(demand.lost)))
            self._changed.notify_all()
        return stranded

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def has_work(self, station: Station) -> bool:
        with self._changed:
            return any(True for _ in self._offers(station))

    def await_work(self, station: Station) -> bool:
        """False once the run is over."""
        with self._changed:
            self._free.add(station)
            self._changed.wait_for(lambda: self._closed or self.has_work(station))
            return not self._closed

    def take(self, station: Station) -> Job | None:
        with self._changed:
            self._free.add(station)
            deadline = time.monotonic() + _COURTESY_S
            while offers := list(islice(self._offers(station), _LOOK_AHEAD)):
                job = self._best(station, offers, patient=time.monotonic() < deadline)
                if job:
                    del self._demand_of[job].jobs[job]
                    self._free.discard(station)
                    return job
                self._changed.wait(0.01)
            return None

    def _offers(self, station: Station) -> Iterator[Job]:
        """First the jobs that the fewest stations can run."""
        waiting = [demand for demand in self._demands[station] if demand.jobs and not self._closed]
        for demand in sorted(waiting, key=lambda demand: len(demand.stations)):
            yield from (job for job in demand.jobs if _suits(job, station, demand.stations))

    def _best(self, station: Station, offers: list[Job], patient: bool) -> Job | None:
        demand = self._demand_of[offers[0]]
        if offers[0].attempts or station.on_this_machine or len(demand.stations) == 1:
            return offers[0]
        offers = [job for job in offers if self._demand_of[job] is demand]
        held = {job: station.device.holds(self._pushes(job)) for job in offers}
        job = max(offers, key=held.__getitem__)
        rivals = [
            other for other in demand.stations if other in self._free and other is not station
        ]
        if patient and len(offers) <= len(rivals) and (pushes := self._pushes(job)):
            for rival in rivals:
                if rival.facts is None or rival.device.holds(pushes) > held[job]:
                    return None
        return job


def _may_fit(selector: Selector, station: Station) -> bool:
    return selector.admits(station.name, station.kind, station.labels) and (
        station.facts is None or selector.fits(station.facts)
    )


def _suits(job: Job, station: Station, stations: Sequence[Station]) -> bool:
    """After a device went down under a job, a twin tells the model's fault from the device's."""

    def record(other: Station) -> tuple[bool, bool, bool]:
        return other.name in job.barred, other.name in job.downed, other.name in job.shunned

    if not any(own := record(station)):
        return True
    return station.name not in job.barred and own == min(map(record, stations))
