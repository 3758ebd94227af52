"""The runner's folder of downloads, which all its runs share. Files are named by their digest.

Whoever fetches a file holds an exclusive lock on `DIGEST.part`, and whoever uses one holds a shared
lock on `DIGEST`. Only files without a lock are evicted, and a lock dies with its holder.
"""

import fcntl
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import BinaryIO

from mlbench.base.errors import Cancelled
from mlbench.devices.posix.transfer.digests import file_digest
from mlbench.devices.protocol import Push
from mlbench.devices.pushes import expand

_ANY_DIGEST = "?" * 64
_POLL_S = 0.05


@dataclass(frozen=True)
class DownloadCache:
    folder: Path = Path()
    most_bytes: int = 0

    def obtain(
        self, sha256: str, fill: Callable[[BinaryIO], None], wait: Callable[[], None], stop: Event
    ) -> BinaryIO:
        """The file stays in the cache while it is open. `fill` completes a part, or raises."""
        whole = self.folder / sha256
        part = whole.with_suffix(".part")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        while not (file := _sound_copy(whole, stop)):
            if fetching := _locked(part, os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX):
                with fetching:
                    if not whole.exists():
                        return _fetched(fetching, part, whole, fill)
                    part.unlink()  # another run has just finished it
            wait()
            if stop.wait(_POLL_S):
                raise Cancelled
        with suppress(OSError):
            whole.with_suffix(".used").touch()  # new times on the file would have it hashed again
        return file

    def shrink(self, coming_bytes: int = 0) -> None:
        """Evicts the least recently used files, and abandoned parts, until it is within bounds."""
        entries = []
        for path in (*self.folder.glob(_ANY_DIGEST), *self.folder.glob(f"{_ANY_DIGEST}.part")):
            with suppress(OSError):
                used = path.with_suffix(".used")
                last_use = (used if used.exists() else path).stat().st_mtime_ns
                entries.append((last_use, path.stat().st_size, path))
        excess = sum(size for _, size, _ in entries) + coming_bytes - self.most_bytes
        for _, size, path in sorted(entries):
            with suppress(OSError):
                if (excess > 0 or not size) and (file := _locked(path, os.O_RDWR, fcntl.LOCK_EX)):
                    with file:
                        path.unlink()
                    excess -= size
                    path.with_suffix(".used").unlink()


def _fetched(file: BinaryIO, part: Path, whole: Path, fill: Callable[[BinaryIO], None]) -> BinaryIO:
    fill(file)
    file.flush()
    part.chmod(0o755)  # it may be a program
    part.replace(whole)
    with suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_SH)
    return open(os.dup(file.fileno()), "rb")


def _sound_copy(path: Path, stop: Event) -> BinaryIO | None:
    """The push needs the same digest, and it is remembered, so checking costs nothing more."""
    if not (file := _locked(path, os.O_RDONLY, fcntl.LOCK_SH)):
        return None
    with ExitStack() as closing:
        closing.enter_context(file)
        if not path.name.startswith(file_digest(expand([Push(path, "file")])[0][0], stop)):
            path.unlink(missing_ok=True)
            return None
        closing.pop_all()
    return file


def _locked(path: Path, flags: int, lock: int) -> BinaryIO | None:
    """None if it is absent, or another has it."""
    with ExitStack() as closing:
        try:
            descriptor = os.open(path, flags, 0o600)
        except FileNotFoundError:
            if flags & os.O_CREAT:
                raise
            return None
        file = open(descriptor, "r+b") if flags & os.O_RDWR else open(descriptor, "rb")  # noqa: SIM115
        closing.enter_context(file)
        try:
            fcntl.flock(file, lock | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        except OSError:
            pass  # a network file system without locks
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                closing.pop_all()
                return file
    return None
