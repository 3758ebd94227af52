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
_AFFINITY_WAIT_S = 0.3  # how long it leaves a job to a free twin that has the files


@dataclass(eq=False)
class _Pool:
    """The ready jobs of one selector."""

    selector: Selector
    stations: list[Station]
    """Those that can, or may yet turn out to, run them."""
    jobs: OrderedDict[Job, None] = field(default_factory=OrderedDict)
    lost: dict[Station, Cause] = field(default_factory=dict)


@dataclass(frozen=True)
class Unplaceable:
    """A job that no station is left to run."""

    job: Job
    lost: dict[Station, Cause]
    """The stations that might have, and why they were set aside."""


class ReadyQueue:
    """Any thread may call any method."""

    def __init__(
        self, stations: Sequence[Station], jobs: Sequence[Job], pushes: Callable[[Job], list[Push]]
    ) -> None:
        self._changed = threading.Condition()
        self._pushes = pushes
        self._closed = False
        self._free = set(stations)
        self._pools: dict[Station, list[_Pool]] = {station: [] for station in stations}
        self._pool_of: dict[Job, _Pool] = {}
        by_selector: dict[tuple[object, ...], _Pool] = {}
        for job in jobs:
            selector = job.case.spec.device
            key = tuple(map(str, vars(selector).values()))
            if key not in by_selector:
                fitting = [station for station in stations if _may_fit(selector, station)]
                by_selector[key] = _Pool(selector, fitting)
                for station in fitting:
                    self._pools[station].append(by_selector[key])
            self._pool_of[job] = by_selector[key]

    def is_wanted(self, station: Station) -> bool:
        return bool(self._pools[station])

    def add(self, jobs: Iterable[Job]) -> list[Unplaceable]:
        """A job that has been tried before goes first."""
        unplaceable = []
        with self._changed:
            for job in jobs:
                pool = self._pool_of[job]
                if any(
                    station.name not in job.placement.excluded_devices for station in pool.stations
                ):
                    pool.jobs[job] = None
                    pool.jobs.move_to_end(job, last=not job.evidence.attempts)
                    self._changed.notify_all()
                else:
                    unplaceable.append(Unplaceable(job, dict(pool.lost)))
        return unplaceable

    def review(self, station: Station, lost: Cause | None = None) -> list[Unplaceable]:
        """Call it once a station's facts are known, and with the cause when it is set aside."""
        unplaceable = []
        with self._changed:
            for pool in list(self._pools[station]):
                if not lost and _may_fit(pool.selector, station):
                    continue
                self._pools[station].remove(pool)
                pool.stations.remove(station)
                if lost:
                    pool.lost[station] = lost
                names = {other.name for other in pool.stations}
                for job in [job for job in pool.jobs if names <= job.placement.excluded_devices]:
                    del pool.jobs[job]
                    unplaceable.append(Unplaceable(job, dict(pool.lost)))
            self._changed.notify_all()
        return unplaceable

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
            deadline = time.monotonic() + _AFFINITY_WAIT_S
            while offers := list(islice(self._offers(station), _LOOK_AHEAD)):
                job = self._best(station, offers, patient=time.monotonic() < deadline)
                if job:
                    del self._pool_of[job].jobs[job]
                    self._free.discard(station)
                    return job
                self._changed.wait(0.01)
            return None

    def _offers(self, station: Station) -> Iterator[Job]:
        """First the jobs that the fewest stations can run."""
        waiting = [pool for pool in self._pools[station] if pool.jobs and not self._closed]
        for pool in sorted(waiting, key=lambda pool: len(pool.stations)):
            yield from (job for job in pool.jobs if _suits(job, station, pool.stations))

    def _best(self, station: Station, offers: list[Job], patient: bool) -> Job | None:
        pool = self._pool_of[offers[0]]
        if offers[0].evidence.attempts or station.on_this_machine or len(pool.stations) == 1:
            return offers[0]
        offers = [job for job in offers if self._pool_of[job] is pool]
        held = {job: station.device.holds(self._pushes(job)) for job in offers}
        job = max(offers, key=held.__getitem__)
        idle_twins = [
            other for other in pool.stations if other in self._free and other is not station
        ]
        if patient and len(offers) <= len(idle_twins) and (pushes := self._pushes(job)):
            for twin in idle_twins:
                if twin.facts is None or twin.device.holds(pushes) > held[job]:
                    return None
        return job


def _may_fit(selector: Selector, station: Station) -> bool:
    return selector.admits(station.name, station.kind, station.labels) and (
        station.facts is None or selector.fits(station.facts)
    )


def _suits(job: Job, station: Station, stations: Sequence[Station]) -> bool:
    """After a device went down under a job, a twin tells the model's fault from the device's."""

    def record(other: Station) -> tuple[bool, bool, bool]:
        return (
            other.name in job.placement.excluded_devices,
            other.name in job.placement.lost_devices,
            other.name in job.placement.avoided_devices,
        )

    if not any(own := record(station)):
        return True
    return station.name not in job.placement.excluded_devices and own == min(map(record, stations))
