"""Says what a folder holds, when it does not hold what a check looked for."""

from collections.abc import Sequence

from mlbench.base.globs import covered
from mlbench.checks.files import folder_listing, listed
from mlbench.devices.protocol import Entry


def found_instead(folder: str, entries: Sequence[Entry]) -> list[str]:
    """The files below `folder`, or those of the work folder when it has none."""
    files = {entry.path: entry for entry in entries if entry.kind == "file"}
    inside = [] if folder == "." else [files[path] for path in covered(folder, files)]
    return listed(f"{folder} holds", inside) if inside else folder_listing(entries)
