"""Teardowns that are owed, written down where the device's next holder finds them."""

import fcntl
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from mlbench.base.cause import LabFault
from mlbench.base.spec import Record
from mlbench.lab.leases.machine import folder_of


class Debt(Record):
    """All that another runner needs to undo a set-up. Later releases must be able to read it."""

    stage: str
    who: str
    slot: str
    teardown: str = ""
    restores_settings: bool = False
    env: dict[str, str] = {}
    timeout: float
    folder: str
    """On the device. The set-up ran in it."""


class MachineLedger:
    """For the runner itself, and for devices with no shell.

    A note stays locked by the run that wrote it or is paying it, since `host` has no lease.
    """

    def __init__(self, identity: str) -> None:
        queue = folder_of(identity)
        self._folder = queue.parent / f"owed-{os.getuid()}"
        self._prefix = f"{queue.name}."
        self._locked: dict[str, TextIO] = {}

    def notes(self) -> dict[str, str]:
        for path in self._folder.glob(f"{self._prefix}*") if self._is_ours() else ():
            if (name := path.name.removeprefix(self._prefix)) not in self._locked:
                with suppress(BlockingIOError, FileNotFoundError):
                    self._lock(name)
        return {name: self._path(name).read_text(errors="replace") for name in self._locked}

    def glance(self) -> dict[str, str]:
        """Those of live runs too. It takes none of them over."""
        texts = {}
        for path in self._folder.glob(f"{self._prefix}*") if self._is_ours() else ():
            with suppress(FileNotFoundError):
                texts[path.name.removeprefix(self._prefix)] = path.read_text(errors="replace")
        return texts

    def add(self, name: str, text: str) -> None:
        if not self._folder.parent.is_dir():
            self._folder.parent.mkdir(parents=True, exist_ok=True)
            self._folder.parent.chmod(0o1777)
        self._folder.mkdir(0o700, exist_ok=True)
        if not self._is_ours():
            message = f"{self._folder} is not this user's alone."
            raise LabFault("lease-folder", message, "Remove it.", transient=False)
        draft = self._folder / f".{name}"  # an unlocked note counts as a dead run's
        file = self._locked[name] = draft.open("x")
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(text)
        file.flush()
        draft.rename(self._path(name))

    def remove(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
        if file := self._locked.pop(name, None):
            file.close()

    def close(self) -> None:
        while self._locked:
            with suppress(OSError):
                self._locked.popitem()[1].close()

    def _lock(self, name: str) -> None:
        file = self._path(name).open()
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._path(name).stat()  # it may have been paid between the two steps
        except OSError:
            file.close()
            raise
        self._locked[name] = file

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._prefix}{name}"

    def _is_ours(self) -> bool:
        """A note's script is run, so no other user may have written it."""
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            found = self._folder.lstat()
            private = stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o022
            return private and found.st_uid == os.getuid()
        return False
