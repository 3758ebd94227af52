"""What one process run printed, read from disk in bounded pieces."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mlbench.base import limits
from mlbench.base.text import guess_encoding

_NEWLINE = re.compile(r"\r+\n?")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# The start of a colour code, a character or a line end.
_UNFINISHED = re.compile(rb"(?:\x1b[^\x1b\n]*|[\xc0-\xff][\x80-\xbf]*|\r+)\Z")
_LONGEST_UNFINISHED = 32


@dataclass(frozen=True)
class Output:
    """The bytes `start` to `end` of a log file; `end=None` is the file's end."""

    path: Path
    start: int = 0
    end: int | None = None

    @property
    def size(self) -> int:
        return (self.path.stat().st_size if self.end is None else self.end) - self.start

    def blocks(self) -> Iterator[str]:
        """The text in pieces of whole lines, with plain newlines. A huge line is split.

        Zero bytes are dropped, which makes the ASCII in UTF-16 readable wherever it stands.
        """
        for piece in self._pieces():
            for noise in (b"\0", *_BYTE_ORDER_MARKS):
                piece = piece.replace(noise, b"") if noise[0] in piece else piece
            yield _with_newlines(piece.decode("utf-8", "replace"))

    def wide_blocks(self) -> Iterator[str]:
        """The same with every character right, if it begins as UTF-16 or UTF-32; else nothing."""
        encoding = guess_encoding(next(self._pieces(), b"")[: limits.KIB])
        if encoding != "utf-8-sig":
            yield from map(_with_newlines, codecs.iterdecode(self._pieces(), encoding, "replace"))

    def _pieces(self) -> Iterator[bytes]:
        left = self.size
        if not left:
            return
        with self.path.open("rb") as file:
            file.seek(self.start)
            while left > 0 and (piece := file.read(min(left, limits.LOG_LINE_BYTES))):
                if not piece.endswith(b"\n"):
                    piece += file.readline(min(left - len(piece), limits.LOG_LINE_BYTES))
                near_end = max(len(piece) - _LONGEST_UNFINISHED, 1)
                if len(piece) < left and (rest := _UNFINISHED.search(piece, near_end)):
                    file.seek(-len(rest[0]), 1)
                    piece = piece[: rest.start()]
                left -= len(piece)
                yield piece

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from block.removesuffix("\n").split("\n")

    def head(self, size: int) -> str:
        return self._read(self.start, min(size, self.size))

    def tail(self, size: int) -> str:
        size = min(size, self.size)
        return self._read(self.start + self.size - size, size)

    def _read(self, offset: int, size: int) -> str:
        if not size:
            return ""
        with self.path.open("rb") as file:
            file.seek(offset)
            return _decode(file.read(size))


def _with_newlines(text: str) -> str:
    """Serial lines and old adb end a line with \\r\\r\\n, and progress bars with \\r alone."""
    return _NEWLINE.sub("\n", text) if "\r" in text else text


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "replace").replace("\r\n", "\n")
