"""Keeps jobs from the devices until their downloads are in the cache."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled
from mlbench.runner.downloads.cache import DownloadCache
from mlbench.runner.downloads.download import Download, downloads_of
from mlbench.runner.downloads.progress import DownloadProgress
from mlbench.runner.faults import unforeseen
from mlbench.runner.job import Job, Watcher
from mlbench.runner.verdict.evidence import NotDownloaded

_THREADS = 4
_MOST_OPEN_FILES = 64


@dataclass(eq=False)
class _Batch:
    """The jobs that want the same downloads."""

    downloads: tuple[Download, ...]
    jobs: dict[Job, None] = field(default_factory=dict)
    files: list[BinaryIO] = field(default_factory=list)
    started: bool = False
    ready: bool = False


class WaitingRoom:
    """It fetches ahead of the devices only as far as the cache has room. Any thread may call it."""

    def __init__(
        self,
        cache: DownloadCache,
        watcher: Watcher,
        stop: threading.Event,
        host_turn: Callable[[], AbstractContextManager[Any]],
        done: Callable[[Job, NotDownloaded | None], None],
    ) -> None:
        self._cache, self._watcher, self._stop = cache, watcher, stop
        self._host_turn, self._done = host_turn, done
        self._lock = threading.Lock()
        self._batches: dict[tuple[Download, ...], _Batch] = {}
        self._batch_of: dict[Job, _Batch] = {}
        self._failures: dict[Download, Cause] = {}
        self._free_rows = [f"download {number}" for number in range(_THREADS, 0, -1)]

    def admit(self, jobs: Iterable[Job], has_device: Callable[[Job], bool]) -> list[Job]:
        """Gives those that need not wait. `done` is called for each of the others, later."""
        through = []
        with self._lock:
            for job in jobs:
                if not ((downloads := tuple(downloads_of(job.case))) and has_device(job)):
                    through.append(job)
                    continue
                batch = self._batches.setdefault(downloads, _Batch(downloads))
                batch.jobs[job], self._batch_of[job] = None, batch
                through += [job] * batch.ready
            self._start_more()
        return through

    def release(self, job: Job) -> None:
        """The job no longer needs its files."""
        with self._lock:
            if batch := self._batch_of.pop(job, None):
                del batch.jobs[job]
                if not batch.jobs and (batch.ready or not batch.started):
                    self._close(batch)
                    self._start_more()

    def _close(self, batch: _Batch) -> None:
        del self._batches[batch.downloads]
        for file in batch.files:
            file.close()
        if batch.files:
            with suppress(OSError):  # the jobs that wait must not depend on housekeeping
                self._cache.shrink()

    def _start_more(self) -> None:
        for batch in self._batches.values():
            if not batch.started:
                if not self._free_rows or self._stop.is_set() or self._is_far_ahead():
                    return
                batch.started, row = True, self._free_rows.pop()
                threading.Thread(None, self._work, row, (batch, row), daemon=True).start()

    def _is_far_ahead(self) -> bool:
        """Never while nothing is ready, since the devices would wait for ever."""
        files = [file for batch in self._batches.values() if batch.ready for file in batch.files]
        sizes = {status.st_ino: status.st_size for status in (os.fstat(f.fileno()) for f in files)}
        return len(files) >= _MOST_OPEN_FILES or sum(sizes.values()) > self._cache.most_bytes / 2

    def _work(self, batch: _Batch, row: str) -> None:
        failed = next((each for each in batch.downloads if not self._got(each, batch, row)), None)
        with self._lock:
            jobs, batch.ready = list(batch.jobs), not failed
            if failed or not jobs:
                self._close(batch)
                for job in jobs:
                    del self._batch_of[job]
            self._free_rows.append(row)
            self._start_more()
        for job in () if self._stop.is_set() else jobs:
            self._done(job, self._failure_of(job, failed) if failed else None)

    def _failure_of(self, job: Job, failed: Download) -> NotDownloaded:
        place = job.case.source.place("push", downloads_of(job.case)[failed])
        return NotDownloaded(self._failures[failed], place)

    def _got(self, download: Download, batch: _Batch, row: str) -> bool:
        activity, notice = partial(self._watcher.activity, row), partial(self._watcher.notice, "")
        progress = DownloadProgress(download.name, activity, notice)
        try:
            batch.files.append(
                self._cache.obtain(
                    download.sha256,
                    lambda file: self._fill(download, file, progress),
                    progress.waiting,
                    self._stop,
                )
            )
        except Cancelled:
            return False
        except Exception as error:
            self._failures.setdefault(download, _cause_of(error))
            return False
        finally:
            progress.end()
        return True

    def _fill(self, download: Download, file: BinaryIO, progress: DownloadProgress) -> None:
        from mlbench.runner.downloads.transfer import Transfer  # httpx is slow to import

        if known := self._failures.get(download):
            raise LabFault(known.code, known.message, known.remedy)
        has_room = False

        def report(done: int, total: int | None) -> None:
            nonlocal has_room
            if not has_room:
                self._cache.shrink((total or done) - done)
                has_room = True
            progress.report(done, total)

        with self._host_turn():
            Transfer(download, file, report, self._stop).complete()


def _cause_of(error: Exception) -> Cause:
    if isinstance(error, LabFault):
        return error.cause
    cause = unforeseen(error)
    if cause.code.startswith("host-"):
        remedy = "Free some space, or set MLBENCH_CACHE_DIR to a folder that can take downloads."
        return cause.model_copy(update={"remedy": remedy})
    return cause
