"""Streams a case's output to disk, with tokens masked."""

import shutil
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.base.secrets import MASK, token_values
from mlbench.base.text import format_size
from mlbench.results.folder import LOG
from mlbench.runner.faults import host_fault

STREAM_FILES = ("stdout.txt", "stderr.txt")
_LONGEST_HELD = 64 * limits.KIB


@dataclass(frozen=True)
class RunOutput:
    log: Output
    stdout: Output
    stderr: Output


@dataclass(eq=False)
class _Stream:
    path: Path
    file: BinaryIO | None = None
    """Opened once the log holds more than this stream; until then the log is its file."""
    size: int = 0
    held: bytes = b""


class CaseLog:
    """`log.txt` gets both streams in whole lines, so that neither cuts into a line of the other."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / LOG
        self._file = self._path.open("wb", buffering=0)
        self._streams = [_Stream(folder / name) for name in STREAM_FILES]
        self._tokens = [token.encode(errors="surrogateescape") for token in token_values()]
        self._lock = threading.Lock()
        self._size = 0
        self._open_line: _Stream | None = None  # the stream that left the log in mid-line
        self._mixed = False
        self._starts = (0, 0, 0)

    def stdout(self, data: bytes) -> None:
        self._receive(self._streams[0], data)

    def stderr(self, data: bytes) -> None:
        self._receive(self._streams[1], data)

    def begin_run(self, heading: str) -> None:
        if heading:
            self._write(None, f"--- {heading} ---\n".encode())
        self._starts = (self._size, self._streams[0].size, self._streams[1].size)

    def end_run(self) -> RunOutput:
        with self._lock:
            for stream in self._streams:
                held, stream.held = stream.held, b""
                self._write(stream, held)
        log_start, *starts = self._starts
        stdout, stderr = (
            Output(stream.path if stream.file else self._path, start, stream.size)
            for stream, start in zip(self._streams, starts, strict=True)
        )
        return RunOutput(Output(self._path, log_start, self._size), stdout, stderr)

    def close(self) -> None:
        for file in (self._file, *(stream.file for stream in self._streams)):
            if file:
                file.close()

    def _receive(self, stream: _Stream, data: bytes) -> None:
        with self._lock:
            data = stream.held + data
            for token in self._tokens:
                data = data.replace(token, MASK.encode())
            cut = data.rfind(b"\n") + 1
            if len(data) - cut > _LONGEST_HELD:  # but keep what may be the start of a token
                cut = len(data) - max(map(len, self._tokens), default=0)
            stream.held = data[cut:]
            self._write(stream, data[:cut])
        if self._size > limits.LOG_BYTES:
            raise CaseFault(
                "log-limit",
                f"the command printed more than the limit of {format_size(limits.LOG_BYTES)}.",
                "Print less, or write to a file and `pull` it.",
            )

    def _write(self, stream: _Stream | None, data: bytes) -> None:
        if not data:
            return
        try:
            self._mixed = self._mixed or stream is None or self._size > stream.size
            for each in self._streams if self._mixed else ():
                if each.file is None and (each.size or each is stream):
                    self._split_off(each)
            if self._open_line not in (None, stream):
                self._size += _write_all(self._file, b"\n")
            self._size += _write_all(self._file, data)
            self._open_line = None if data.endswith(b"\n") else stream
            if stream:
                stream.size += _write_all(stream.file, data) if stream.file else len(data)
        except OSError as error:
            raise host_fault(error) from None

    def _split_off(self, stream: _Stream) -> None:
        if stream.size:
            shutil.copyfile(self._path, stream.path)
        stream.file = stream.path.open("ab", buffering=0)


def _write_all(file: BinaryIO, data: bytes) -> int:
    left = memoryview(data)
    while left:
        left = left[file.write(left) :]
    return len(data)
