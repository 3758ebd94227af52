"""Users' regular expressions, run under a time limit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from mlbench.base import limits
from mlbench.base.errors import InputError

if TYPE_CHECKING:
    import regex


def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a valid regular expression: {error}.") from None


def _valid(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


Pattern = Annotated[str, AfterValidator(_valid)]
"""A regular expression in which `^` and `$` match at each line."""


def find_all(pattern: str, text: str, start: int = 0) -> Iterator["regex.Match[str]"]:
    try:
        yield from compile_pattern(pattern).finditer(
            text, start, timeout=limits.REGEX_SECONDS, concurrent=True
        )
    except TimeoutError:
        raise InputError(
            f"the regular expression {pattern} ran past the limit of {limits.REGEX_SECONDS} s.",
            "Rewrite it without nested repeats such as (a+)+.",
        ) from None
