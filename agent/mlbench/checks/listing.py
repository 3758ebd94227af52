"""Says what a folder holds, when it does not hold what a check looked for."""

from collections.abc import Sequence

from mlbench.base.globs import covered
from mlbench.base.text import format_size, one_line
from mlbench.devices.protocol import Entry

_LISTED = 30


def found_instead(folder: str, entries: Sequence[Entry]) -> list[str]:
    """The files below `folder`, or those of the work folder when it has none."""
    sizes = {entry.path: entry.size for entry in entries if entry.kind == "file"}
    inside = covered(folder, sizes)
    if not sizes:
        return ["the work folder holds no file"]
    title = f"{folder} holds:" if inside else f"{folder} holds no file; the work folder holds:"
    paths = sorted(inside or sizes)
    lines = [f"  {one_line(path, 200)} ({format_size(sizes[path])})" for path in paths[:_LISTED]]
    if len(paths) > _LISTED:
        lines.append(f"  and {len(paths) - _LISTED:,} more")
    return ["the work folder holds:" if folder == "." else title, *lines]
