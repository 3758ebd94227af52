"""A benchmark's output as parsers see it: streamed, without logcat's columns or colours."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.base.search.windows import lines_with, windows
from mlbench.base.text import guess_encoding, one_line, without_terminal_codes
from mlbench.metrics.numbers import NUMBER, DecimalMark, read_number, scaled, unreadable

_PREFIX = re.compile(
    r"""^(?:\d{4}-\d\d-\d\dT[\d:.]+Z[ ])?                   # a workflow's raw log
    (?:
      (?:(?:\d{4}-)?\d\d-\d\d[ ][\d:.]+[ ]+)?               # logcat's time
      (?:\d+[ -]+\d+(?:/\S*)?[ ]+[VDIWEF][ /]|[VDIWEF]/)    # process, thread and level
      [^:\n]{0,80}:[ ]?                                     # tag
    )?""",
    re.MULTILINE | re.VERBOSE,
)
_INSIDE_OBJECT = r'\{\s*(?:"[^"\\\n]*(?:\\.[^"\\\n]*)*"[^{}"]*)+'
_FLAT_OBJECT = re.compile(_INSIDE_OBJECT + r"\}")


def row(template: str) -> re.Pattern[str]:
    """A regular expression in which `<name>` is a number, and a space is any white space."""
    spaced = template.replace(" ", r"\s*")
    return re.compile(re.sub(r"<(\w+)>", lambda slot: f"(?P<{slot[1]}>{NUMBER})", spaced))


def broken_row(line: str) -> CaseFault:
    """To pass over such a row would let its result escape the gates."""
    return unreadable(
        f'the row "{one_line(line.strip(), 60)}" is cut off, or has other output inside it.',
        'Write the results to a file of their own, and name that in "file".',
    )


@contextmanager
def as_utf8(path: Path) -> Iterator[Output]:
    """The file itself, or a copy of a pipe or of the UTF-16 that PowerShell saves."""
    with path.open("rb") as file:
        encoding = guess_encoding(file.peek(limits.KIB))
        if encoding == "utf-8-sig" and path.is_file():
            yield Output(path)
            return
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:
            text = TextIOWrapper(file, encoding, errors="replace")
            while copy.tell() <= limits.LOG_BYTES and (block := text.read(limits.MIB)):
                copy.write(block)
            copy.flush()
            yield Output(Path(copy.name))


@dataclass(frozen=True)
class Log:
    output: Output
    decimal: DecimalMark | None = None

    def number(self, printed: str) -> float:
        return read_number(printed, self.decimal)

    def figures(self, pattern: re.Pattern[str], line: str, scale: float = 1) -> dict[str, float]:
        """The numbers in the pattern's named groups; nothing if it does not match.

        Times, whose names end in `_ms`, are multiplied by `scale`.
        """
        match = pattern.search(line)
        return {
            name: scaled(self.number(text), scale if name.endswith("_ms") else 1)
            for name, text in (match.groupdict() if match else {}).items()
            # The deviation of a single iteration is printed as NaN.
            if text is not None and not (name == "stddev_ms" and "nan" in text.lower())
        }

    def lines(self, *cues: str) -> Iterator[str]:
        """The lines that hold one of the cues."""
        return (_PREFIX.sub("", line, count=1) for line in lines_with(cues, self._blocks()))

    def has(self, *cues: str) -> bool:
        """Far quicker than `lines` on a large log that is another tool's."""
        return any(cue in window.text for window in windows(self._blocks()) for cue in cues)

    def _blocks(self) -> Iterator[str]:
        # A log copied from a web page has no-break spaces.
        return (block.replace("\xa0", " ") for block in self.output.blocks())

    def objects(self, key: str) -> Iterator[dict[str, Any]]:
        """The innermost JSON objects that have the key, wherever they stand in the log.

        A JSON parser will not do, since other output lies around and between them.
        """
        cue, rest = f'"{key}"', ""
        for block in self._blocks():
            text = rest + block
            if cue in text:
                text = _PREFIX.sub("", without_terminal_codes(text))
                end = 0
                for match in _FLAT_OBJECT.finditer(text):
                    _refuse_stray(cue, text[end : match.start()])
                    end = match.end()
                    if cue in match[0] and key in (found := _load(cue, match[0])):
                        yield found
                text = text[end:]
            rest = text[-limits.METRIC_MATCH_BYTES :]
            _refuse_stray(cue, text[: len(text) - len(rest)])
        _refuse_stray(cue, rest)


def _broken(cue: str) -> Exception:
    return unreadable(
        f"the JSON around {cue} is cut off, or has other output inside it.",
        'Write it to a file of its own, and name that in "file".',
    )


def _refuse_stray(cue: str, text: str) -> None:
    if cue + ":" in text:
        raise _broken(cue)


def _load(cue: str, text: str) -> dict[str, Any]:
    try:
        found: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        raise _broken(cue) from None
    return found
