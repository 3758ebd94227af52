"""Runs one script on the host, and leaves no process of it."""

import contextlib
import errno
import os
import selectors
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from mlbench.base.cause import CaseFault, LabFault
from mlbench.base.errors import Cancelled
from mlbench.devices.commands import MARKER
from mlbench.devices.host.processes import end_marked
from mlbench.devices.protocol import Exit, Sink
from mlbench.devices.stalls import Stalls

_POLL_S = 0.1
_BRIEF_S = 1
_DRAIN_S = 2
_BLOCK = 1 << 18


@cache
def strict_shell() -> list[str]:
    bash = shutil.which("bash")
    return [bash, "--noprofile", "--norc", "-e", "-o", "pipefail"] if bash else ["/bin/sh", "-e"]


class Command:
    """A started process. A thread notes when it exits, since its children may hold its pipes."""

    def __init__(self, words: list[str], folder: Path, env: Mapping[str, str], marker: str) -> None:
        self._marker = marker
        # An outer mlbench must still find what an inner one starts.
        markers = f"{os.environ.get(MARKER, '')} {marker}".lstrip()
        # Before the start: this thread may not run again until the command is well under way.
        self._started = self._ended = time.monotonic()
        self._exited, self._exiting = os.pipe()  # first: it fails when descriptors run out
        try:
            self._process = subprocess.Popen(
                words,
                cwd=folder,
                env={**env, "PWD": str(folder), MARKER: markers},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            os.close(self._exited)
            os.close(self._exiting)
            if error.errno == errno.E2BIG:
                message = "the environment is larger than the system allows."
                raise CaseFault("command", message, "Push large values as files.") from None
            message = f"the runner could not start a shell: {error}."
            raise LabFault("device-error", message, "Check its memory and its limits.") from None
        self._waiter = threading.Thread(target=self._wait, daemon=True)
        self._waiter.start()

    def _wait(self) -> None:
        self._process.wait()
        self._ended = time.monotonic()
        os.close(self._exiting)

    def finish(self, timeout: float, stdout: Sink, stderr: Sink, cancel: threading.Event) -> Exit:
        assert self._process.stdout
        assert self._process.stderr
        stalls = Stalls(timeout)
        with selectors.PollSelector() as pipes, self._process.stdout, self._process.stderr:
            pipes.register(self._process.stdout, selectors.EVENT_READ, stdout)
            pipes.register(self._process.stderr, selectors.EVENT_READ, stderr)
            pipes.register(self._exited, selectors.EVENT_READ)
            try:
                timed_out = not self._follow(pipes, stalls, cancel)
            finally:
                self._end()
                pipes.unregister(self._exited)
                os.close(self._exited)
            # Whatever was written is in the pipes by now, so there is nothing to wait for.
            drained = time.monotonic() + _DRAIN_S
            while pipes.get_map() and time.monotonic() < drained and (ready := pipes.select(0)):
                _forward(pipes, ready)
        code = self._process.returncode
        code = 128 - code if code < 0 else code
        return stalls.vouch_for(Exit(code, self._ended - self._started, timed_out))

    def _follow(
        self, pipes: selectors.BaseSelector, stalls: Stalls, cancel: threading.Event
    ) -> bool:
        """Whether the process exited in time."""
        while not cancel.is_set():
            stalls.note_life()
            if self._process.returncode is not None:
                return True
            if (left := self._started + stalls.allowed_s - time.monotonic()) <= 0:
                return False
            _forward(pipes, pipes.select(min(left, _POLL_S)))
        raise Cancelled

    def _end(self) -> None:
        brief = time.monotonic() - self._started < _BRIEF_S
        end_marked(self._marker, self._process.pid, brief=brief)
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._waiter.join()


def _forward(pipes: selectors.BaseSelector, ready: list[tuple[selectors.SelectorKey, int]]) -> None:
    for key, _ in ready:
        if key.data is None:
            continue
        if data := os.read(key.fd, _BLOCK):
            key.data(data)
        else:
            pipes.unregister(key.fileobj)
