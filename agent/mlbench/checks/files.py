"""Counts the files that a glob matches."""

from collections.abc import Sequence

from pydantic import Field, model_validator

from mlbench.base import globs
from mlbench.base.globs import WorkPath
from mlbench.base.spec import Size
from mlbench.base.text import format_size, one_line, plural
from mlbench.checks import bounds
from mlbench.checks.check import Check, CheckContext, failed, passed
from mlbench.devices.protocol import Entry
from mlbench.results.check import CheckResult

_MOST_LISTED = 10


class FilesCheck(Check):
    """Counts what a glob matches in the work folder. By default there must be at least one."""

    glob: WorkPath
    """`*`, `?` and `[…]` match within a name, and `**` matches any depth."""
    count: int | None = Field(None, ge=0)
    """Exactly this many."""
    min: int | None = Field(None, ge=0)
    """At least this many."""
    max: int | None = Field(None, ge=0)
    """At most this many. With no `min`, none is fine."""
    min_size: Size | None = None
    """Each matching file is at least this large, such as `1` or `4KiB`."""

    @model_validator(mode="after")
    def _can_fail(self) -> "FilesCheck":
        if self.count is not None and (self.min, self.max) != (None, None):
            raise ValueError("give either `count`, or `min` and `max`.")
        if self.min == 0 and self.max is None and not self.min_size:
            raise ValueError("`min: 0` alone cannot fail. Add `max`, or remove the check.")
        bounds.refuse_crossed(self.min, self.max)
        return self

    def run(self, context: CheckContext) -> CheckResult:
        low, high = (self.min, self.max) if self.count is None else (self.count, self.count)
        low = 1 if (low, high) == (None, None) else low
        entries = {entry.path: entry for entry in context.entries if entry.kind != "other"}
        found = [entries[path] for path in globs.matching(self.glob, entries)]
        said = f"{self.glob} matches {plural(len(found), 'file')}"
        if not bounds.within(len(found), low, high):
            listing = listed("It matches", found) if found else folder_listing(context.entries)
            return failed(f"{said}; expected {bounds.in_words(low, high)}.", listing)
        for entry in found:
            if entry.kind == "file" and entry.size < (self.min_size or 0):
                least = format_size(self.min_size or 0)
                return failed(
                    f"{entry.path} has {format_size(entry.size)}; expected {least} or more."
                )
        return passed(f"{said}.")


def folder_listing(entries: Sequence[Entry]) -> list[str]:
    """What is there instead of something that is missing."""
    files = [entry for entry in entries if entry.kind != "dir"]
    return listed("The work folder holds", files) if files else ["The work folder holds no file."]


def listed(lead: str, entries: Sequence[Entry]) -> list[str]:
    names = sorted(entry.path for entry in entries)
    shown = ", ".join(one_line(name, 120) for name in names[:_MOST_LISTED])
    more = len(names) - _MOST_LISTED
    return [f"{lead}: {shown}{f' and {more:,} more' if more > 0 else ''}"]
