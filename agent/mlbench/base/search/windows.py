"""Searches a text that comes in pieces, so that nothing is lost or cut where two pieces meet."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from mlbench.base import limits
from mlbench.base.text import without_terminal_codes

_MARGIN = limits.METRIC_MATCH_BYTES
_AROUND_CUE = 4 * limits.KIB


@dataclass(frozen=True)
class Window:
    """It answers for the positions from `start` up to `stop`. The rest of `text` is context."""

    text: str
    start: int
    stop: int
    offset: int
    """The position of `text` in the whole."""
    line: int
    """The number of its first line."""


def windows(pieces: Iterable[str]) -> Iterator[Window]:
    """Without colour codes."""
    text, start, offset, line = "", 0, 0, 1
    for piece in pieces:
        text += without_terminal_codes(piece)
        if (stop := len(text) - _MARGIN) > 2 * _MARGIN:
            yield Window(text, start, stop, offset, line)
            # From the start of a line, if one is near, so that ^ keeps its meaning.
            cut = text.rfind("\n", stop - 2 * _MARGIN, stop - _MARGIN) + 1 or stop - _MARGIN
            offset, line = offset + cut, line + text.count("\n", 0, cut)
            text, start = text[cut:], stop - cut
    if text:
        yield Window(text, start, len(text) + 1, offset, line)


def lines_with(cues: Collection[str], pieces: Iterable[str]) -> Iterator[str]:
    """The lines that hold a cue. Of a huge line, the part around each cue."""
    search, done = re.compile("|".join(map(re.escape, cues))).search, 0
    for window in windows(pieces):
        text, at = window.text, max(window.start, done - window.offset)
        if not any(cue in text for cue in cues):
            continue
        while (cue := search(text, at)) and cue.start() < window.stop:
            start, end = text.rfind("\n", 0, cue.start()) + 1, text.find("\n", cue.start())
            end = len(text) if end < 0 else end
            at = end + 1
            if end - start >= _MARGIN:
                start = max(start, cue.start() - _AROUND_CUE)
                at, end = min(at, cue.end() + _AROUND_CUE // 2), min(end, cue.end() + _AROUND_CUE)
            done = window.offset + at
            yield text[start:end]
