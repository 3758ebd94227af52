"""The numbers that a user's regular expression finds in a log."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from mlbench.base.output import Output
from mlbench.base.search.patterns import find_all
from mlbench.base.search.windows import Window, windows
from mlbench.base.text import one_line
from mlbench.metrics.extract.sample import missing
from mlbench.metrics.numbers import read_number, unreadable
from mlbench.metrics.spec import MetricSpec

if TYPE_CHECKING:
    import regex

# Each starts with plain text, which is far quicker to search for than a choice.
_NO_DIGITS = [
    re.compile(rf"{word}(?<![\w/.]{word})(?:inity)?(?![\w/])")
    for word in ("nan", "NaN", "NAN", "inf", "Inf", "N/A", "n/a", "null")
] + [re.compile(r"-(?<=[\s:=(\[]-)(?=\.?\d)")]


def matches(pattern: str, output: Output) -> Iterator["regex.Match[str]"]:
    """Ends by refusing a NaN, an infinity or a negative number that the pattern passed over."""
    done, passed_over = 0, ""
    for window in windows(output.blocks()):
        taken = set()
        for match in find_all(pattern, window.text, max(done - window.offset, 0)):
            taken.add(match.end(_group(match)))
            at = max(match.start(_group(match)), match.start())
            if at >= window.stop:
                break
            if at >= window.start:
                done = window.offset + match.end()
                yield match
        passed_over = passed_over or _passed_over(pattern, window, taken)
    if done and passed_over:
        raise unreadable(
            f'the pattern passes over the value in "{one_line(passed_over, 90)}".',
            r"Let its group take any value, as (\S+) does, or narrow it to the lines that count.",
        )


def _passed_over(pattern: str, window: Window, taken: Collection[int]) -> str:
    """The first line that would match if it had digits there. `taken` are the ends of values."""
    text = window.text
    if not (odd := sorted(hit.span() for each in _NO_DIGITS for hit in each.finditer(text))):
        return ""
    spans = dict(_with_sign(text, *span) for span in odd)
    for filled in dict.fromkeys(_filled(text, spans, filler) for filler in ("000", "0.0")):
        for match in find_all(pattern, filled):
            start, end = match.span(_group(match))
            if start in spans and end not in taken and window.start <= start < window.stop:
                line = text[text.rfind("\n", 0, start) + 1 : start][-40:]
                return line + text[start : start + 50].partition("\n")[0]
    return ""


def _with_sign(text: str, start: int, end: int) -> tuple[int, int]:
    return start - (end - start > 1 and text.endswith("-", 0, start)), end


def _filled(text: str, spans: Mapping[int, int], filler: str) -> str:
    pieces, at = [], 0
    for start, end in spans.items():
        pieces += [text[at:start], filler.rjust(end - start, "0")[start - end :]]
        at = end
    return "".join([*pieces, text[at:]])


def matched(pattern: str, spec: MetricSpec, output: Output) -> Iterator[float]:
    found = False
    for match in matches(pattern, output):
        found = True
        yield read_number(whole_number(match), spec.decimal)
    if not found:
        raise missing(
            f"nothing in {spec.file or 'the log'} matches {one_line(pattern, 120)}",
            "Compare the pattern with what the command printed.",
        )


def _group(match: "regex.Match[str]") -> str | int:
    return "value" if "value" in match.re.groupindex else match.re.groups


def whole_number(match: "regex.Match[str]") -> str:
    """Refuses a match that is a part of a number, as `[\\d.]+` is of 12,5 or -3 or 1e-05."""
    group = _group(match)
    number = match[group] or ""
    start, end = match.span(group)
    before, after = match.string[max(start - 24, 0) : start], match.string[end : end + 24]
    cut_before, cut_after = r"\d\.?|(?<![\w.])\.|\d[eE][-+]?", r"\d|[eE][-+]?\d|\.\d"
    # A comma or a dash is a separator only where the pattern itself spells it out.
    pattern = match.re.pattern
    if start == match.start() or ",(" not in pattern:
        cut_before += r"|\d,"
    if start == match.start() or "-(" not in pattern:
        cut_before += r"|(?<![\w-])[-−]"
    if "." not in number and (end == match.end() or ")," not in pattern):
        cut_after += r"|,\d"
    if "." not in number:  # the groups of 1 234,5 and 1'234.5
        cut_after += r"|['’\u202f\u2009]\d{3}|[_\xa0]\d{3}(?!\d)"
    cut_before += r"|\d['’\u202f\u2009]"
    if re.match(r"\d{3}(?!\d)", number):
        cut_before += r"|(?<![\w.])\d{1,3}[_\xa0]"
    if number == "0":
        cut_after += r"|[xX][\da-fA-F]"
    # The minutes of 1m2.5s and 1:02.5, as `time` prints them, unless there are none.
    if re.match(r" ?s(?:ec)?\b", after):
        cut_before += r"|(?<![\w.])(?:0*[1-9]\d*h ?\d+|0*[1-9]\d*)m(?:in)? ?"
    if re.fullmatch(r"[0-5]\d(?:\.\d+)?", number) and (
        start == match.start() or ":(" not in pattern
    ):
        cut_before += r"|(?<![\w.:])(?=[0:]*[1-9])\d{1,2}(?::\d\d)?:"
    if re.fullmatch(r"\d{1,2}", number) and (end == match.end() or "):" not in pattern):
        cut_after += r"|:[0-5]\d(?!\d)"
    if number.strip() == number != "" and (
        re.search(rf"(?:{cut_before})\Z", before) or re.match(cut_after, after)
    ):
        line = before.rpartition("\n")[2] + number + after.partition("\n")[0]
        raise unreadable(
            f'the pattern takes only "{one_line(number, 40)}" of the number in '
            f'"{one_line(line, 90)}".',
            r"Let its group take all of it, as ([-+\d.,e]+) does, or print it as a plain number.",
        )
    return number
