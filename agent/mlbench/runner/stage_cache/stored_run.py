"""One run of a command as the cache holds it: what it printed, how it ended, and its files."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from mlbench.base import limits
from mlbench.base.spec import Record
from mlbench.devices import pulls
from mlbench.devices.protocol import Entry, Exit, Push, Sink, Transfer

RECORD = "run.json"
STREAMS = ("stdout", "stderr")


class StoredRun(Record):
    made: str
    """In ISO 8601, UTC."""
    code: int
    seconds: float
    printed: list[tuple[int, int]]
    """Which of the streams printed how many bytes, in order."""
    entries: list[tuple[str, Literal["file", "dir", "other"], int]]
    files: dict[str, tuple[str, int]]
    """By path: its name in the zip file, and its mode."""


class Playback:
    """A work folder in which the command has already run."""

    path = ""

    def __init__(self, archive: ZipFile, stored: StoredRun) -> None:
        self._archive, self.stored = archive, stored

    def push(self, pushes: Sequence[Push]) -> Transfer:
        return Transfer(0, 0)

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        streams = [self._archive.open(name) for name in STREAMS]
        for number, size in self.stored.printed:
            for start in range(0, size, limits.MIB):
                (stdout, stderr)[number](streams[number].read(min(size - start, limits.MIB)))
        return Exit(self.stored.code, self.stored.seconds)

    def entries(self) -> list[Entry]:
        return [Entry(*each) for each in self.stored.entries]

    def pull(self, entries: Sequence[Entry], destination: Path) -> None:
        for file in pulls.prepare(entries, destination):
            name, mode = self.stored.files[file.path]
            with (
                self._archive.open(name) as source,
                pulls.create(f"{destination}/{file.path}", mode) as copy,
            ):
                shutil.copyfileobj(source, copy, limits.MIB)

    def reset(self) -> None: ...

    def remove(self) -> None:
        self._archive.close()

    def keep(self) -> str:
        return ""
