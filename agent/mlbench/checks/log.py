"""Looks for text in what the command printed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, model_validator

from mlbench.base.output import Output
from mlbench.base.patterns import Pattern, find_all
from mlbench.base.spec import OneOrMore
from mlbench.base.text import one_line, without_terminal_codes
from mlbench.checks.check import Check, CheckContext, failed, passed
from mlbench.results.check import CheckResult

_OVERLAP = 4096  # of one block with the next, for text that spans lines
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
        for first_line, text in _windows(output):
            for name, find in unwanted.items():
                if (at := find(text)) >= 0:
                    line = text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
                    number = first_line + text.count("\n", 0, at)
                    return failed(f"{where} has {name}.", [f"line {number}: {one_line(line, 300)}"])
            wanted = {name: find for name, find in wanted.items() if find(text) < 0}
            if not wanted and not unwanted:
                break
        if wanted:
            return failed(f"{where} lacks {' and '.join(wanted)}.")
        return passed(f"{where} {', '.join(summary)}.")


def _finders(texts: list[str], patterns: list[str]) -> dict[str, Callable[[str], int]]:
    """By their wording in messages: functions that give a position, or -1."""
    return {f'"{text}"': partial(_find_text, text) for text in texts} | {
        f"a match of {pattern}": partial(_find_match, pattern) for pattern in patterns
    }


def _find_text(wanted: str, text: str) -> int:
    return text.find(wanted)


def _find_match(pattern: str, text: str) -> int:
    return next((match.start() for match in find_all(pattern, text)), -1)


def _windows(output: Output) -> Iterator[tuple[int, str]]:
    """The text in overlapping pieces, each with the number of its first line."""
    line, carried = 1, ""
    for block in output.blocks():
        text = carried + without_terminal_codes(block)
        yield line, text
        start = max(len(text) - _OVERLAP, 0)
        line_start = text.rfind("\n", max(start - _OVERLAP, 0), start) + 1
        start = line_start or (start if start > _OVERLAP else 0)
        line, carried = line + text.count("\n", 0, start), text[start:]
