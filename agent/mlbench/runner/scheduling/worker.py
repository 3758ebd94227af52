"""The thread that keeps one station busy."""

import sys
import threading
import time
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
from mlbench.runner.attempt.attempt import Attempt
from mlbench.runner.faults import unforeseen
from mlbench.runner.job import Job, RunOptions, Watcher
from mlbench.runner.scheduling.exclusive_host import ExclusiveHost
from mlbench.runner.scheduling.ready_queue import ReadyQueue
from mlbench.runner.scheduling.stage_turn import SetupListener, StageTurn
from mlbench.runner.verdict.evidence import AttemptEvidence, Exited

_MOST_FAULTS_IN_A_ROW = 3
_OWING_WAIT_S = 5.0  # for a lease that only a teardown needs. Whoever has it meanwhile pays.
STILL_OWED = "a teardown could not be finished, and is left to the device's next holder."


class Supervisor(SetupListener, Protocol):
    def began(self, attempt: Attempt) -> None: ...

    def attempted(self, attempt: Attempt, evidence: AttemptEvidence) -> None: ...

    def abandoned(self, job: Job, cause: Cause) -> None: ...

    def reviewed(self, station: Station, lost: Cause | None = None) -> None: ...

    def prepare(self, job: Job) -> None: ...


@dataclass(frozen=True)
class WorkerContext:
    """What all workers of a run share."""

    queue: ReadyQueue
    supervisor: Supervisor
    options: RunOptions
    watcher: Watcher
    stop: threading.Event
    host: ExclusiveHost
    check_slots: threading.Semaphore


class Worker(threading.Thread):
    def __init__(self, station: Station, context: WorkerContext) -> None:
        super().__init__(name=station.title, daemon=True)
        self.station = station
        self.connecting = False
        """It is trying to connect, which the end of the run need not wait for."""
        self._context = context
        self._notice = partial(context.watcher.notice, station.title)
        self._show = partial(context.watcher.activity, station.title)
        self.turn = StageTurn(
            station, context.queue, context.supervisor, context.stop, self._show, self._notice
        )
        self._current_job: Job | None = None
        self._faults_in_a_row: set[Job | LabFault] = set()
        """Faults in a row. Those of one job count once, since the job may be what is wrong."""
        self.checker: threading.Thread | None = None
        """Checks its last case, even while it reconnects."""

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
            if self.station.setup.owing:
                self._context.supervisor.warn(self.station, STILL_OWED)
            with suppress(Exception):
                self.station.close()
            if self.checker:  # so that a stopped run still waits, briefly, for what it finds
                self.checker.join()

    def _set_aside(self, cause: Cause) -> None:
        self._context.supervisor.reviewed(self.station, cause)

    def _work(self) -> None:
        station, context = self.station, self._context
        while self.turn.is_ours or context.queue.await_work(station):
            if station.facts is None:
                self._connect(station.connect, "connecting")
            try:
                self._work_under_lease()
            except LabFault as fault:
                self._recover_from(fault)
            self._show("")

    def _work_under_lease(self) -> None:
        station, context = self.station, self._context
        self._current_job = None
        wanted = partial(context.queue.has_work, station)
        deadline = time.monotonic() + _OWING_WAIT_S

        def needed() -> bool:
            return wanted() or (self.turn.is_ours and time.monotonic() < deadline)

        lease = station.lease(context.stop, self._notice, needed) if needed() else None
        if lease is None:
            self.turn.give_up()
            return
        try:
            with self.turn.under(lease):
                while True:
                    worked = wanted() and self._do_next_job(lease, wanted)
                    if not self.turn.await_next_case(lease) and (not worked or lease.contended()):
                        break
            station.rest()
        finally:
            lease.release()

    def _do_next_job(self, lease: Lease, wanted: Callable[[], bool]) -> bool:
        self._current_job = None
        # Before a job is taken, so that a twin can have it while this phone cools.
        health = self.station.health(self._context.stop, self._notice, wanted)
        if health is None or (job := self._context.queue.take(self.station)) is None:
            return False
        self._current_job, fault = job, None
        try:
            with self._reporting_errors_of(job):
                fault = self._attempt(job, lease, health)
        finally:
            self._context.queue.left_device(self.station)
        if fault is None:
            self._faults_in_a_row.clear()
            return True
        if fault.code in ("lacking", "setup"):  # it is still fit for the other cases
            return True
        if fault.code in ("disk-full", "no-space"):
            self.station.device.make_room(sys.maxsize)  # how much the next try needs is not known
        if fault.transient or self._has_too_many_faults(fault):
            raise fault
        return True  # such as `text-file-busy`, which need not touch the next case

    def _attempt(self, job: Job, lease: Lease, health: Health) -> LabFault | None:
        station, context = self.station, self._context
        attempt = Attempt(
            job,
            station,
            lease,
            health,
            context.options,
            context.stop,
            show=lambda text: self._show(f"{job.case.id}: {text}"),
        )
        context.supervisor.began(attempt)
        if station.on_this_machine:
            with context.host.alone() if job.case.spec.metrics else context.host.shared():
                attempt.use_device(self._prepare, nullcontext)
                exits = attempt.recorder.evidence().all(Exited)
                if station.kind == "container" and any(each.code is None for each in exits):
                    self.turn.doubt()  # the container has been replaced
                self._conclude(attempt)
            return attempt.recorder.fault
        with context.host.shared() if job.case.spec.run_on == "host" else nullcontext():
            attempt.use_device(self._prepare, self._checking)
        fault = attempt.recorder.fault  # the checks are too late to stop the next case
        self._conclude_in_background(attempt)
        return fault

    def _prepare(self, job: Job) -> None:
        self._context.supervisor.prepare(job)
        self.turn.set_up(job, self._context.options)

    @contextmanager
    def _reporting_errors_of(self, job: Job) -> Iterator[None]:
        """The run would wait for ever for a job that was taken and never given back."""
        try:
            yield
        except Exception as error:
            self._context.supervisor.abandoned(job, unforeseen(error))

    @contextmanager
    def _checking(self) -> Iterator[None]:
        with self._context.host.shared(check=True), self._context.check_slots:
            yield

    def _conclude(self, attempt: Attempt) -> None:
        self._context.supervisor.attempted(attempt, attempt.conclude())

    def _conclude_in_background(self, attempt: Attempt) -> None:
        """The device starts its next case meanwhile, but gets no further ahead than that."""

        def check() -> None:
            with self._reporting_errors_of(attempt.job), self._checking():
                self._conclude(attempt)

        if attempt.recorder.fault or not attempt.has_checks_left:
            self._conclude(attempt)
            return
        if self.checker:
            self.checker.join()
        self.checker = threading.Thread(target=check, name=f"{self.name} checks", daemon=True)
        self.checker.start()

    def _has_too_many_faults(self, fault: LabFault) -> bool:
        self._faults_in_a_row.add(self._current_job or fault)
        return len(self._faults_in_a_row) >= _MOST_FAULTS_IN_A_ROW

    def _recover_from(self, fault: LabFault) -> None:
        """Raises when the station is to be set aside."""
        if not fault.transient or self._has_too_many_faults(fault):
            raise fault
        self._notice(f"{fault.message} Reconnecting.")
        self._connect(self.station.recover, "reconnecting")

    def _connect(self, connect: Callable[[threading.Event, Notice], Facts], activity: str) -> None:
        self._show(activity)
        self.connecting = True
        connect(self._context.stop, self._notice)
        self.connecting = False
        self._context.supervisor.reviewed(self.station)
