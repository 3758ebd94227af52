"""Runs jobs on stations until each has a result, or the run is stopped."""

import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from mlbench.base.cause import Cause
from mlbench.base.errors import InputError
from mlbench.base.files import link_or_copy, remove_tree
from mlbench.devices.protocol import Push
from mlbench.lab.inventory import Lab
from mlbench.lab.station import Station
from mlbench.plan.case import Case
from mlbench.results.folder import CASES, FILES
from mlbench.results.run import CaseResult, Quarantine
from mlbench.runner.attempt.attempt import Attempt
from mlbench.runner.job import Job, RunOptions, Watcher
from mlbench.runner.scheduling.dependencies import Dependencies
from mlbench.runner.scheduling.exclusive_host import ExclusiveHost
from mlbench.runner.scheduling.outcomes import Outcomes
from mlbench.runner.scheduling.ready_queue import ReadyQueue, Unplaceable
from mlbench.runner.scheduling.shutdown import Shutdown
from mlbench.runner.scheduling.waiting_room import WaitingRoom
from mlbench.runner.scheduling.worker import STILL_OWED, Worker, WorkerContext
from mlbench.runner.verdict.evidence import (
    Aborted,
    AttemptEvidence,
    Ending,
    Evidence,
    FailedFast,
    Interrupted,
    LeftOut,
    NoDevice,
    NotDownloaded,
    Problem,
)
from mlbench.runner.verdict.record import result_of
from mlbench.runner.verdict.rules import CANCELLED

_TICK_S = 1.0
_ABSENT = ("not-found", "no-adb", "unreachable", "refused", "offline")

Inbox = SimpleQueue[CaseResult | None]
"""Finished cases, and None to stop the run. A signal handler can put into it safely."""


class Scheduler:
    def __init__(
        self, jobs: Sequence[Job], lab: Lab, options: RunOptions, watcher: Watcher, inbox: Inbox
    ) -> None:
        self.warnings: list[str] = []
        self.cancelled = False
        self._jobs, self._lab, self._options, self._watcher = jobs, lab, options, watcher
        self._inbox = inbox
        self._lock = threading.RLock()
        self._gathering = threading.Lock()
        self._stop = threading.Event()
        self._stopped_by = ""
        self._next_tick = 0.0
        self._breakdown: Exception | None = None
        self._results: dict[Job, CaseResult] = {}
        self._under_way: dict[Job, Attempt] = {}
        self._known_pushes: dict[Job, list[Push]] = {}
        self._dependencies = Dependencies(jobs, options.out)
        self._queue = ReadyQueue(lab.stations, jobs, self._pushes, options.root)
        self._outcomes = Outcomes(lab.stations, self._queue, self, watcher, self._may_inquire)
        slots, host = threading.Semaphore(options.jobs), ExclusiveHost()
        self._downloading = WaitingRoom(
            options.downloads, watcher, self._stop, host.shared, self._downloaded
        )
        context = WorkerContext(self._queue, self, options, watcher, self._stop, host, slots)
        self._workers = [Worker(s, context) for s in lab.stations if self._queue.is_wanted(s)]

    @property
    def quarantined(self) -> list[Quarantine]:
        return self._outcomes.quarantined

    def run(
        self, left_out: Mapping[Case, str], finished: Callable[[CaseResult], None]
    ) -> list[CaseResult]:
        """`left_out` gives reasons to skip. `finished` is called in this thread, for every job."""
        with self._lock:
            reasons = ((job, job.case.spec.skip or left_out.get(job.planned)) for job in self._jobs)
            self._settle((job, LeftOut(why)) for job, why in reasons if why)
            self.offer(self._dependencies.ready_at_start())
        for worker in self._workers:
            worker.start()
        left = len(self._jobs)
        try:
            while (left or self._stopped_by) and (result := self._next_result()):
                finished(result)
                left -= 1
        finally:
            self.cancelled = bool(left) and not self._stopped_by
            self._shut_down(finished)
        if self._breakdown:
            raise self._breakdown
        with self._lock:
            stopped = FailedFast(self._stopped_by) if self._stopped_by else Aborted(CANCELLED)
            for worker in filter(lambda each: each.station.setup.owing, self._workers):
                self.warn(worker.station, STILL_OWED)
            for job in self._outcomes.waiting():
                self._record(job, None)
            for job in self._jobs:
                if job not in self._results:
                    self._cut_short(job, Interrupted())
                    self._record(job, stopped)
        while not self._inbox.empty():
            if result := self._inbox.get():
                finished(result)
        return [self._results[job] for job in self._jobs]

    def _next_result(self) -> CaseResult | None:
        while True:
            if time.monotonic() >= self._next_tick:
                self._next_tick = time.monotonic() + _TICK_S
                with self._lock:
                    for opinion in self._queue.stop_waiting_for_twins():
                        self._take_opinion(opinion, None)
            with suppress(Empty):
                return self._inbox.get(timeout=_TICK_S)

    def began(self, attempt: Attempt) -> None:
        with self._lock:
            self._under_way[attempt.job] = attempt

    def attempted(self, attempt: Attempt, evidence: AttemptEvidence) -> None:
        job = attempt.job
        if self._outcomes.is_opinion(job):  # only its log is of use
            with suppress(OSError):
                remove_tree(self._options.out / CASES / job.case.folder / FILES)
        with self._lock:
            self._under_way.pop(job, None)
            if job in self._results:
                return
            if self._outcomes.is_opinion(job):
                self._take_opinion(job, evidence)
                return
            job.add(evidence)
            if evidence.all(Interrupted) and self._stop.is_set():
                return  # `run` records it, with the reason for the stop
            self._outcomes.attempted(job)

    def finish(self, job: Job) -> None:
        self._settle([(job, None)])

    def withdraw(self, device: str, cause: Cause) -> None:
        for station in (each for each in self._lab.stations if each.name == device):
            self._settle(map(self._no_device, self._queue.review(station, cause)))

    def warn(self, station: Station, text: str) -> None:
        with self._lock:
            if (line := f"{station.name}: {text}") not in self.warnings:
                self.warnings.append(line)
                self._watcher.notice(station.title, text)

    def setup_failed(self, station: Station, cause: Cause) -> None:
        with self._lock:
            self.warn(station, cause.message)
            self._settle(map(self._no_device, self._queue.bar_setup(station, cause)))

    def _take_opinion(self, job: Job, opinion: AttemptEvidence | None) -> None:
        if not self._stop.is_set():
            self._outcomes.opinion_given(job, opinion)

    def _may_inquire(self) -> bool:
        """A second opinion would write golden files, or be judged by stale ones."""
        return not (self._stop.is_set() or self._options.update_expected)

    @contextmanager
    def _last_resort(self) -> Iterator[None]:
        """If not even an error can be recorded, the run ends: it would wait for it for ever."""
        try:
            with self._lock:
                yield
        except Exception as error:
            self._breakdown = self._breakdown or error
            self._inbox.put(None)

    def abandoned(self, job: Job, cause: Cause) -> None:
        with self._last_resort():
            self._cut_short(job, Problem(cause))
            self._settle([(job, Aborted(cause))])

    def reviewed(self, station: Station, lost: Cause | None = None) -> None:
        with self._last_resort():
            if self._stop.is_set():
                return
            if lost:
                self.warnings.append(f"{station.title} was set aside: {lost.message}")
                self._watcher.notice(station.title, f"set aside: {lost.message}")
            self._settle(map(self._no_device, self._queue.review(station, lost)))

    def prepare(self, job: Job) -> None:
        """Makes the `needs.X.dirs` folders that the job uses."""
        for folder, group in job.case.gathered.items():
            with self._gathering:
                wanted = set() if folder.exists() else set(group.cases)
                folder.mkdir(parents=True, exist_ok=True)
                needed = (each for each in self._jobs if each.planned in wanted)
                for name in (j.case.folder for j in needed if not self._results[j].broken_base):
                    files = self._options.out / CASES / name / FILES
                    shutil.copytree(files, folder / name, copy_function=link_or_copy)

    def _pushes(self, job: Job) -> list[Push]:
        if job not in self._known_pushes:
            self._known_pushes[job] = []
            with suppress(InputError, OSError):  # the attempt reports it
                self._known_pushes[job] = self._options.pushes_of(job.case.spec)
        return self._known_pushes[job]

    def offer(self, jobs: Iterable[Job]) -> None:
        self._settle(self._enqueue(jobs))

    def _enqueue(self, jobs: Iterable[Job]) -> Iterable[tuple[Job, NoDevice]]:
        ready = self._downloading.admit(jobs, self._queue.has_station)
        return map(self._no_device, self._queue.add(ready))

    def _downloaded(self, job: Job, failure: NotDownloaded | None) -> None:
        with self._last_resort():
            if not self._stop.is_set():
                self._settle([(job, failure)] if failure else self._enqueue([job]))

    def _settle(self, endings: Iterable[tuple[Job, Ending | None]]) -> None:
        pending = deque(endings)
        while pending:
            job, ending = pending.popleft()
            if job in self._results:
                continue
            if self._outcomes.is_opinion(job):
                self._take_opinion(job, None)
                continue
            result = self._record(job, ending)
            if result.red and self._options.fail_fast and not self._stop.is_set():
                self._stopped_by = result.id
                self._stop_taking_jobs()
                self._inbox.put(None)
            ready, skipped = self._dependencies.settle(job, result)
            pending += skipped
            pending += self._enqueue(ready)

    def _cut_short(self, job: Job, why: Interrupted | Problem) -> None:
        """What an attempt has found counts, even if it never comes to its end."""
        if attempt := self._under_way.pop(job, None):
            attempt.recorder.note(why)
            job.add(attempt.recorder.evidence())

    def _record(self, job: Job, ending: Ending | None) -> CaseResult:
        result = result_of(replace(job.evidence, ending=ending))
        if result.red or result.flaky:
            result = result.model_copy(update={"again": self._options.again(job.planned)})
        self._results[job] = result
        self._queue.finished(job)
        self._outcomes.forget(job)
        self._downloading.release(job)
        self._known_pushes.pop(job, None)
        job.evidence = Evidence(job.case)  # frees it: the result is all that is read from here on
        self._inbox.put(result)
        return result

    def _no_device(self, unplaceable: Unplaceable) -> tuple[Job, NoDevice]:
        job, lost = unplaceable.job, unplaceable.lost
        if not lost:
            return job, NoDevice(self._lab.missing(job.case.spec.device), absent=True)
        faulty = {s: cause for s, cause in lost.items() if s.facts or cause.code not in _ABSENT}
        (station, cause), *others = (faulty or lost).items()
        also = [f"{other.title}: {why.message}" for other, why in others if why != cause]
        cause = cause.model_copy(update={"details": [*cause.details, *also]})
        return job, NoDevice(cause, station.name, absent=not faulty)

    def _shut_down(self, finished: Callable[[CaseResult], None]) -> None:
        def is_cancelled() -> bool:
            with suppress(Empty):
                if (result := self._inbox.get(timeout=0.01)) is None:
                    return True
                finished(result)
            return False

        shutdown = Shutdown(self._workers, self._stop_taking_jobs, is_cancelled)
        if self.cancelled:
            shutdown.after_cancel()
        elif self._stopped_by:
            shutdown.after_fail_fast()
        else:
            shutdown.after_last_case()

    def _stop_taking_jobs(self) -> None:
        self._stop.set()
        self._queue.close()
