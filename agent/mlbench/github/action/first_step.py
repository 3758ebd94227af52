"""Lets a later step of the action finish for the step that ran mlbench.

That step may be killed. In a job's container it may also live on: the runner cancels it by
signalling `docker exec`, which passes no signal in.
"""

import fcntl
import json
import os
import signal
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.results.run import RunResult
from mlbench.results.store import JOURNAL, RESULTS, read_results

_STOP_SECONDS = 10  # as long as the runner gives a step


@dataclass(frozen=True)
class FirstStep:
    label: str
    pid: int
    lock: str
    """A file that stays locked while that process lives, so that no other is signalled."""
    stamps: list[int]
    """Of the results that the output folder held before."""

    @classmethod
    def begin(cls, label: str, out: Path) -> "FirstStep":
        file, lock = tempfile.mkstemp(prefix="mlbench-step-", dir=os.environ.get("RUNNER_TEMP"))
        with suppress(OSError):  # a network file system without locks
            fcntl.lockf(file, fcntl.LOCK_EX)
        return cls(label, os.getpid(), lock, _stamps(out))

    @classmethod
    def from_json(cls, text: str) -> "FirstStep":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def stop(self) -> bool:
        """Whether it still ran, and came to its end by itself when asked to."""
        if not self._is_alive():
            return False
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGINT)
            deadline = time.monotonic() + _STOP_SECONDS
            while self._is_alive():
                if time.monotonic() > deadline:
                    os.kill(self.pid, signal.SIGKILL)
                    return False
                time.sleep(0.05)
        return True

    def results(self, out: Path) -> RunResult | None:
        """What it had finished. Those of an earlier run, which may be green, do not count."""
        changed = (now not in (0, old) for now, old in zip(_stamps(out), self.stamps, strict=True))
        with suppress(InputError):
            return read_results(out) if any(changed) else None
        return None

    def _is_alive(self) -> bool:
        try:
            with open(self.lock, "rb") as file:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


def _stamps(out: Path) -> list[int]:
    paths = (out / RESULTS, out / JOURNAL)
    return [path.stat().st_mtime_ns if os.path.isfile(path) else 0 for path in paths]
