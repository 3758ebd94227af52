"""A stream on which every wait has a deadline, and can be cancelled."""

import contextlib
import threading
import time
from collections.abc import Iterable

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled
from mlbench.devices.posix.deadline_call import POLL_S, DeadlineCall
from mlbench.devices.posix.link import Link, Stream

QUIET_S = 4.0
"""After this much silence, the daemon is asked for a sign of life."""
ANSWER_S = 15.0
"""A daemon that gives none for this long is frozen."""

_SMALL_SEND = 8 * limits.KIB  # fits any socket's buffer, so it cannot block
_FASTEST_GROWTH = 8
_BEYOND_BUFFERS = 16 * limits.MIB
_WIDEST_WINDOW = 128 * limits.MIB


def lost(link: Link) -> LabFault:
    return LabFault("lost", f"the connection to {link.address} was lost.", link.remedy)


def frozen(link: Link) -> LabFault:
    return LabFault("frozen", f"{link.address} has stopped answering.", link.remedy)


class _Pace:
    """Keeps about a second of data on its way. Buffers would take minutes of it on a slow link,
    and the lease's heartbeat would wait behind them."""

    def __init__(self, link: Link) -> None:
        self._link, self.room, self._began = link, link.window, time.monotonic()

    def count(self, sent: int) -> None:
        self.room -= sent
        if self.room <= 0:
            link = self._link
            if link.window < _BEYOND_BUFFERS:  # else they push back, and a wait idles the link
                link.ping()
            per_second = link.window / max(time.monotonic() - self._began, 1 / _FASTEST_GROWTH)
            link.window = min(max(int(per_second), _SMALL_SEND), _WIDEST_WINDOW)
            self.room, self._began = link.window, time.monotonic()


class TimedStream:
    def __init__(self, link: Link, stream: Stream, cancel: threading.Event) -> None:
        self.link = link
        self._stream = stream
        self._cancel = cancel
        self._heard = time.monotonic()
        self._ping: DeadlineCall[None] | None = None

    @classmethod
    def open(cls, link: Link, cancel: threading.Event) -> "TimedStream":
        opening = DeadlineCall(link.open, discard=lambda stream: stream.close())
        return cls(link, opening.result(ANSWER_S, cancel, frozen(link)), cancel)

    def send(self, data: bytes) -> None:
        """Raises `EOFError` once the stream has ended, as `receive` does."""
        if len(data) > _SMALL_SEND:
            self.send_all([data])
            return
        self._hear()
        rest = memoryview(data)
        while rest := rest[self._stream.send(rest, POLL_S) :]:
            self._watch()

    def send_all(self, blocks: Iterable[bytes]) -> None:
        """Sends from another thread, since a library's own timeout does not cover every wait."""
        stop, pace = threading.Event(), _Pace(self.link)

        def work() -> None:
            for block in blocks:
                rest = memoryview(block)
                while rest and not stop.is_set():
                    if sent := self._stream.send(rest[: pace.room], POLL_S):
                        self._heard, rest = time.monotonic(), rest[sent:]
                        pace.count(sent)
                if stop.is_set():
                    return

        self._hear()
        sending = DeadlineCall(work)
        try:
            while not sending.wait(POLL_S):
                if self._cancel.is_set():
                    raise Cancelled
                if time.monotonic() - self._heard > QUIET_S + ANSWER_S:
                    raise frozen(self.link)
        finally:
            stop.set()

    def receive(self, timeout: float = POLL_S) -> tuple[bytes, bytes]:
        stdout, stderr = self._stream.receive(min(timeout, POLL_S))
        if stdout or stderr:
            self._hear()
        self._watch()
        return stdout, stderr

    def _hear(self) -> None:
        self._heard, self._ping = time.monotonic(), None

    def _watch(self) -> None:
        """Tells a quiet command from a frozen daemon, without touching the command."""
        if self._cancel.is_set():
            raise Cancelled
        if self._ping is None:
            if time.monotonic() - self._heard > QUIET_S:
                self._ping = DeadlineCall(self.link.ping)
        elif self._ping.wait():
            self._hear()
        elif self._ping.seconds > ANSWER_S:
            raise frozen(self.link)

    def peek(self, timeout: float) -> bytes:
        """Some stdout, with no watch on the daemon."""
        return self._stream.receive(timeout)[0]

    def end_input(self) -> None:
        self._stream.end_input()

    def ignore_cancel(self) -> None:
        self._cancel = threading.Event()

    def close(self, patience: float = 0) -> None:
        """Waits this long for the device to act on the end of its input."""
        deadline = time.monotonic() + patience
        with contextlib.suppress(EOFError):
            if patience:
                self._stream.end_input()
            while time.monotonic() < deadline:
                self._stream.receive(POLL_S)
        self._stream.close()
