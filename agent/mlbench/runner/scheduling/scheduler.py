"""Runs jobs on stations until each has a result, or the run is stopped."""

import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue

from mlbench.base.cause import Cause
from mlbench.base.errors import InputError
from mlbench.base.files import link_or_copy
from mlbench.devices.protocol import Push
from mlbench.lab.inventory import Lab
from mlbench.lab.station import Station
from mlbench.plan.case import Case
from mlbench.plan.inputs import pushes_of
from mlbench.results.folder import CASES, FILES
from mlbench.results.run import CaseResult
from mlbench.runner.attempt.attempt import Attempt
from mlbench.runner.job import Job, RunOptions, Watcher, outcome, red_fields
from mlbench.runner.retries import after_attempt, note_attempt
from mlbench.runner.scheduling.dependencies import Dependencies
from mlbench.runner.scheduling.exclusive_host import ExclusiveHost
from mlbench.runner.scheduling.ready_queue import ReadyQueue, Unplaceable
from mlbench.runner.scheduling.worker import Worker, WorkerContext

_CANCEL_WAIT_S = 3.0  # of the 5 s in which a cancelled run must have written its reports
_CLEAN_UP_WAIT_S = 10.0
_ABSENT = ("not-found", "no-adb", "unreachable", "refused", "offline")
CANCELLED = Cause(
    code="cancelled",
    blame="lab",
    message="the run was cancelled before this case finished.",
    remedy="Run it again.",
)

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
        self._results: dict[Job, CaseResult] = {}
        self._known_pushes: dict[Job, list[Push]] = {}
        self._dependencies = Dependencies(jobs)
        self._queue = ReadyQueue(lab.stations, jobs, self._pushes)
        slots = threading.Semaphore(options.jobs)
        context = WorkerContext(
            self._queue, self, options, watcher, self._stop, ExclusiveHost(), slots
        )
        self._workers = [Worker(s, context) for s in lab.stations if self._queue.is_wanted(s)]

    def run(
        self, left_out: Mapping[Case, str], finished: Callable[[CaseResult], None]
    ) -> list[CaseResult]:
        """`left_out` gives reasons to skip. `finished` is called in this thread, for every job."""
        with self._lock:
            reasons = ((job, job.case.spec.skip or left_out.get(job.planned)) for job in self._jobs)
            self._settle((job, outcome(job.case, "skipped", why)) for job, why in reasons if why)
            self._offer(self._dependencies.ready_at_start())
        for worker in self._workers:
            worker.start()
        left = len(self._jobs)
        try:
            while left and (result := self._inbox.get()):
                finished(result)
                left -= 1
        finally:
            self.cancelled = bool(left) and not self._stopped_by
            self._stop_workers(_CANCEL_WAIT_S if left else _CLEAN_UP_WAIT_S)
        with self._lock:
            for job in self._jobs:
                if job not in self._results:
                    self._record(job, self._unfinished(job))
        while not self._inbox.empty():
            if result := self._inbox.get():
                finished(result)
        return [self._results[job] for job in self._jobs]

    def attempted(self, attempt: Attempt, result: CaseResult) -> None:
        job = attempt.job
        with self._lock:
            if job in self._results:
                return
            if attempt.cancelled or (attempt.fault and self._stop.is_set()):
                note_attempt(job, result.model_copy(update=red_fields(CANCELLED)))
            elif final := after_attempt(job, result, attempt.fault, attempt.station):
                self._settle([(job, final)])
            else:
                self._watcher.notice(
                    attempt.station.title, f"{job.case.id} will be tried again: {result.message}"
                )
                self._offer([job])

    def abandoned(self, job: Job, station: Station, cause: Cause) -> None:
        with self._lock:
            self._settle([(job, outcome(job.case, **red_fields(cause), device=station.name))])

    def reviewed(self, station: Station, lost: Cause | None = None) -> None:
        with self._lock:
            if self._stop.is_set():
                return
            if lost:
                self.warnings.append(f"{station.title} was set aside: {lost.message}")
                self._watcher.notice(station.title, f"set aside: {lost.message}")
            self._settle(map(self._verdict_on, self._queue.review(station, lost)))

    def prepare(self, job: Job) -> None:
        """Makes the `needs.X.dirs` folders that the job uses."""
        for folder, group in job.case.gathered.items():
            with self._gathering:
                wanted = set() if folder.exists() else set(group.cases)
                for name in (each.case.folder for each in self._jobs if each.planned in wanted):
                    files = self._options.out / CASES / name / FILES
                    shutil.copytree(files, folder / name, copy_function=link_or_copy)

    def _pushes(self, job: Job) -> list[Push]:
        if job not in self._known_pushes:
            self._known_pushes[job] = []
            with suppress(InputError, OSError):  # the attempt reports it
                self._known_pushes[job] = pushes_of(job.case.spec, self._options.root)
        return self._known_pushes[job]

    def _offer(self, jobs: Iterable[Job]) -> None:
        self._settle(map(self._verdict_on, self._queue.add(jobs)))

    def _settle(self, outcomes: Iterable[tuple[Job, CaseResult]]) -> None:
        pending = deque(outcomes)
        while pending:
            job, result = pending.popleft()
            if job in self._results:
                continue
            self._record(job, result)
            if result.red and self._options.fail_fast and not self._stop.is_set():
                self._stopped_by = result.id
                self._stop.set()
                self._queue.close()
                self._inbox.put(None)
            ready, skipped = self._dependencies.settle(job, result)
            pending += skipped
            pending += map(self._verdict_on, self._queue.add(ready))

    def _record(self, job: Job, result: CaseResult) -> None:
        again = self._options.again(job.planned) if result.red or result.flaky else ""
        self._results[job] = result.model_copy(update={"attempts": job.attempts, "again": again})
        self._known_pushes.pop(job, None)
        job.last = None
        self._inbox.put(self._results[job])

    def _verdict_on(self, unplaceable: Unplaceable) -> tuple[Job, CaseResult]:
        job, lost = unplaceable.job, unplaceable.lost
        if job.last:
            return job, job.last
        selector = job.case.spec.device
        faulty = {s: cause for s, cause in lost.items() if s.facts or cause.code not in _ABSENT}
        if selector.optional and not faulty:
            return job, outcome(job.case, "skipped", f"no device matches {selector} (optional).")
        place = job.case.source.place("device")
        if not lost:
            return job, outcome(job.case, **red_fields(self._lab.missing(selector)), place=place)
        (station, cause), *others = (faulty or lost).items()
        also = [f"{other.title}: {why.message}" for other, why in others]
        cause = cause.model_copy(update={"details": [*cause.details, *also]})
        return job, outcome(job.case, **red_fields(cause), device=station.name, place=place)

    def _unfinished(self, job: Job) -> CaseResult:
        result = job.last or outcome(job.case, **red_fields(CANCELLED))
        if result.status == "failed":
            return result
        if not self._stopped_by:
            return result.model_copy(update=red_fields(CANCELLED))
        reason = f"--fail-fast stopped the run after {self._stopped_by}."
        skip = {"status": "skipped", "message": reason, "cause": None, "blocked": True}
        return result.model_copy(update=skip)

    def _stop_workers(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._stop.set()
        self._queue.close()
        interrupted = len(self._results) < len(self._jobs)
        for worker in self._workers:
            if interrupted or worker.connecting:
                threading.Thread(target=worker.station.device.interrupt, daemon=True).start()
        for worker in self._workers:
            if not worker.connecting:
                worker.join(max(deadline - time.monotonic(), 0))
