"""The orders in which another runtime may hold the elements of one tensor."""

from functools import lru_cache
from itertools import permutations
from math import prod
from typing import NamedTuple

import numpy as np

from mlbench.tensors.tensor import Array, Shape

SAMPLES = 256
_ALL_ORDERS_UP_TO = 5
"""Axes. Past this, only one axis is moved."""


class Layout(NamedTuple):
    """`actual.reshape(stored).transpose(axes)` has the expected side's order."""

    stored: Shape
    axes: tuple[int, ...]

    @property
    def turns(self) -> bool:
        return list(self.axes) != sorted(self.axes)

    def words(self) -> str:
        rank = len(self.axes)
        if not self.turns:
            return ""
        if rank > 2 and self.axes in (_moved(rank, rank - 1, 0), _moved(rank, rank - 1, 1)):
            return "channels last"
        return "transposed"


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def as_stored(shape: Shape) -> Layout:
    return Layout(shape, tuple(range(len(shape))))


@lru_cache(maxsize=4096)
def layouts_between(expected: Shape, actual: Shape) -> tuple[Layout, ...]:
    """For squeezed shapes of one size, the likeliest first."""
    if sorted(expected) == sorted(actual):
        orders = _orders(len(actual), _ALL_ORDERS_UP_TO)
        found = [Layout(actual, axes) for axes in orders if _turned(actual, axes) == expected]
    else:  # one side has folded some axes into one
        found = [as_stored(actual), *(Layout(actual, axes) for axes in _orders(len(actual), 3))]
        found += [
            Layout(_turned(expected, tuple(np.argsort(axes))), axes)
            for axes in _orders(len(expected), 3)[1:]
        ]
    return tuple(dict.fromkeys([*found, as_stored(actual)]))


def _turned(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(shape[axis] for axis in axes)


def _moved(rank: int, axis: int, place: int) -> tuple[int, ...]:
    axes = [one for one in range(rank) if one != axis]
    return (*axes[:place], axis, *axes[place:])


def _orders(rank: int, all_up_to: int) -> list[tuple[int, ...]]:
    orders = [tuple(range(rank))]
    if rank > 1:
        last, channels = rank - 1, int(rank > 3)  # four axes that are not 1 begin with a batch
        moves = ((last, channels), (last, 1 - channels), (channels, last), (last, last - 1), (1, 0))
        orders += [_moved(rank, *move) for move in (*moves, (min(2, last), 1))]
    return list(dict.fromkeys([*orders, *(permutations(range(rank)) if rank <= all_up_to else ())]))


@lru_cache(maxsize=4096)
def sampled_positions(layout: Layout) -> Array:
    """Where the same elements of a tensor lie in this layout, whichever it is."""
    size = prod(layout.stored)
    if size <= SAMPLES:
        positions = np.arange(size)
    else:  # one from each stretch, at an offset that follows no axis
        edges = np.arange(SAMPLES + 1) * size // SAMPLES
        positions = edges[:-1] + (np.arange(1, SAMPLES + 1) ** 3 * 2654435761 >> 7) % np.diff(edges)
    if not layout.turns:
        return positions
    index = np.unravel_index(positions, _turned(layout.stored, layout.axes))
    stored = [index[layout.axes.index(axis)] for axis in range(len(index))]
    return np.asarray(np.ravel_multi_index(stored, layout.stored))
