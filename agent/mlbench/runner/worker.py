"""The thread that keeps one station busy."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled, MlbenchError
from mlbench.devices.station import Lease, Station
from mlbench.devices.waiting import Notice
from mlbench.results.device import Facts
from mlbench.results.run import CaseResult
from mlbench.runner.attempt import Attempt
from mlbench.runner.board import Board
from mlbench.runner.faults import unforeseen
from mlbench.runner.job import Job, RunOptions, Watcher
from mlbench.runner.quiet import HostGate

_MOST_FAULTS_IN_A_ROW = 3


class Supervisor(Protocol):
    def attempted(self, attempt: Attempt, result: CaseResult) -> None: ...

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
        self._faults_in_a_row = 0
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
        wanted = partial(shift.board.has_work, station)
        lease = station.lease(shift.stop, self._notice, wanted) if wanted() else None
        if lease is None:
            return
        try:
            while wanted() and self._do_next_job(lease) and not lease.contended():
                pass
        finally:
            lease.release()

    def _do_next_job(self, lease: Lease) -> bool:
        station, shift = self.station, self._shift
        # Before a job is taken, so that a twin can have it while this phone cools.
        health = station.health(shift.stop, self._notice)
        job = shift.board.take(station)
        if job is None:
            return False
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
        else:
            attempt.use_device(lease, self._checking)
            self._conclude_aside(attempt)
        if not attempt.fault:
            self._faults_in_a_row = 0
        elif attempt.fault.passing or self._faults_in_a_row + 1 >= _MOST_FAULTS_IN_A_ROW:
            raise attempt.fault
        else:  # such as a disk too small for this case, which may do for the next
            self._faults_in_a_row += 1
        return True

    @contextmanager
    def _checking(self) -> Iterator[None]:
        with self._shift.check_slots, self._shift.host.shared():
            yield

    def _conclude(self, attempt: Attempt) -> None:
        self._shift.supervisor.attempted(attempt, attempt.conclude())

    def _conclude_aside(self, attempt: Attempt) -> None:
        """The device starts its next case meanwhile, but gets no further ahead than that."""

        def check() -> None:
            with self._checking():
                self._conclude(attempt)

        if attempt.fault or not attempt.has_checks_left:
            self._conclude(attempt)
            return
        if self._checker:
            self._checker.join()
        self._checker = threading.Thread(target=check, name=f"{self.name} checks", daemon=True)
        self._checker.start()

    def _recover_from(self, fault: LabFault) -> None:
        """Raises when the station is to be set aside."""
        self._faults_in_a_row += 1
        if not fault.passing or self._faults_in_a_row >= _MOST_FAULTS_IN_A_ROW:
            raise fault
        self._notice(f"{fault.message} Reconnecting.")
        self._reach(self.station.recover, "reconnecting")

    def _reach(self, connect: Callable[[threading.Event, Notice], Facts], activity: str) -> None:
        self._show(activity)
        self.reaching = True
        connect(self._shift.stop, self._notice)
        self.reaching = False
        self._shift.supervisor.reviewed(self.station)
