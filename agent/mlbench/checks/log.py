"""Looks for text in what the command printed."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Annotated, Literal

from pydantic import Field, model_validator

from mlbench.base.output import Output
from mlbench.base.search.patterns import Pattern, find_all
from mlbench.base.search.windows import Window, windows
from mlbench.base.spec import OneOrMore
from mlbench.base.text import one_line
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.results.check import CheckResult

_Text = Annotated[str, Field(min_length=1)]


class LogCheck(Check):
    """Looks in what the command printed. Colour codes are passed over."""

    lists_files = False
    null_is_value = ("contains", "absent", "matches", "never_matches")

    contains: OneOrMore[_Text] = []
    """Text that must be there."""
    absent: OneOrMore[_Text] = []
    """Text that must not be there."""
    matches: OneOrMore[Annotated[Pattern, Field(min_length=1)]] = []
    """A regular expression that must match. `^` and `$` match at each line."""
    never_matches: OneOrMore[Annotated[Pattern, Field(min_length=1)]] = []
    """A regular expression that must not match."""
    stream: Literal["both", "stdout", "stderr"] = "both"
    """Where to look."""

    @model_validator(mode="after")
    def _can_fail(self) -> "LogCheck":
        if not (self.contains or self.absent or self.matches or self.never_matches):
            raise ValueError("give `contains`, `absent`, `matches` or `never_matches`.")
        return self

    def run(self, context: CheckContext) -> CheckResult:
        output: Output = context.log if self.stream == "both" else getattr(context, self.stream)
        where = "the log" if self.stream == "both" else self.stream
        wanted = _finders(self.contains, self.matches)
        unwanted = _finders(self.absent, self.never_matches)
        summary = [*(f"has {name}" for name in wanted), *(f"lacks {name}" for name in unwanted)]
        views = [output.blocks()] + [output.wide_blocks()] * (not "".join(summary).isascii())
        for window in chain.from_iterable(map(windows, views)):
            for name, find in unwanted.items():
                if (at := find(window)) >= 0:
                    return failed(f"{where} has {name}.", [_line_at(window, at)])
            wanted = {name: find for name, find in wanted.items() if find(window) < 0}
            if not wanted and not unwanted:
                break
        if wanted:
            return failed(f"{where} lacks {' and '.join(wanted)}.")
        unseen = "the command printed nothing, so the `log` check had nothing to look in."
        return CheckResult(
            status="passed",
            message=f"{where} {', '.join(summary)}.",
            warnings=[] if context.log.size else [unseen],
        )


def _finders(texts: list[str], patterns: list[str]) -> dict[str, Callable[[Window], int]]:
    """By their wording in messages: functions that give a position, or -1."""
    return {f'"{text}"': partial(_find_text, text) for text in texts} | {
        f"a match of {pattern}": partial(_find_match, pattern) for pattern in patterns
    }


def _find_text(wanted: str, window: Window) -> int:
    return window.text.find(wanted)


def _find_match(pattern: str, window: Window) -> int:
    """A match in the context alone may have taken the window's edge for that of a line."""
    spans = (match.span() for match in find_all(pattern, window.text))
    return next((start for start, end in spans if start < window.stop and end >= window.start), -1)


def _line_at(window: Window, at: int) -> str:
    start = max(window.text.rfind("\n", 0, at) + 1, at - 200)
    line = window.text[start:].partition("\n")[0]
    number = window.line + window.text.count("\n", 0, at)
    return f"line {number}: {one_line(line, 300)}"
