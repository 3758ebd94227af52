"""Requests and replies over one remote shell."""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.text import format_size
from mlbench.devices.posix.deadline_call import POLL_S
from mlbench.devices.posix.framing import MarkSplitter
from mlbench.devices.posix.link import Link
from mlbench.devices.posix.timed_stream import ANSWER_S, TimedStream, frozen, lost
from mlbench.devices.protocol import Reply, Sink


@dataclass
class Listener:
    """Takes what a request produces. Subclasses also follow its marks."""

    stdout: Sink
    stderr: Sink
    deadline: float

    def mark(self, words: list[str]) -> None:
        pass

    def patience(self) -> float:
        """Seconds until it wants to be asked again. Below zero, it has given up."""
        return self.deadline - time.monotonic()


class Shell:
    """A request that is not followed to its end closes the shell, whose state is then unknown."""

    def __init__(self, link: Link, cancel: threading.Event) -> None:
        self.link = link
        self.stream = TimedStream.open(link, cancel)
        self.closed = False
        self._behind = False
        self._prefix = "~" + secrets.token_hex(12)
        self._stdout = MarkSplitter(self._prefix)
        self._stderr = MarkSplitter(self._prefix)

    def marking(self, words: str) -> str:
        """A command that prints a mark. Its own text holds none, so it is safe to show."""
        return f'echo "{self._prefix[:8]}""{self._prefix[8:]} {words}"'

    @contextmanager
    def guarded(self) -> Iterator[None]:
        if self.closed:
            raise lost(self.link)
        try:
            yield
        except EOFError:
            self.close()
            raise lost(self.link) from None
        except LabFault:
            self.close()
            raise
        except BaseException:  # the device is well, so let it end what runs before we go on
            self.close(patience=1)
            raise

    def post(self, script: str) -> None:
        """Sends a script that prints nothing, and does not wait for it."""
        with self.guarded():
            self.stream.send(os.fsencode(script) + b"\n")
        self._behind = True

    def catch_up(self, timeout: float) -> None:
        """Waits until all that was posted has run."""
        if self._behind:
            self.ask(":", timeout)

    def has_marked(self) -> bool:
        """Whether a posted script has printed a mark by now."""
        with self.guarded():
            pieces = list(self._stdout.split(self.stream.peek(0)))
            if ["gone"] in pieces:
                raise EOFError
        return any(isinstance(piece, list) for piece in pieces)

    def hand_over(self, command: str) -> bytes:
        """Gives the rest of stdin to a command. Returns what that has printed so far.

        A shell reads ahead, so we wait until it has read the command. A login's words are dropped,
        on stderr too, where they can arrive later than the mark on stdout.
        """
        mark, stderr_ready = self.marking("ready"), self.link.merges_stderr
        self.post(f"{'' if stderr_ready else f'{mark} >&2; '}{mark}; {command}")
        deadline = time.monotonic() + ANSWER_S
        early = bytearray()
        ready = False
        with self.guarded():
            while not (ready and stderr_ready):
                if time.monotonic() > deadline:
                    raise frozen(self.link)
                stdout, stderr = self.stream.receive()
                stderr_ready |= ["ready"] in list(self._stderr.split(stderr))
                for piece in self._stdout.split(stdout):
                    if isinstance(piece, list):
                        ready = True
                    elif ready:
                        early += piece
        return bytes(early) + self._stdout.flush()

    def request(self, script: str, listener: Listener) -> int:
        """Runs a script in the shell itself, and gives its exit code."""
        done = self.marking("done $_status")
        if self.link.merges_stderr:
            captured = f'{{ {script}\n}} 2>&1 >&4 4>&- </dev/null; echo "/$?"'
            replay = f'{self.marking("stderr")}; _print "${{_errors%/*}}"'
            text = f"{{ _errors=$({captured}); }} 4>&1; _status=${{_errors##*/}}; {replay}"
        else:
            text = f"{{ {script}\n}} </dev/null; _status=$?; {done} >&2"
        self.post(f"{text}; {done}")
        self._behind = False
        with self.guarded():
            return self._follow(listener)

    def _follow(self, listener: Listener) -> int:
        code: int | None = None
        stderr_done = self.link.merges_stderr
        sink = listener.stdout
        while code is None or not stderr_done:
            if (patience := listener.patience()) < 0:
                raise frozen(self.link)
            stdout, stderr = self.stream.receive(min(patience, POLL_S))
            for piece in self._stdout.split(stdout):
                if isinstance(piece, bytes):
                    sink(piece)
                elif piece[0] == "gone":
                    raise EOFError
                elif piece[0] == "stderr":
                    sink = listener.stderr
                elif piece[0] == "done":
                    code = int(piece[1]) if len(piece) > 1 else 1
                else:
                    listener.mark(piece)
            for piece in self._stderr.split(stderr):
                if isinstance(piece, bytes):
                    listener.stderr(piece)
                else:
                    stderr_done = True
        return code

    def ask(self, script: str, timeout: float) -> Reply:
        stdout, stderr = bytearray(), bytearray()
        listener = Listener(bounded(stdout), bounded(stderr), time.monotonic() + timeout)
        return Reply(self.request(script, listener), bytes(stdout), bytes(stderr))

    def close(self, patience: float = 0) -> None:
        if not self.closed:
            self.closed = True
            self.stream.close(patience)


def bounded(buffer: bytearray) -> Sink:
    def add(data: bytes) -> None:
        buffer.extend(data)
        if len(buffer) > limits.DEVICE_REPLY_BYTES:
            size = format_size(limits.DEVICE_REPLY_BYTES)
            message = f"a listing from the device is larger than the limit of {size}."
            raise LabFault("device-error", message, "Write fewer files.", transient=False)

    return add
