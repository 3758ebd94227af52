"""Counts the files that a glob matches."""

from collections import Counter
from collections.abc import Iterable

from pydantic import Field, model_validator

from mlbench.base import globs
from mlbench.base.globs import WorkPath
from mlbench.base.spec import Size
from mlbench.base.text import format_size, plural
from mlbench.checks import bounds
from mlbench.checks.check import Check, CheckContext, failed, passed
from mlbench.checks.listing import folder_listing, listed
from mlbench.devices.protocol import Entry
from mlbench.results.check import CheckResult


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
    """Each match is at least this large, such as `1` or `4KiB`. A folder counts all its files."""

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
            paths = [entry.path for entry in found]
            listing = [listed("It matches", paths)] if found else folder_listing(context.entries)
            return failed(f"{said}; expected {bounds.in_words(low, high)}.", listing)
        sizes = _sizes(entries.values())
        for entry in found:
            if (size := sizes.get(entry.path, 0)) < (least := self.min_size or 0):
                return failed(
                    f"{entry.path} has {format_size(size)}; expected {format_size(least)} or more."
                )
        if low and not any(entry.path in sizes for entry in found):
            hollow = f"{self.glob} matches only folders that hold no file."
            if self.glob not in entries:
                return failed(hollow, folder_listing(context.entries))
            return CheckResult(status="passed", message=f"{said}.", warnings=[hollow])
        return passed(f"{said}.")


def _sizes(entries: Iterable[Entry]) -> Counter[str]:
    """Of each file, and of each folder that holds one."""
    sizes = Counter[str]()
    for entry in entries:
        path = "" if entry.kind == "dir" else entry.path
        while path:
            sizes[path] += entry.size
            path = path.rpartition("/")[0]
    return sizes
