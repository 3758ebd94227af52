"""What stands around the numbers of a text file: a table's header, or a printed `tensor(...)`."""

import re
from typing import NamedTuple

from mlbench.base import limits

TABLE_SUFFIXES = (".csv", ".tsv")
MOST_TITLE_LINES = 10

_OPENING = re.compile(
    r"\s*(?:Parameter containing:\s*)?(?:(?:np|numpy|torch|tf)\.)?(?:[Tt]ensor|[Aa]rray)\("
)
CLOSING_STARTS = re.compile(r"\b[a-z_]+=|\)")
CLOSING = re.compile(r"(?:\w+=(?:\([^()]*\)|<[^<>]*>|[^\s,()]+)(?:,\s*|(?=\))))*\)\s*")
"""As in `, device='cuda:0', grad_fn=<AddBackward0>)`, after its first comma."""

_CELL_BORDER = re.compile(r"[,;\t]")
_LIKE_A_VALUE = re.compile(
    r"[-+−\[#]|\.?\d|(?:nan|inf|infinity|true|false|na|n/a|null|none)\b|.*\d\.\d", re.IGNORECASE
)
_COMMENT_LINE = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")


class Frame(NamedTuple):
    skipped: int = 0
    """Characters before the numbers."""
    first_line: int = 1
    printed: bool = False
    titled: bool = False
    indexed: bool = False
    """The header's corner is empty, so the first column holds the names of the rows."""


def frame_of(path: str, encoding: str, head: str) -> Frame:
    if opening := _OPENING.match(head):
        return Frame(opening.end(), opening[0].count("\n") + 1, printed=True)
    frame = Frame()
    if not path.lower().endswith(TABLE_SUFFIXES):
        return frame
    skipped = 0
    with open(path, encoding=encoding, errors="replace") as stream:
        for number in range(1, MOST_TITLE_LINES + 1):
            line = stream.readline(limits.MIB)
            skipped += len(line)
            cells = [cell.strip(' "\n') for cell in _CELL_BORDER.split(line)]
            if not line.endswith("\n"):
                break
            if any(cells) and not _COMMENT_LINE.match(line):
                if not _is_header(cells):
                    break
                frame = Frame(skipped, number + 1, titled=True, indexed=not cells[0])
    return frame


def _is_header(cells: list[str]) -> bool:
    """Names; or, after a corner, the numbers that pandas gives to columns."""
    corner, *rest = cells
    counting = rest == [str(at) for at in range(len(rest))]
    return not any(map(_LIKE_A_VALUE.match, [corner] if counting else cells))
