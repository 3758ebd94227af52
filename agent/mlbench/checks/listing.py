"""Says what a folder holds, when it does not hold what a check looked for."""

import posixpath
from collections.abc import Sequence

from mlbench.base.globs import covered
from mlbench.base.text import one_line, plural
from mlbench.devices.protocol import Entry

_MOST_NAMES = 10
_MOST_FOLDERS = 12


def found_instead(folder: str, entries: Sequence[Entry]) -> list[str]:
    """A line for each folder below `folder`; or below the work folder, when that one is empty."""
    files = sorted(entry.path for entry in entries if entry.kind == "file")
    by_folder: dict[str, list[str]] = {}
    for path in sorted(covered(folder, files)) or files:
        parent, name = posixpath.split(path)
        by_folder.setdefault(parent, []).append(name)
    lines = [
        listed(f"{one_line(parent, 200)}/ holds" if parent else "The work folder holds", names)
        for parent, names in list(by_folder.items())[:_MOST_FOLDERS]
    ]
    if (more := len(by_folder) - _MOST_FOLDERS) > 0:
        lines.append(f"and {plural(more, 'more folder')}")
    return lines or folder_listing(entries)


def folder_listing(entries: Sequence[Entry]) -> list[str]:
    """The files of the work folder, in one line."""
    paths = [entry.path for entry in entries if entry.kind != "dir"]
    return [listed("The work folder holds", paths) if paths else "The work folder holds no file."]


def listed(lead: str, names: Sequence[str]) -> str:
    shown = ", ".join(one_line(name, 120) for name in sorted(names)[:_MOST_NAMES])
    more = len(names) - _MOST_NAMES
    return f"{lead}: {shown}{f' and {more:,} more' if more > 0 else ''}"
