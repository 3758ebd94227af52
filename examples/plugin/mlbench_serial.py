"""A plug-in for mlbench that adds a device with no shell: a microcontroller on a serial line.

Its firmware answers each request line with any `OUT TEXT` lines, and then `OK [TEXT]` or
`ERR REASON`. simulated_board.py lists the requests.
"""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from mlbench import (
    Cancelled,
    Capabilities,
    CaseFault,
    Device,
    DeviceSpec,
    Entry,
    Exit,
    Facts,
    Health,
    LabFault,
    Push,
    Readings,
    Sink,
    Transfer,
    Workspace,
)

ANSWER_S = 5
CHUNK_BYTES = 1024
KILLED = 137


class SerialSpec(DeviceSpec):
    """The lab file's entry. Runs on one machine queue for the device by its `port`."""

    port: str
    baud: int = 115200
    model: str = "microcontroller"

    def create(self, name: str, folder: Path) -> Device:
        return Board(self)


class Board(Device):
    workdir = "ram:"

    def __init__(self, spec: SerialSpec) -> None:
        self._spec = spec
        self._cancel = threading.Event()

    def connect(self) -> Facts:
        """It comes before the lease, so it stays off a line that another run may be using."""
        if not os.path.exists(self._spec.port):
            raise LabFault("not-found", f"there is no port {self._spec.port}.", "Plug it in.")
        return Facts(kind="serial", model=self._spec.model, address=self._spec.port)

    def capabilities(self) -> Capabilities:
        return Capabilities(ping=lambda: self.ask("TEMP"), sensors=self._sensors)

    def _sensors(self) -> Readings:
        return Readings(Health(temperature_c=float(self.ask("TEMP"))))

    def workspace(self, label: str) -> Workspace:
        return Memory(self)

    def interrupt(self) -> None:
        self._cancel.set()

    def ask(self, request: str, output: Sink = lambda _: None, timeout: float = ANSWER_S) -> str:
        """Gives the text of the `OK` line."""
        for line in self._exchange(request, timeout):
            word, _, text = line.rstrip(b"\r\n").partition(b" ")
            if word == b"OUT":
                output(text + b"\n")
            elif word == b"OK":
                return text.decode(errors="replace")
            elif word == b"ERR":
                reason = text.decode(errors="replace")
                raise LabFault("device-error", f"the board says: {reason}.", "Restart it.")
        raise LabFault("frozen", "the board has stopped answering.", "Restart it.")

    def _exchange(self, request: str, timeout: float) -> Iterator[bytes]:
        import serial  # here, because `mlbench validate` loads this module

        spec, line, deadline = self._spec, b"", time.monotonic() + timeout
        try:
            with serial.Serial(
                spec.port, spec.baud, timeout=0.1, write_timeout=ANSWER_S, exclusive=True
            ) as port:
                port.write(f"{request}\n".encode())
                while time.monotonic() < deadline:
                    if self._cancel.is_set():
                        raise Cancelled
                    if (line := line + port.readline()).endswith(b"\n"):
                        yield line
                        line = b""
        except OSError as error:
            raise LabFault(
                "lost", f"cannot use {spec.port}: {error}.", "Check its cable."
            ) from None


class Memory(Workspace):
    """The board's files, which are in its memory and in no folders."""

    path = Board.workdir

    def __init__(self, board: Board) -> None:
        self._board = board
        self._pushed: list[Push] = []
        board.ask("CLEAR")

    def push(self, pushes: Sequence[Push]) -> Transfer:
        for push in pushes:
            if not push.source.is_file():
                raise CaseFault("push", f"{push.source} is no file.", "Push single files.")
            content = push.source.read_bytes()
            for start in range(0, len(content) or 1, CHUNK_BYTES):
                self._board.ask(
                    f"PUT {quote(push.to)} {content[start : start + CHUNK_BYTES].hex()}"
                )
        self._pushed += pushes
        return Transfer(sum(push.source.stat().st_size for push in pushes), cached_bytes=0)

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        """The firmware keeps the timeout, so silence past it is the board's fault."""
        started = time.monotonic()
        code = self._board.ask(f"RUN {timeout} {quote(script)}", stdout, timeout + ANSWER_S)
        late = code == "timeout"
        return Exit(KILLED if late else int(code), time.monotonic() - started, timed_out=late)

    def entries(self) -> list[Entry]:
        files = (word.rpartition(":") for word in self._board.ask("LIST").split())
        found = [Entry(unquote(name), "file", int(size)) for name, _, size in files]
        return [entry for entry in found if entry.path != ".." and "/" not in entry.path]

    def pull(self, entries: Sequence[Entry], destination: Path) -> None:
        for entry in entries:
            starts = range(0, entry.size, CHUNK_BYTES)
            chunks = [self._board.ask(f"GET {quote(entry.path)} {start}") for start in starts]
            (destination / entry.path).write_bytes(bytes.fromhex("".join(chunks)))

    def reset(self) -> None:
        pushes, self._pushed = self._pushed, []
        self._board.ask("CLEAR")
        self.push(pushes)

    def remove(self) -> None:
        with suppress(LabFault, Cancelled):  # the next case clears it too
            self._board.ask("CLEAR")

    def keep(self) -> str:
        return "python -m serial.tools.miniterm"
