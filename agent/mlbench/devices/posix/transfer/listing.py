"""Lists a remote work folder and fetches its files.

Files come as one `cat`, cut at the sizes that were listed. So the device names no path on the host.
"""

import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mlbench.base import limits
from mlbench.base.shell import quote
from mlbench.devices import pulls
from mlbench.devices.commands import PROBE_BYTES
from mlbench.devices.posix.session import HOUSEKEEPING_S, Session
from mlbench.devices.posix.shell import Listener, bounded
from mlbench.devices.protocol import Entry

_RECORD = re.compile(r"([0-9a-f]+) (\d+) \./(.+)\n", re.DOTALL)
_NO_ROOM = 28
_ARGUMENT_BYTES = 24 * limits.KIB


@dataclass(frozen=True)
class Listed:
    entry: Entry
    mode: int


def list_folder(session: Session, name: str) -> dict[str, Listed]:
    folder = quote(f"{session.folder}/{name}")
    # A command may remove its own folder. If ours is gone too, the lab is to blame.
    enter = f"cd {quote(session.folder)}; [ -d {name} ] && [ ! -L {name} ] || exit 0; cd {name}"
    # A file for each folder, since a disk can lack inodes as well as space.
    probe = f"_has_room {folder}.probe {PROBE_BYTES} || exit {_NO_ROOM}"
    listing = f"_list {session.system.exec_end}"
    reply = session.ask(f"{probe}; {enter}; [ -r . ]; {listing}")
    if reply.code == _NO_ROOM:
        raise session.fault("write to its storage", reply.stderr)
    if reply.code:
        output = session.do("list the work folder", f"chmod -R u+rwX {folder}; {enter}; {listing}")
    else:
        output = reply.stdout
    listed = {}
    for record in filter(None, map(_RECORD.fullmatch, os.fsdecode(output).split("//"))):
        mode, size, path = int(record[1], 16), int(record[2]), record[3]
        if pulls.is_inside(path):
            listed[path] = Listed(_entry(path, mode, size), mode)
    return listed | dict(_links_to_files(session, name, listed))


def _entry(path: str, mode: int, size: int) -> Entry:
    if stat.S_ISREG(mode):
        return Entry(path, "file", size)
    return Entry(path, "dir" if stat.S_ISDIR(mode) else "other", 0)


def _links_to_files(
    session: Session, name: str, listed: dict[str, Listed]
) -> Iterator[tuple[str, Listed]]:
    links = [path for path, item in listed.items() if stat.S_ISLNK(item.mode)]
    if not links:
        return
    words = " ".join(quote(f"./{path}") for path in links)
    output = session.do("follow links", f"cd {quote(session.folder)}/{name}; _resolve {words}")
    folder, *targets = (text.removesuffix("\n") for text in os.fsdecode(output).split("//\n"))
    for path, target in zip(links, targets, strict=False):
        inside = target.removeprefix(f"{folder}/")
        if (file := listed.get(inside)) and file.entry.kind == "file":
            yield path, Listed(Entry(path, "file", file.entry.size), file.mode)


def fetch(session: Session, name: str, files: Sequence[Listed], destination: Path) -> None:
    if not files:
        return
    steps = [f"cd {quote(session.folder)}/{name}"]
    if locked := [file for file in files if not file.mode & stat.S_IRUSR]:
        steps += [f"chmod u+r {words}" for words in _batches(locked)]
    if cats := [f"cat {words}" for words in _batches([file for file in files if file.entry.size])]:
        steps += [*cats[:-1], f"exec {cats[-1]}"]  # or mksh would fork once more
    errors, cutter = bytearray(), _Cutter(files, destination)
    slowest = sum(file.entry.size for file in files) / (100 * limits.KIB)
    listener = Listener(cutter.write, bounded(errors), time.monotonic() + HOUSEKEEPING_S + slowest)
    try:
        code = session.shell.request(f"({' && '.join(steps)})", listener)
        if cutter.error:
            raise cutter.error
        if code or not cutter.complete:
            raise session.fault("send the files", bytes(errors) or b"their sizes have changed")
    except BaseException:
        cutter.undo()
        raise


def _batches(files: Sequence[Listed]) -> Iterator[str]:
    words = ""
    for file in files:
        words += " " + quote(f"./{file.entry.path}")
        if len(words) > _ARGUMENT_BYTES:
            yield words
            words = ""
    if words:
        yield words


class _Cutter:
    """Writes a stream to one file after another, and never more than their sizes."""

    def __init__(self, files: Sequence[Listed], destination: Path) -> None:
        self._files = iter(files)
        self._destination = destination
        self._written: list[str] = []
        self._file: BinaryIO | None = None
        self._left = 0
        self._surplus = False
        self.error: OSError | None = None
        self._advance()

    @property
    def complete(self) -> bool:
        return self._file is None and not self._surplus

    def _advance(self) -> None:
        while not self._left:
            if self._file:
                self._file.close()
                self._file = None
            if (listed := next(self._files, None)) is None:
                return
            path = f"{self._destination}/{listed.entry.path}"
            self._file, self._left = pulls.create(path, listed.mode), listed.entry.size
            self._written.append(path)

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest and self._file and not self.error:
                taken = self._file.write(rest[: self._left])
                rest, self._left = rest[taken:], self._left - taken
                self._advance()
        except OSError as error:
            self.error = error
        self._surplus |= bool(rest)

    def undo(self) -> None:
        """A file of a pull that failed may be cut at the wrong place."""
        for path in self._written:
            Path(path).unlink(missing_ok=True)
        if self._file:
            self._file.close()
