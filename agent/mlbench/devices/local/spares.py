"""Hands a large pushed file on to the host's next case, if no command has touched it."""

import contextlib
import os
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mlbench.devices.pushes import SPARE_BYTES, Item, is_settled, stamp_of

# Here every write moves a file's times. XFS and btrfs need no spares, since their copies share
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
        """None if it is no longer as it was stamped, or a link now leads to it."""
        with contextlib.suppress(OSError):
            if self == Copy.at(self.path, self.item) and os.path.realpath(self.path) == self.path:
                os.rename(self.path, path)
                return Copy.at(path, self.item)
        return None


def worth_keeping(item: Item) -> bool:
    """Ask before it is copied."""
    return item.size >= SPARE_BYTES and is_settled(item)


def stamped(item: Item, path: str) -> Copy | None:
    """None where a write to it might not show."""
    if not _shows_writes(os.stat(path).st_dev):
        return None
    os.utime(path, ns=(item.stamp[-2],) * 2)  # a write within one tick would not move a fresh time
    return Copy.at(path, item)


@cache
def _shows_writes(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    with contextlib.suppress(OSError):
        for mount in Path("/proc/self/mountinfo").read_text(errors="replace").split("\n"):
            if mount.split(" ")[2:3] == [number]:
                return mount.partition(" - ")[2].split(" ")[0] in _WATCHFUL
    return False


class Spares:
    """They wait in the run folder, and are gone before the next command starts."""

    def __init__(self) -> None:
        self._copies: dict[Item, Copy] = {}

    def take_back(self, copies: Iterable[Copy], run_folder: Path) -> None:
        for copy in copies:
            path = f"{run_folder}/spare-{secrets.token_hex(8)}"
            if copy.item not in self._copies and (spare := copy.moved(path)):
                self._copies[copy.item] = spare

    def hand_out(self, item: Item, path: str) -> Copy | None:
        spare = self._copies.get(item)
        if copy := spare and spare.moved(path):
            del self._copies[item]
        return copy

    def drop(self, but: Collection[Item] = ()) -> None:
        for item in [item for item in self._copies if item not in but]:
            with contextlib.suppress(OSError):
                os.unlink(self._copies.pop(item).path)
