"""Globs in a work folder and on the host: `*`, `?`, `[…]`, and `**` for any depth."""

import glob
import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from mlbench.base.output_folder import is_stray_match


def _inside_work_folder(path: str) -> str:
    normal = posixpath.normpath(path)
    if not path or normal.startswith("/") or normal.split("/")[0] == "..":
        raise ValueError(f'"{path}" is not inside the work folder. Give a relative path.')
    return normal


WorkPath = Annotated[str, AfterValidator(_inside_work_folder)]
"""A path or glob, relative to the work folder."""


def _match(pattern: Sequence[str], parts: Sequence[str], below: bool) -> bool:
    reached = {0}  # how many of `parts` the pattern so far can have consumed
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {
                at + 1
                for at in reached
                if at < len(parts) and (parts[at] == piece or fnmatchcase(parts[at], piece))
            }
        if not reached:
            return False
    return below or len(parts) in reached


def _pieces(pattern: str) -> list[str]:
    return [piece for piece in pattern.split("/") if piece not in ("", ".")]


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """The paths that the glob names."""
    pieces = _pieces(pattern)
    return [path for path in paths if _match(pieces, path.split("/"), below=False)]


def covered(pattern: str, paths: Iterable[str]) -> list[str]:
    """The paths that the glob names, and all below a folder that it names."""
    pieces = _pieces(pattern)
    return [path for path in paths if _match(pieces, path.split("/"), below=True)]


def leads_into(pattern: str, folder: Path) -> bool:
    """Whether the glob could name something below this absolute folder."""
    pieces = _pieces(pattern)
    starts = (pieces[:length] for length in range(1, len(pieces)))
    return any(_match(start, folder.parts[1:], below=False) for start in starts)


def on_host(pattern: Path) -> list[Path]:
    """The files and folders that a glob names. Leading parts that exist are taken as they are."""
    if pattern.exists():
        return [pattern]
    if not glob.has_magic(str(pattern)):
        return []
    base = next(parent for parent in pattern.parents if parent.exists())
    rest = str(pattern.relative_to(base))
    found = glob.glob(rest, root_dir=base, recursive=True)
    found = [name for name in found if not is_stray_match(base, name, rest)]
    return [base / name for name in sorted(found) if (base / name).exists()]
