"""The thread that keeps one station busy."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.devices.waiting import Notice
from mlbench.lab.station import Lease, Station
from mlbench.results.device import Facts, Health
from mlbench.results.run import CaseResult
from mlbench.runner.attempt.attempt import Attempt
from mlbench.runner.faults import unforeseen
from mlbench.runner.job import Job, RunOptions, Watcher
from mlbench.runner.scheduling.exclusive_host import HostGate
from mlbench.runner.scheduling.ready_queue import Board

_MOST_SETBACKS = 3


class Supervisor(Protocol):
    def attempted(self, attempt: Attempt, result: CaseResult) -> None: ...

    def abandoned(self, job: Job, station: Station, cause: Cause) -> None: ...

    def reviewed(self, station: Station, lost: Cause | None = None) -> None: ...

    def prepare(self, job: Job) -> None: ...


@dataclass(frozen=True)
class Shift:
    """What all workers of a run share."""

    board: Board
    supervisor: Supervisor
    options: RunOptions
    watcher: Watcher
    stop: threading.Event
    host: HostGate
    check_slots: threading.Semaphore


class Worker(threading.Thread):
    def __init__(self, station: Station, shift: Shift) -> None:
        super().__init__(name=station.title, daemon=True)
        self.station = station
        self.reaching = False
        """It is trying to connect, which the end of the run need not wait for."""
        self._shift = shift
        self._notice = partial(shift.watcher.notice, station.title)
        self._show = partial(shift.watcher.activity, station.title)
        self._in_hand: Job | None = None
        self._setbacks: set[Job | LabFault] = set()
        """Faults in a row. Those of one job count once, since the job may be what is wrong."""
        self._checker: threading.Thread | None = None

    def run(self) -> None:
        try:
            self._work()
        except Cancelled:
            pass
        except LabFault as fault:
            self._set_aside(fault.cause)
        except MlbenchError as error:
            self._set_aside(LabFault("bad-lab-entry", error.message, error.remedy).cause)
        except Exception as error:
            self._set_aside(unforeseen(error))
        finally:
            self._show("")
            with suppress(Exception):
                self.station.device.close()

    def _set_aside(self, cause: Cause) -> None:
        self._shift.supervisor.reviewed(self.station, cause)

    def _work(self) -> None:
        station, shift = self.station, self._shift
        while shift.board.await_work(station):
            if station.facts is None:
                self._reach(station.connect, "connecting")
            try:
                self._work_under_lease()
            except LabFault as fault:
                self._recover_from(fault)
            self._show("")

    def _work_under_lease(self) -> None:
        station, shift = self.station, self._shift
        self._in_hand = None
        wanted = partial(shift.board.has_work, station)
        lease = station.lease(shift.stop, self._notice, wanted) if wanted() else None
        if lease is None:
            return
        try:
            while wanted() and self._do_next_job(lease, wanted) and not lease.contended():
                pass
            station.rest()
        finally:
            lease.release()

    def _do_next_job(self, lease: Lease, wanted: Callable[[], bool]) -> bool:
        self._in_hand = None
        # Before a job is taken, so that a twin can have it while this phone cools.
        health = self.station.health(self._shift.stop, self._notice, wanted)
        if health is None or (job := self._shift.board.take(self.station)) is None:
            return False
        self._in_hand, fault = job, None
        with self._answering_for(job):
            fault = self._attempt(job, lease, health)
        if fault is None:
            self._setbacks.clear()
            return True
        if fault.code == "lacking":  # however many cases it turns away, it is fit for the others
            return True
        if fault.code in ("disk-full", "no-space"):
            self.station.device.make_room(sys.maxsize)  # how much the next try needs is not known
        if fault.passing or self._is_last_straw(fault):
            raise fault
        return True  # such as `text-file-busy`, which need not touch the next case

    def _attempt(self, job: Job, lease: Lease, health: Health) -> LabFault | None:
        station, shift = self.station, self._shift
        attempt = Attempt(
            job,
            station,
            health,
            shift.options,
            shift.stop,
            show=lambda text: self._show(f"{job.case.id}: {text}"),
            prepare=shift.supervisor.prepare,
        )
        if station.on_this_machine:
            with shift.host.alone() if job.case.spec.metrics else shift.host.shared():
                attempt.use_device(lease, nullcontext)
                self._conclude(attempt)
            return attempt.fault
        attempt.use_device(lease, self._checking)
        fault = attempt.fault  # before the checks, which are too late to stop the next case
        self._conclude_aside(attempt)
        return fault

    @contextmanager
    def _answering_for(self, job: Job) -> Iterator[None]:
        """The run would wait for ever for a job that was taken and never given back."""
        try:
            yield
        except Exception as error:
            self._shift.supervisor.abandoned(job, self.station, unforeseen(error))

    @contextmanager
    def _checking(self) -> Iterator[None]:
        with self._shift.host.shared(check=True), self._shift.check_slots:
            yield

    def _conclude(self, attempt: Attempt) -> None:
        self._shift.supervisor.attempted(attempt, attempt.conclude())

    def _conclude_aside(self, attempt: Attempt) -> None:
        """The device starts its next case meanwhile, but gets no further ahead than that."""

        def check() -> None:
            with self._answering_for(attempt.job), self._checking():
                self._conclude(attempt)

        if attempt.fault or not attempt.has_checks_left:
            self._conclude(attempt)
            return
        if self._checker:
            self._checker.join()
        self._checker = threading.Thread(target=check, name=f"{self.name} checks", daemon=True)
        self._checker.start()

    def _is_last_straw(self, fault: LabFault) -> bool:
        self._setbacks.add(self._in_hand or fault)
        return len(self._setbacks) >= _MOST_SETBACKS

    def _recover_from(self, fault: LabFault) -> None:
        """Raises when the station is to be set aside."""
        if not fault.passing or self._is_last_straw(fault):
            raise fault
        self._notice(f"{fault.message} Reconnecting.")
        self._reach(self.station.recover, "reconnecting")

    def _reach(self, connect: Callable[[threading.Event, Notice], Facts], activity: str) -> None:
        self._show(activity)
        self.reaching = True
        connect(self._shift.stop, self._notice)
        self.reaching = False
        self._shift.supervisor.reviewed(self.station)
