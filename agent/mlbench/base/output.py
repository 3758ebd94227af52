"""What one process run printed, read from disk in bounded pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mlbench.base import limits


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
        """The text in pieces of whole lines, with plain newlines. A huge line is split."""
        left = self.size
        if not left:
            return
        with self.path.open("rb") as file:
            file.seek(self.start)
            while left > 0 and (block := file.read(min(left, limits.LOG_LINE_BYTES))):
                if not block.endswith(b"\n"):
                    block += file.readline(min(left - len(block), limits.LOG_LINE_BYTES))
                left -= len(block)
                yield _decode(block)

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


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "replace").replace("\r\n", "\n")
