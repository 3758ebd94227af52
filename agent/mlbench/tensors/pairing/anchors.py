"""Anchors: the pairs that values alone show, and what they tell about the tensors around them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from mlbench.tensors.pairing.distances import EQUAL, Distances
from mlbench.tensors.tensor import Array

Pairs = dict[int, int]
"""The expected tensor for an actual one, each by its place in its side's order."""

_NEAR = 0.5
_CHANCE = 1e-9
_NEIGHBOURS = 8


def beyond_chance(distances: Distances, row: int, column: int) -> bool:
    """n unrelated values come within a distance d about once in d ** (-n / 2) tries."""
    one, other = distances.actual[row], distances.expected[column]
    limit = min(_NEAR, _CHANCE ** (2 / max(one.variety, other.variety)))
    return one.telling and other.telling and bool(distances.table[row, column] < limit)


def find_anchors(distances: Distances, chosen: Mapping[int, int]) -> Pairs:
    """Two tensors that are each other's nearest. Equal tensors pair up in their order."""
    table, pairs = distances.table, dict(chosen)
    taken = set(pairs.values())
    twins = defaultdict[tuple[int, int], list[int]](list)
    for column, one in enumerate(distances.expected):
        twins[one.content].append(column)
    nearest = table.min(0) * 1.001
    for row, least in enumerate(table.min(1)):
        if row in pairs or least >= _NEAR:
            continue
        tied = np.flatnonzero(table[row] <= np.minimum(nearest, least * 1.001)).tolist()
        free = (
            column
            for content in dict.fromkeys(distances.expected[at].content for at in tied)
            for column in twins[content]
            if column not in taken and table[row, column] <= 3 * least
        )
        if (column := next(free, -1)) >= 0 and beyond_chance(distances, row, column):
            pairs[row] = column
            taken.add(column)
    return pairs


class Backbone:
    """The longest run of anchors that both sides have in the same order."""

    def __init__(self, distances: Distances, anchors: Pairs, chosen: Collection[int]) -> None:
        rows = sorted(anchors)
        columns = [anchors[row] for row in rows]
        self.ordered = len(rows) < 4 or bool(np.corrcoef(rows, columns)[0, 1] > 0.7)
        """Whether the sides' orders have to do with each other. Folders may have none."""
        rising = _longest_rise(columns) if self.ordered else []
        self.rows, self.columns = [rows[at] for at in rising], [columns[at] for at in rising]
        self.exact_order = len(rising) == len(rows)
        self._found = [row for row in self.rows if row not in chosen]
        self._levels = [float(distances.table[row, anchors[row]]) for row in self._found]

    def crossings(self, rows: Sequence[int], columns: Sequence[int]) -> Array:
        """How many of its anchors each pair would cross."""
        ours, theirs = np.searchsorted(self.rows, rows), np.searchsorted(self.columns, columns)
        return np.asarray(np.abs(np.subtract.outer(ours, theirs, dtype=np.int32)))

    def level_before(self, row: int) -> float | None:
        """The usual distance of the anchors before an actual tensor."""
        at = bisect_left(self._found, row)
        return _upper_middle(self._levels[max(at - _NEIGHBOURS, 0) : at])

    def closest_after(self, row: int) -> float:
        at = bisect_left(self._found, row + 1)
        return min(self._levels[at : at + _NEIGHBOURS // 2], default=1)

    def heals(self, row: int, distance: float) -> bool:
        """What follows an actual tensor shows no trace of an error of this size in it."""
        at = bisect_left(self._found, row + 1)
        after, before = _upper_middle(self._levels[at : at + _NEIGHBOURS]), self.level_before(row)
        if after is None or after > distance / 10:
            return False
        return after <= max(EQUAL, 1e-4 * distance if before is None else 30 * before)


def _upper_middle(levels: Sequence[float]) -> float | None:
    return sorted(levels)[2 * len(levels) // 3 - (len(levels) == 3)] if levels else None


def _longest_rise(numbers: Sequence[int]) -> list[int]:
    tails: list[int] = []
    previous: list[int] = []
    for at, number in enumerate(numbers):
        length = bisect_left(tails, number, key=numbers.__getitem__)
        previous.append(tails[length - 1] if length else -1)
        tails[length : length + 1] = [at]
    rise = tails[-1:]
    while rise and previous[rise[-1]] >= 0:
        rise.append(previous[rise[-1]])
    return rise[::-1]
