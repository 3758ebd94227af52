"""Patterns in which only one part of the tensor is wrong: a tail, a channel, the borders."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log, prod

import numpy as np

from mlbench.tensors.diagnosis.evidence import Evidence
from mlbench.tensors.diagnosis.order import channel_axes
from mlbench.tensors.result import Pattern
from mlbench.tensors.tensor import Array, Shape

LONGEST_TAIL = 64
WIDEST_BORDER = 3
CHANCE = 1e-4
"""A part is named only if scattered errors would fall inside it less often than this."""


@dataclass
class _Spread:
    """How far the wrong elements reach."""

    shape: Shape
    count: int = 0
    first: int = 0
    lowest: dict[int, int] = field(default_factory=dict)
    highest: dict[int, int] = field(default_factory=dict)
    depths: dict[tuple[int, int], int] = field(default_factory=dict)
    """By each pair of axes that may be height and width, the farthest from an edge."""

    def add(self, positions: Array) -> None:
        self.first = self.first if self.count else int(positions[0])
        self.count += positions.size
        index = np.unravel_index(positions, self.shape)
        for axis, along in enumerate(index):
            self.lowest[axis] = min(self.lowest.get(axis, self.shape[axis]), int(along.min()))
            self.highest[axis] = max(self.highest.get(axis, 0), int(along.max()))
        rank = len(self.shape)
        for low in [rank - 2, *([rank - 3] if rank >= 3 else [])] if rank >= 2 else []:
            plane = (low, low + 1)
            inset = [np.minimum(index[at], self.shape[at] - 1 - index[at]) for at in plane]
            self.depths[plane] = max(self.depths.get(plane, 0), int(np.minimum(*inset).max()))

    def parts(self) -> Iterator[tuple[float, int, Pattern]]:
        """Each part that holds them all: its share of the tensor, and how many are like it."""
        shape, size = self.shape, prod(self.shape)
        if (tail := size - self.first) <= min(LONGEST_TAIL, size // 4):
            words = f"only {_last(tail)} wrong, as in a vector tail"
            yield tail / size, 1, Pattern(name="tail", description=words)
        tail = shape[-1] - self.lowest[len(shape) - 1]
        in_tail = tail <= min(LONGEST_TAIL, shape[-1] // 2 - 1) and size > shape[-1]
        for axis in channel_axes(shape):
            # In NCHW the last axis is the width, whose last column is a tail.
            last_column = axis == len(shape) - 1 and in_tail and shape[-1] > 4
            if self.lowest[axis] == self.highest[axis] and not last_column:
                words = f"only channel {self.lowest[axis]} of axis {axis} is wrong"
                yield 1 / shape[axis], shape[axis], Pattern(name="channel", description=words)
        if in_tail and self.highest[len(shape) - 1] == shape[-1] - 1:
            words = f"in each row only {_last(tail)} wrong, as in a vector tail"
            yield tail / shape[-1], 1, Pattern(name="tail", description=words)
        for plane, depth in self.depths.items():
            inside = [shape[axis] - 2 * (depth + 1) for axis in plane]
            if depth < WIDEST_BORDER and min(inside) > 2 * depth:
                share = 1 - prod(inside) / prod(shape[axis] for axis in plane)
                words = f"only the borders are wrong, {depth + 1} deep along axes {list(plane)}"
                yield share, WIDEST_BORDER, Pattern(name="border", description=words)


def _last(count: int) -> str:
    return "the last element is" if count == 1 else f"the last {count} elements are"


def region(evidence: Evidence) -> Pattern | None:
    """Errors just under the limit count too, or the crest of wide noise would look like a part."""
    if not evidence.shape:
        return None
    floor = min(evidence.measure.limit, evidence.max_error / 10)
    spread = _Spread(evidence.shape)
    for piece in evidence.pieces():
        if (wrong := np.flatnonzero(piece.errors > floor)).size:
            spread.add(wrong + piece.start)
            if spread.count > 4 * LONGEST_TAIL and not any(spread.parts()):
                return None
    if spread.count < 2:
        return None
    size = evidence.scan.size
    unlikely = [
        (share, pattern)
        for share, alike, pattern in spread.parts()
        if spread.count * log(share) + log(alike) < log(CHANCE) or spread.count == share * size >= 3
    ]
    return min(unlikely, key=lambda part: part[0])[1] if unlikely else None
