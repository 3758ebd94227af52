"""The jobs that are ready, and which station may take which."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from mlbench.base.cause import Cause
from mlbench.devices.protocol import Push
from mlbench.lab.selector import Selector
from mlbench.lab.station import Station
from mlbench.runner.job import Job
from mlbench.runner.scheduling.device_use import uses_of
from mlbench.runner.setup import setup_key

_LOOK_AHEAD = 24  # jobs among which a station looks for one whose files it has
_AFFINITY_WAIT_S = 0.3  # how long it leaves a job to a free twin that has the files
TWIN_WAIT_S = 30.0  # how long a failure waits for a twin that is leased to others, or cooling
_UNHEARD_WAIT_S = 10.0  # and for a device that has not said what it is


@dataclass(eq=False)
class _Pool:
    """The ready jobs of one selector and one set-up."""

    selector: Selector
    setup: Hashable | None
    stations: list[Station]
    """Those that can, or may yet turn out to, run them."""
    jobs: OrderedDict[Job, None] = field(default_factory=OrderedDict)
    lost: dict[Station, Cause] = field(default_factory=dict)
    unfinished: int = 0

    def stations_for(self, job: Job) -> list[Station]:
        return [each for each in self.stations if job.placement.allows(each.name, each.facts)]


@dataclass(frozen=True)
class Unplaceable:
    """A job that no station is left to run."""

    job: Job
    lost: dict[Station, Cause]
    """The stations that might have, and why they were set aside."""


class ReadyQueue:
    """Any thread may call any method."""

    def __init__(
        self,
        stations: Sequence[Station],
        jobs: Sequence[Job],
        pushes: Callable[[Job], list[Push]],
        root: Path,
    ) -> None:
        self._changed = threading.Condition()
        self._pushes = pushes
        self._closed = False
        self._free = set(stations)
        self._uses = uses_of(list(stations))
        self._choosy_since: dict[Job, float] = {}
        self._pools: dict[Station, list[_Pool]] = {station: [] for station in stations}
        self._pool_of: dict[Job, _Pool] = {}
        by_selector: dict[tuple[object, ...], _Pool] = {}
        for job in jobs:
            selector = job.case.spec.device
            key = (setup := setup_key(job.case, root), *map(str, vars(selector).values()))
            if key not in by_selector:
                fitting = [station for station in stations if _may_fit(selector, station)]
                by_selector[key] = _Pool(selector, setup, fitting)
                for station in fitting:
                    self._pools[station].append(by_selector[key])
            self._pool_of[job] = by_selector[key]
            by_selector[key].unfinished += 1
        self._has_setups = any(pool.setup for pool in by_selector.values())

    def is_wanted(self, station: Station) -> bool:
        return bool(self._pools[station])

    def has_station(self, job: Job) -> bool:
        with self._changed:
            return bool(self._pool_of[job].stations_for(job))

    def add(self, jobs: Iterable[Job]) -> list[Unplaceable]:
        """A job that has been tried before goes first."""
        unplaceable = []
        with self._changed:
            for job in jobs:
                pool = self._pool_of[job]
                if pool.stations_for(job):
                    pool.jobs[job] = None
                    pool.jobs.move_to_end(job, last=not _is_urgent(job))
                    if job.is_choosy:
                        self._choosy_since[job] = time.monotonic()
                    self._changed.notify_all()
                else:
                    unplaceable.append(Unplaceable(job, dict(pool.lost)))
        return unplaceable

    def add_beside(self, opinion: Job, witness: Job) -> bool:
        """Adds a second opinion on a job, if any device is left to give it."""
        with self._changed:
            self._pool_of[opinion] = self._pool_of[witness]
            return not self._closed and not self.add([opinion])

    def devices_for(self, job: Job) -> set[str]:
        with self._changed:
            return {station.name for station in self._pool_of[job].stations_for(job)}

    def finished(self, job: Job) -> None:
        with self._changed:
            self._pool_of[job].unfinished -= 1
            self._wake_for_setups()

    def stop_waiting_for_twins(self) -> list[Job]:
        """A retry then takes the device that it failed on. Gives the opinions that lapse."""
        lapsed, now = [], time.monotonic()
        with self._changed:
            for job, since in list(self._choosy_since.items()):
                pool = self._pool_of[job]
                twins = [each for each in pool.stations if _suits(job, each, pool.stations)]
                patience = TWIN_WAIT_S if any(each.facts for each in twins) else _UNHEARD_WAIT_S
                if job in pool.jobs and any(self._uses[each].running for each in twins):
                    self._choosy_since[job] = now
                elif job not in pool.jobs or now - since > patience:
                    del self._choosy_since[job]
                    job.placement = replace(job.placement, failed_devices=())
                    if job in pool.jobs and not job.evidence.attempts:
                        del pool.jobs[job]
                        lapsed.append(job)
                    self._changed.notify_all()
        return lapsed

    def review(self, station: Station, lost: Cause | None = None) -> list[Unplaceable]:
        """Call it once a station's facts are known, and with the cause when it is set aside."""
        with self._changed:
            if not lost:
                pools = list(self._pools[station])
                unfit = [pool for pool in pools if not _may_fit(pool.selector, station)]
                return self._leave(station, unfit, None, pools)
            # A device that stays set up is of no use through its other slots either.
            gone = self._uses[station].stations if self.is_owner(station) else [station]
            return [job for each in gone for job in self._leave(each, self._pools[each][:], lost)]

    def bar_setup(self, station: Station, cause: Cause) -> list[Unplaceable]:
        """The device is offered no more jobs with the set-up that has just failed on it."""
        with self._changed:
            use = self._uses[station]
            return [
                job
                for each in use.stations
                for job in self._leave(
                    each, [pool for pool in self._pools[each] if pool.setup == use.setup], cause
                )
            ]

    def _leave(
        self, station: Station, pools: list[_Pool], lost: Cause | None, also: Sequence[_Pool] = ()
    ) -> list[Unplaceable]:
        """`also` are further pools whose jobs may have counted on the station."""
        for pool in pools:
            self._pools[station].remove(pool)
            pool.stations.remove(station)
            if lost:
                pool.lost[station] = lost
        unplaceable = []
        for pool in dict.fromkeys([*pools, *also]):
            doubtful = [job for job in pool.jobs if _is_urgent(job) or not pool.stations]
            for job in (job for job in doubtful if not pool.stations_for(job)):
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
                    self._uses[station].begin(station, self._pool_of[job].setup)
                    return job
                self._changed.wait(0.01)
            return None

    def left_device(self, station: Station) -> None:
        """Follows every `take` that gave a job."""
        with self._changed:
            self._uses[station].running -= 1
            self._wake_for_setups()

    def is_owner(self, station: Station) -> bool:
        return self._uses[station].owner is station

    def put_in_force(self, station: Station) -> None:
        with self._changed:
            self._uses[station].in_force = True
            self._changed.notify_all()

    def stage_goes_on(self, station: Station) -> bool:
        """It has a job for the station, or may yet have one while no other stage does."""
        with self._changed:
            setup, pools = self._uses[station].setup, self._pools[station]
            if self.has_work(station):
                return True
            others = (pool for pool in pools if pool.setup != setup)
            return any(pool.unfinished for pool in pools if pool.setup == setup) and not any(
                _suits(job, station, pool.stations) for pool in others for job in pool.jobs
            )

    def await_change(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait(seconds)

    def drain(self, station: Station) -> None:
        """Returns once no slot of the device runs a case, and none can take one."""
        with self._changed:
            use = self._uses[station]
            use.in_force = False
            self._changed.wait_for(lambda: not use.running)

    def end_stage(self, station: Station) -> None:
        with self._changed:
            if (use := self._uses[station]).owner is station:
                use.setup, use.owner, use.in_force = None, None, False
                self._changed.notify_all()

    def _wake_for_setups(self) -> None:
        if self._has_setups:
            self._changed.notify_all()

    def _offers(self, station: Station) -> Iterator[Job]:
        """First the jobs that were tried before, then those that the fewest stations can run."""
        use, pools = self._uses[station], [] if self._closed else self._pools[station]
        waiting = [pool for pool in pools if pool.jobs and use.admits(pool.setup)]
        for pool in sorted(
            waiting, key=lambda p: (not _is_urgent(next(iter(p.jobs))), len(p.stations))
        ):
            yield from (job for job in pool.jobs if _suits(job, station, pool.stations))

    def _best(self, station: Station, offers: list[Job], patient: bool) -> Job | None:
        pool = self._pool_of[offers[0]]
        if _is_urgent(offers[0]) or station.on_this_machine or len(pool.stations) == 1:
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


def _is_urgent(job: Job) -> bool:
    return bool(job.evidence.attempts) or job.is_choosy


def _suits(job: Job, station: Station, stations: Sequence[Station]) -> bool:
    """After a job failed or lost its device, a twin tells the model's fault from the device's."""
    placement = job.placement
    if not placement.allows(station.name, station.facts):
        return False
    if not any(own := placement.reluctance(station.name)):
        return True
    allowed = (other for other in stations if placement.allows(other.name, other.facts))
    return own == min(placement.reluctance(other.name) for other in allowed)
