"""The one place where text becomes Markdown, as GitHub reads it."""

import re
from collections.abc import Iterable

from mlbench.reports.wording import LINE_WIDTH, safe_line

_PIECE = re.compile(r"[\w./:@#%?=+-]+|[\\`*\[\]<>|~&$]")
# GitHub finds mentions, references, addresses and emoji after it has parsed the Markdown, so a
# backslash does not stop them. It leaves code alone.
_LIVE = re.compile(r"[@#]|://|www\.|\bgh-\d|:[a-z+_-][\w+-]*:|:\d+:(?!\d)", re.IGNORECASE)
_EDGE_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+=](?![\d.]))")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "`": "&#96;", "\\": "&#92;"}


def escape(text: str, width: int = LINE_WIDTH) -> str:
    """One line that shows as it was written and does nothing, in a table's cell too."""
    line = _PIECE.sub(_inert, safe_line(text, width).strip())
    return _BLOCK_START.sub(r"\1\\\2", line)


def _inert(match: re.Match[str]) -> str:
    piece = match[0]
    if piece in _ENTITIES:
        return _ENTITIES[piece]
    if piece in "*[]|~$":
        return f"\\{piece}"
    return f"`{piece}`" if _LIVE.search(piece) else _EDGE_UNDERSCORE.sub(r"\\_", piece)


def code(text: str, width: int = 200, *, in_table: bool = False) -> str:
    line = safe_line(text, width).strip() or " "
    fence = _fence(line, 1)
    pad = " " if "`" in line else ""
    return fence + pad + (line.replace("|", "\\|") if in_table else line) + pad + fence


def code_block(lines: Iterable[str], language: str = "text", width: int = 300) -> str:
    text = "\n".join(safe_line(line, width) for line in lines)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def table(header: list[str], alignment: str, rows: Iterable[list[str]]) -> str:
    """Cells are Markdown already. `alignment` has an l, c or r for each column."""
    rules = [{"l": ":--", "c": ":-:", "r": "--:"}[letter] for letter in alignment]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rules, *rows))


def folded(title: str, content: str) -> str:
    """`title` is our own words, never a user's or a device's. `content` is Markdown already."""
    return f"<details><summary>{title}</summary>\n\n{content}\n\n</details>"


def size(block: str) -> int:
    """In bytes, with the blank line after it."""
    return len(block.encode()) + 2
