"""Turns a case's pushes into the files, folders and links that its work folder must hold."""

import os
import posixpath
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import reraise_runner_fault
from mlbench.base.output_folder import without_live_work
from mlbench.devices.mounts import file_system
from mlbench.devices.protocol import Push

REUSE_BYTES = 8 * limits.MIB
"""From this size on, a copy that no command has touched goes on to the next case."""

_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000
_REMEDY = "Check the stage's `push`."


@dataclass(frozen=True)
class Item:
    to: str
    kind: Literal["file", "dir", "link"]
    source: str
    """The host path, or a link's target."""
    mode: int
    size: int = 0
    stamp: tuple[int, ...] = ()
    """Changes whenever the file does."""


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    return (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_settled(item: Item) -> bool:
    """Whether a further write would show in its stamp, whose clock moves in ticks."""
    changed = item.stamp[-1] if item.stamp else 0
    return time.time_ns() - changed > (_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS)


def may_change_unseen(item: Item) -> bool:
    """On tmpfs, a write through mmap need not move a file's times."""
    return bool(item.stamp) and file_system(item.stamp[0]) == "tmpfs"


def unreadable(error: OSError) -> CaseFault:
    reraise_runner_fault(error)
    return CaseFault("push", f"cannot push {error.filename}: {error.strerror}.", _REMEDY)


def expand(pushes: Sequence[Push]) -> list[list[Item]]:
    """The items of each push, parents first. Where two name one file, the later one stays."""
    try:
        groups = [list(_walk(str(push.source), _inside(push.to), 0, ())) for push in pushes]
    except OSError as error:
        raise unreadable(error) from None
    last = {item.to: item for group in groups for item in group}
    parents = {parent for push in pushes for parent in parents_of(_inside(push.to))}
    for item in (item for group in groups for item in group):
        if item.kind != "dir" and (item.to in parents or item.to == "."):
            raise _clash(item.to)
        if (item.kind == "dir") != (last[item.to].kind == "dir"):
            raise _clash(item.to)
    return [[item for item in group if last[item.to] is item] for group in groups]


def parents_of(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def _clash(path: str) -> CaseFault:
    return CaseFault("push", f'"{path}" is pushed as a file, and is also a folder.', _REMEDY)


def _inside(to: str) -> str:
    path = posixpath.normpath(to)
    if path.split("/")[0] in ("", ".."):
        raise CaseFault("push", f'cannot push to "{to}", outside the work folder.', _REMEDY)
    return path


def _walk(source: str, to: str, depth: int, above: tuple[tuple[int, int], ...]) -> Iterator[Item]:
    """`depth` is how far `source` lies below the last folder that was reached through a link."""
    status = os.lstat(source)
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(source)
        if above and (_stays_within(target, depth - 1) or not os.path.exists(source)):
            yield Item(to, "link", target, 0o777)
            return
        status, depth = os.stat(source), 0
    mode = status.st_mode & 0o777
    if stat.S_ISREG(status.st_mode):
        yield Item(to, "file", source, mode | 0o400, status.st_size, stamp_of(status))
    elif stat.S_ISDIR(status.st_mode):
        identity = (status.st_dev, status.st_ino)
        if identity in above:
            raise CaseFault("push", f"cannot push {source}: its links form a loop.", _REMEDY)
        listed = os.listdir(source)
        if not (names := without_live_work(listed)) and listed:
            return
        yield Item(to, "dir", source, mode | 0o700)  # or it could not be filled, nor removed
        prefix = "" if to == "." else f"{to}/"
        for name in sorted(names):
            yield from _walk(f"{source}/{name}", prefix + name, depth + 1, (*above, identity))
    elif not above:  # in a folder, sockets and pipes are left out
        raise CaseFault("push", f"cannot push {source}: it is not a file or a folder.", _REMEDY)


def _stays_within(target: str, depth: int) -> bool:
    parts = posixpath.normpath(target).split("/")
    return parts[0] != "" and parts.count("..") <= depth
