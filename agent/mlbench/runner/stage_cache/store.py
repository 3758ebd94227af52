"""The folder of stored runs. Each is one zip file, which appears whole or not at all.

An open file outlives its name, so a reader needs no lock against a writer or an eviction.
"""

import fcntl
import hashlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

_PARTIAL = ".partial"
_LOCKED_WITHIN_S = 5


@dataclass(frozen=True)
class Store:
    folder: Path
    scopes: Sequence[str]
    """It writes to the first, and reads from all."""
    most_bytes: int

    def open(self, key: str) -> ZipFile | None:
        """A damaged entry is as good as none."""
        for path in (self._path(scope, key) for scope in self.scopes):
            with suppress(OSError, BadZipFile, EOFError, RuntimeError, ValueError):
                entry = ZipFile(path)
                if entry.comment == key.encode() and entry.testzip() is None:
                    with suppress(OSError):
                        os.utime(path)  # the least recently used go first
                    return entry
        return None

    @contextmanager
    def writing(self, key: str, size: int) -> Iterator[ZipFile]:
        path = self._path(self.scopes[0], key)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._shrink_to(self.most_bytes - size)
        descriptor, partial = tempfile.mkstemp(_PARTIAL, dir=self.folder)
        try:
            with open(descriptor, "wb") as file:
                with suppress(OSError):  # a file system without locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                with ZipFile(file, "w", strict_timestamps=False) as entry:
                    entry.comment = key.encode()
                    yield entry
                file.flush()
                os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
        self._shrink_to(self.most_bytes)  # others may have written meanwhile

    def _path(self, scope: str, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(os.fsencode(scope)).hexdigest()[:32]}-{key}.zip"

    def _shrink_to(self, room: int) -> None:
        for partial in self.folder.glob(f"*{_PARTIAL}"):
            with suppress(OSError), partial.open("rb") as file:
                if time.time() - partial.stat().st_mtime > _LOCKED_WITHIN_S:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # so its writer has died
                    partial.unlink()
        entries = []
        for path in self.folder.glob(f"{'?' * 32}-*.zip"):
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        for _, size, path in sorted(entries, reverse=True):
            if (room := room - size) < 0:
                path.unlink(missing_ok=True)
