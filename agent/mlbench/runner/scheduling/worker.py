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
from mlbench.runner.attempt.attempt import Attempt
from mlbench.runner.faults import unforeseen
from mlbench.runner.job import Job, RunOptions, Watcher
from mlbench.runner.scheduling.exclusive_host import ExclusiveHost
from mlbench.runner.scheduling.ready_queue import ReadyQueue
from mlbench.runner.verdict.evidence import AttemptEvidence

_MOST_FAULTS_IN_A_ROW = 3


class Supervisor(Protocol):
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
        self._current_job: Job | None = None
        self._faults_in_a_row: set[Job | LabFault] = set()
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
            if self._checker:  # so that a stopped run still waits, briefly, for what it finds
                self._checker.join()

    def _set_aside(self, cause: Cause) -> None:
        self._context.supervisor.reviewed(self.station, cause)

    def _work(self) -> None:
        station, context = self.station, self._context
        while context.queue.await_work(station):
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
        lease = station.lease(context.stop, self._notice, wanted) if wanted() else None
        if lease is None:
            return
        try:
            while wanted() and self._do_next_job(lease, wanted) and not lease.contended():
                pass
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
        with self._reporting_errors_of(job):
            fault = self._attempt(job, lease, health)
        if fault is None:
            self._faults_in_a_row.clear()
            return True
        if fault.code == "lacking":  # however many cases it turns away, it is fit for the others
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
                attempt.use_device(context.supervisor.prepare, nullcontext)
                self._conclude(attempt)
            return attempt.recorder.fault
        attempt.use_device(context.supervisor.prepare, self._checking)
        fault = attempt.recorder.fault  # the checks are too late to stop the next case
        self._conclude_in_background(attempt)
        return fault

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
        if self._checker:
            self._checker.join()
        self._checker = threading.Thread(target=check, name=f"{self.name} checks", daemon=True)
        self._checker.start()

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
