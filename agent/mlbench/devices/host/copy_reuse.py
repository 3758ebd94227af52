"""Hands a large pushed file on to the host's next case, if no command has touched it."""

import contextlib
import fcntl
import os
import secrets
import signal
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from mlbench.devices.mounts import file_system
from mlbench.devices.pushes import REUSE_BYTES, Item, is_settled, may_change_unseen, stamp_of

# Here every write moves a file's times. XFS and btrfs need no reuse, since their copies share
# blocks.
_WATCHFUL = ("ext4", "f2fs")


@dataclass(frozen=True)
class Copy:
    item: Item
    path: str
    stamp: tuple[int, ...]

    @classmethod
    def at(cls, path: str, item: Item) -> "Copy":
        status = os.lstat(path)
        return cls(item, path, (*stamp_of(status), status.st_mode, status.st_nlink))

    def moved(self, path: str) -> "Copy | None":
        """None if it is no longer as it was stamped, lies behind a link, or is open for writing."""
        with contextlib.suppress(OSError):
            if self == Copy.at(self.path, self.item) and os.path.realpath(self.path) == self.path:
                _require_no_writer(self.path)
                os.rename(self.path, path)
                return Copy.at(path, self.item)
        return None


def worth_keeping(item: Item) -> bool:
    """Ask before it is copied."""
    return item.size >= REUSE_BYTES and is_settled(item) and not may_change_unseen(item)


def stamped(item: Item, path: str) -> Copy | None:
    """Dates it as just written. None where a further write might not show."""
    if file_system(os.stat(path).st_dev) not in _WATCHFUL:
        return None
    os.utime(path)
    # Off the clock's tick, so that a write within the same tick still moves it.
    os.utime(path, ns=(os.stat(path).st_mtime_ns - 1,) * 2)
    return Copy.at(path, item)


def _require_no_writer(path: str) -> None:
    """Such as a daemon that outlives the command. A lease is refused while there is one."""
    if sys.platform == "linux":
        with open(path, "rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)


class ReusableCopies:
    """They wait in the run folder, until their slot starts a command or has no work."""

    def __init__(self) -> None:
        self._copies: dict[Item, Copy] = {}

    def take_back(self, copies: Iterable[Copy], run_folder: Path) -> None:
        for copy in copies:
            path = f"{run_folder}/spare-{secrets.token_hex(8)}"
            if copy.item not in self._copies and (spare := copy.moved(path)):
                self._copies[copy.item] = spare

    def hand_out(self, item: Item, path: str) -> bool:
        if (spare := self._copies.get(item)) and spare.moved(path):
            del self._copies[item]
            return True
        return False

    def drop(self, but: Collection[Item] = ()) -> None:
        for item in [item for item in self._copies if item not in but]:
            with contextlib.suppress(OSError):
                os.unlink(self._copies.pop(item).path)
