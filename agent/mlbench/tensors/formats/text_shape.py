"""The shape of numbers as text: from their brackets, or else from their lines."""

import re
from dataclasses import dataclass, field

from mlbench.base import limits
from mlbench.tensors.tensor import Shape

_BRACKET = re.compile(r"([\[\]])")


@dataclass
class Counting:
    """Whether words go up by one, as a table's header or index does."""

    start: float | None = None
    length: int = 0
    holds: bool = True

    def add(self, words: list[str]) -> None:
        for word in words if self.holds else ():
            try:
                value = float(word)
            except ValueError:
                value = 0.5
            self.start = value if self.start is None else self.start
            if not value.is_integer() or value != self.start + self.length:
                self.holds = False
                return
            self.length += 1


@dataclass
class Lines:
    count: int = 0
    rows: int = 0
    widths: set[int] = field(default_factory=set)
    on_this_line: int = 0
    first_row: Counting = field(default_factory=Counting)
    first_column: Counting = field(default_factory=Counting)

    def add(self, block: str) -> None:
        for at, line in enumerate(block.split("\n")):
            if at and self.on_this_line:
                self.widths.add(self.on_this_line)
                self.on_this_line = 0
            if not (words := line.split()):
                continue
            if not self.on_this_line:
                self.rows += 1
                self.first_column.add(words[:1])
            if self.rows == 1:
                self.first_row.add(words)
            self.on_this_line += len(words)
            self.count += len(words)

    @property
    def width(self) -> int | None:
        """None where the lines differ in length."""
        widths = (self.widths | {self.on_this_line}) - {0}
        return widths.pop() if len(widths) == 1 else None


def table_shape(rows: int, width: int) -> Shape:
    return (rows, width) if rows > 1 and width > 1 else (rows * width,)


@dataclass
class Brackets:
    open: list[int] = field(default_factory=lambda: [0])
    """How many items each open list has so far. The file itself is the outermost."""
    sizes: dict[int, int] = field(default_factory=dict)
    """By depth."""
    number_depths: set[int] = field(default_factory=set)
    regular: bool = True

    def add(self, written: str, block: str) -> None:
        """`block` is `written` with white space for each separator and bracket."""
        at = 0
        for part in _BRACKET.split(written) if self.regular else ():
            if part == "[":
                self.open[-1] += 1
                self.open.append(0)
            elif part == "]" and len(self.open) > 1:
                size = self.open.pop()
                self.regular = self.sizes.setdefault(len(self.open), size) == size
            elif count := len(block[at : at + len(part)].split()):
                self.open[-1] += count
                self.number_depths.add(len(self.open) - 1)
            at += len(part)
            if not self.regular or len(self.open) > limits.TENSOR_AXES + 1:
                self.regular = False
                return

    @property
    def unclosed(self) -> bool:
        return self.regular and len(self.open) > 1

    @property
    def shape(self) -> Shape | None:
        if not (self.regular and self.sizes and self.number_depths == {len(self.sizes)}):
            return None
        inner = tuple(self.sizes[depth] for depth in sorted(self.sizes))
        return inner if self.open[0] == 1 else (self.open[0], *inner)
