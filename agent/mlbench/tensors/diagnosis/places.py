"""Patterns in which only one part of the tensor is wrong: a tail, a channel, the borders."""

from collections.abc import Iterator
from math import log, prod
from typing import NamedTuple

import numpy as np

from mlbench.tensors.diagnosis.evidence import Evidence
from mlbench.tensors.diagnosis.order import channel_axes
from mlbench.tensors.outcome import Pattern
from mlbench.tensors.tensor import Array, Shape

LONGEST_TAIL = 64
WIDEST_BORDER = 3
CHANCE = 1e-4
"""A part is named only if scattered errors would fall inside it less often than this."""

# The least share of a part that must be wrong. Not all of it, as a ReLU hides errors.
_TAIL_FILL, _CHANNEL_FILL, _EDGE_FILL = 1 / 4, 1 / 20, 1 / 2
_MAP_SIDE = 16 + 2 * WIDEST_BORDER
_VECTOR_LANES = (4, 8, 16, 32, 64)


class _Part(NamedTuple):
    """A part of the tensor that holds every wrong element."""

    size: int
    alike: int
    """How many such parts the tensor has."""
    filled: bool
    """The errors spread over it, and are not a spot that happens to lie there."""
    name: str
    description: str


class _Spread:
    """How far the wrong elements reach."""

    def __init__(self, shape: Shape, layout: str | None) -> None:
        rank, self.layout = len(shape), layout
        self.shape, self.size, self.count = shape, prod(shape), 0
        self.reach = {
            axis: (shape[axis], 0) for axis in channel_axes(shape) if self._may_be(axis, "C")
        }
        """The lowest and the highest index."""
        self.runs = {prod(shape[-2:]): "plane", shape[-1]: "row"} | {self.size: ""}
        """By length, the stretches that a kernel may loop over."""
        self.places = {length: (length, 0) for length in self.runs}
        """The lowest and the highest place within such a stretch."""
        self.maps = {
            (low, low + 1): np.zeros([min(dim, _MAP_SIDE) for dim in shape[low : low + 2]], bool)
            for low in (rank - 2, rank - 3)
            if low >= 0 and self._may_be(low, "DHW") and self._may_be(low + 1, "DHW")
        }
        """By each pair of axes that may be height and width: where in a plane errors lie."""

    def _may_be(self, axis: int, letters: str) -> bool:
        return not self.layout or self.layout[axis] in letters

    def add(self, positions: Array) -> None:
        self.count += positions.size
        index = np.unravel_index(positions, self.shape)
        for axis, known in self.reach.items():
            self.reach[axis] = _widened(*known, index[axis])
        for length, known in self.places.items():
            self.places[length] = _widened(*known, positions % length)
        for plane, hits in self.maps.items():
            hits[tuple(_on_map(index[axis], self.shape[axis]) for axis in plane)] = True

    def parts(self) -> Iterator[_Part]:
        yield from self._tails()
        yield from self._channels()
        yield from self._borders()

    def _tails(self) -> Iterator[_Part]:
        for length, (lowest, highest) in self.places.items():
            tail, word = length - lowest, self.runs[length]
            # Three or four values along the last axis are more likely channels than a row.
            if tail > LONGEST_TAIL or 2 * tail >= length or (word and length <= 4):
                continue
            size = tail * (self.size // length)
            short = 4 * tail <= length or any(length % lanes == tail for lanes in _VECTOR_LANES)
            nears_the_end = 2 * (highest - lowest) >= tail - 1
            filled = short and nears_the_end and self.count >= _TAIL_FILL * size
            last = "the last element is" if tail == 1 else f"the last {tail} elements are"
            words = f"{f'in each {word} ' if word else ''}only {last} wrong, as in a vector tail"
            yield _Part(size, 1, filled, "tail", words)

    def _channels(self) -> Iterator[_Part]:
        for axis, (lowest, highest) in self.reach.items():
            if lowest == highest:
                size = self.size // self.shape[axis]
                what = "channel" if axis or self.layout else "sample or channel"
                words = f"only {what} {lowest} of axis {axis} is wrong"
                filled = self.count >= _CHANNEL_FILL * size
                yield _Part(size, self.shape[axis], filled, "channel", words)

    def _borders(self) -> Iterator[_Part]:
        for plane, hits in self.maps.items():
            depths = range(1, WIDEST_BORDER + 1)
            depth = next((deep for deep in depths if not hits[deep:-deep, deep:-deep].any()), 0)
            inside = [self.shape[axis] - 2 * depth for axis in plane]
            if not depth or min(inside) <= 2 * (depth - 1):
                continue
            edges = {
                axis: _wrong_edges(lines, depth)
                for axis, lines in zip(plane, (hits, hits.T), strict=True)
                if lines[:, depth:-depth].any()
            }
            planes = self.size // prod(self.shape[axis] for axis in plane)
            where = f"axes {list(plane)}" if len(edges) != 1 else f"axis {min(edges)}"
            words = f"only the borders are wrong, {depth} deep along {where}"
            size = self.size - planes * prod(inside)
            yield _Part(size, WIDEST_BORDER, self._are_borders(edges), "border", words)

    def _are_borders(self, edges: dict[int, int]) -> bool:
        """The first samples of a batch, or the first channels, lie at an edge too."""
        rank = len(self.shape)
        if 0 in edges and not self.layout:  # it may be the batch, unless a whole frame is wrong
            return sum(edges.values()) == 4
        if len(edges) != 1 or self.layout:
            return sum(edges.values()) >= (1 if self.layout else 2)
        ((axis, count),) = edges.items()
        surely_spatial = rank >= 4 and axis == rank - 2  # in NCHW and in NHWC
        return axis != rank - 3 and count >= (1 if surely_spatial else 2)


def _widened(lowest: int, highest: int, places: Array) -> tuple[int, int]:
    return min(lowest, int(places.min())), max(highest, int(places.max()))


def _on_map(index: Array, length: int) -> Array:
    """Lines near an edge keep their own place, and those between share theirs."""
    if length <= _MAP_SIDE:
        return index
    inner, room = length - 2 * WIDEST_BORDER, _MAP_SIDE - 2 * WIDEST_BORDER
    between = np.clip(index - WIDEST_BORDER, 0, inner)
    places: Array = index - between + between * room // inner
    return places


def _wrong_edges(lines: Array, depth: int) -> int:
    """Of the first and the last lines, between the corners."""
    bands = (lines[:depth, depth:-depth], lines[-depth:, depth:-depth])
    return sum(bool(band.any(axis=0).mean() >= _EDGE_FILL) for band in bands)


def region(evidence: Evidence) -> Pattern | None:
    """Errors just under the limit count too, or the crest of wide noise would look like a part."""
    if not evidence.shape:
        return None
    floor = min(evidence.measure.limit, evidence.max_error / 10)
    spread = _Spread(evidence.shape, evidence.layout)
    for piece in evidence.pieces():
        if (wrong := np.flatnonzero(piece.errors > floor)).size:
            spread.add(wrong + piece.start)
            if not any(spread.parts()):
                return None
    if not (count := spread.count):
        return None
    unlikely = [
        part
        for part in spread.parts()
        if part.filled
        and (
            count * log(part.size / spread.size) + log(part.alike) < log(CHANCE)
            or count == part.size >= 3
        )
    ]
    smallest = min(unlikely, key=lambda part: part.size, default=None)
    return Pattern(name=smallest.name, description=smallest.description) if smallest else None
