"""Streams a case's output to disk, with secrets masked. Checks still read the true text."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.masking import hidden
from mlbench.base.output import Output
from mlbench.base.secrets import masker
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


class CaseLog:
    """`log.txt` gets both streams in whole lines, so that neither cuts into a line of the other."""

    def __init__(self, folder: Path) -> None:
        self._shown = _Files(folder)
        self._true: _Files | None = None
        """A copy outside the output folder, from the first secret on."""
        self._masker = masker()
        self._held = [b"", b""]
        self._lock = threading.Lock()

    def stdout(self, data: bytes) -> None:
        self._receive(0, data)

    def stderr(self, data: bytes) -> None:
        self._receive(1, data)

    def begin_run(self, heading: str) -> None:
        with _as_host_fault():
            for files in filter(None, (self._shown, self._true)):
                files.begin_run(heading)

    def end_run(self) -> RunOutput:
        with self._lock:
            for stream, held in enumerate(self._held):
                self._pass_on(stream, held, len(held))
        return (self._true or self._shown).output()

    def close(self) -> None:
        for files in filter(None, (self._shown, self._true)):
            files.close()

    def _receive(self, stream: int, data: bytes) -> None:
        with self._lock:
            data = self._held[stream] + data
            cut = data.rfind(b"\n") + 1
            if len(data) - cut > _LONGEST_HELD:  # but keep what may be the start of a secret
                cut = max(len(data) - self._masker.reach, 0)
            elif self._masker.may_go_on(data, cut):
                cut = data.rfind(b"\n", 0, max(cut - self._masker.reach, 0)) + 1
            self._pass_on(stream, data, cut)
        if (self._true or self._shown).size > limits.LOG_BYTES:
            raise CaseFault(
                "log-limit",
                f"the command printed more than the limit of {format_size(limits.LOG_BYTES)}.",
                "Print less, or write to a file and `pull` it.",
            )

    def _pass_on(self, stream: int, data: bytes, cut: int) -> None:
        spans = self._masker.spans(data) if cut else []
        cut = next((start for start, end in spans if start < cut < end), cut)
        spans = [span for span in spans if span[1] <= cut]
        data, self._held[stream] = data[:cut], data[cut:]
        with _as_host_fault():
            if spans and not self._true:
                self._true = self._shown.private_copy()
            self._shown.write(stream, hidden(data, spans))
            if self._true:
                self._true.write(stream, data)


class _Files:
    """The log, and a file for each stream once the log holds more than that stream."""

    def __init__(self, folder: Path, mode: Literal["wb", "ab"] = "wb") -> None:
        self._path = folder / LOG
        self._file = self._path.open(mode, buffering=0)
        self._streams = [_Stream(folder / name) for name in STREAM_FILES]
        self.size = 0
        self._open_line: int | None = None  # the stream that left the log in mid-line
        self._mixed = False
        self._starts = (0, 0, 0)

    def private_copy(self) -> "_Files":
        """It is removed once nothing refers to it or to its outputs."""
        folder = Path(tempfile.mkdtemp(prefix="mlbench-log-"))
        for path in (self._path, *(stream.path for stream in self._streams if stream.file)):
            shutil.copyfile(path, folder / path.name)
        copy = _Files(folder, "ab")
        weakref.finalize(copy, shutil.rmtree, folder, ignore_errors=True)
        copy.size, copy._open_line = self.size, self._open_line
        copy._mixed, copy._starts = self._mixed, self._starts
        for ours, theirs in zip(self._streams, copy._streams, strict=True):
            theirs.size, theirs.file = ours.size, ours.file and theirs.path.open("ab", buffering=0)
        return copy

    def begin_run(self, heading: str) -> None:
        if heading:
            self.write(None, f"--- {heading} ---\n".encode())
        self._starts = (self.size, self._streams[0].size, self._streams[1].size)

    def output(self) -> RunOutput:
        log_start, *starts = self._starts
        stdout, stderr = (
            _OutputOf(stream.path if stream.file else self._path, start, stream.size, files=self)
            for stream, start in zip(self._streams, starts, strict=True)
        )
        return RunOutput(_OutputOf(self._path, log_start, self.size, files=self), stdout, stderr)

    def close(self) -> None:
        for file in (self._file, *(stream.file for stream in self._streams)):
            if file:
                file.close()

    def write(self, number: int | None, data: bytes) -> None:
        if not data:
            return
        stream = None if number is None else self._streams[number]
        self._mixed = self._mixed or stream is None or self.size > stream.size
        for each in self._streams if self._mixed else ():
            if each.file is None and (each.size or each is stream):
                self._split_off(each)
        if self._open_line not in (None, number):
            self.size += _write_all(self._file, b"\n")
        self.size += _write_all(self._file, data)
        self._open_line = None if data.endswith(b"\n") else number
        if stream:
            stream.size += _write_all(stream.file, data) if stream.file else len(data)

    def _split_off(self, stream: _Stream) -> None:
        if stream.size:
            shutil.copyfile(self._path, stream.path)
        stream.file = stream.path.open("ab", buffering=0)


@dataclass(frozen=True)
class _OutputOf(Output):
    files: _Files = field(kw_only=True, compare=False)


@contextmanager
def _as_host_fault() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise host_fault(error) from None


def _write_all(file: BinaryIO, data: bytes) -> int:
    left = memoryview(data)
    while left:
        left = left[file.write(left) :]
    return len(data)
