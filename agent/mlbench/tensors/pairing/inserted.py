"""Tells a tensor that a converter inserted from a layer that is wrong.

A converter may compute an operator in other steps than the model, such as 1/sqrt(x) for sqrt(x).
Such a step differs from every expected tensor, yet all that follows it is right. That alone does
not excuse a tensor: there must also be a sign of the rewriting.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from mlbench.tensors.pairing.anchors import Backbone, Pairs
from mlbench.tensors.pairing.distances import ROUNDED, SAME_TENSOR, Distances
from mlbench.tensors.pairing.gaps import FUSED, fused
from mlbench.tensors.pairing.sketch import Sketch, repeats
from mlbench.tensors.tensor import Array

_REORDERED = 3
_LOOK_BACK = 5


def inserted(
    distances: Distances, backbone: Backbone, pairs: Pairs, harmless: Collection[int]
) -> list[int]:
    """The actual tensors among `pairs` that are better explained as a converter's own steps.

    Of the `harmless` ones it is already known that what follows them is right.
    """
    apart = {row: float(distances.table[row, column]) for row, column in pairs.items()}
    loose = [row for row, far in apart.items() if far > ROUNDED]
    healed = {row for row in loose if row in harmless or backbone.heals(row, apart[row])}
    passed_by = {row for row in loose if backbone.closest_after(row) < apart[row] / 100}
    leading = _leading(apart, distances)
    found = {row for row in loose if _lacks_a_factor(distances, pairs, row)}
    if doubtful := {*healed, *passed_by, *leading}:
        gap = _Gap.of(distances, backbone, pairs, doubtful)
        found |= {row for row in leading if gap.is_the_input(row)}
        found |= {row for row in healed | passed_by if gap.is_taken_apart(row)}
        found |= {row for row in healed - found if apart[row] >= SAME_TENSOR and gap.is_a_step(row)}
    return sorted(found)


def _lacks_a_factor(distances: Distances, pairs: Pairs, row: int) -> bool:
    """The next tensor is this one times a constant, and the model has no such step there."""
    if row + 1 not in pairs or distances.table[row, pairs[row]] < SAME_TENSOR:
        return False
    ours, theirs = (
        _multiple(one.samples[0], other.samples[0]) if one.size == other.size else None
        for one, other in (
            distances.actual[row : row + 2],
            [distances.expected[pairs[at]] for at in (row, row + 1)],
        )
    )
    return ours is not None and abs(ours - 1) > 0.01 and theirs is None


def _leading(apart: Mapping[int, float], distances: Distances) -> list[int]:
    """The first few paired tensors, if a far closer pair follows them."""
    rows = sorted(row for row in apart if distances.actual[row].telling)[:_LOOK_BACK]
    for at, row in enumerate(rows[1:], 1):
        if apart[row] < min(SAME_TENSOR, *(apart[one] / 30 for one in rows[:at])):
            return [one for one in rows[:at] if apart[one] > ROUNDED]
    return []


class _Gap(NamedTuple):
    distances: Distances
    backbone: Backbone
    pairs: Pairs
    sure: Pairs
    rows: Array
    """With `columns`, the tensors that have no sure partner."""
    columns: Array
    copies: Mapping[int, int]

    @classmethod
    def of(
        cls, distances: Distances, backbone: Backbone, pairs: Pairs, doubtful: set[int]
    ) -> "_Gap":
        sure = {row: pairs[row] for row in pairs.keys() - doubtful}
        copies = repeats(distances.actual, pairs)
        rows = sorted({*range(len(distances.actual))} - {*sure, *copies})
        columns = sorted({*range(len(distances.expected))} - {*sure.values()})
        return cls(distances, backbone, pairs, sure, np.array(rows), np.array(columns), copies)

    def is_the_input(self, row: int) -> bool:
        """Dumps often start with a copy of the input, which resembles a fused first operator."""
        following, column = min(self.sure, default=-1), self.pairs[row]
        if following < row or not self.backbone.ordered:
            return False
        if column > self.sure[following]:
            is_split = row in self.copies.values()
            return is_split or (self.backbone.exact_order and self.backbone.heals(row, 1))
        rivals, places = self._crowd(row, column)
        return places > rivals and bool(self.distances.table[following, column] < FUSED)

    def is_taken_apart(self, row: int) -> bool:
        """It lies among steps that the model lacks, such as a normalization's means and roots."""
        actual = self.distances.actual
        one, source = actual[row], self.copies.get(row - 1, row - 1)
        if not row or not self.backbone.ordered or np.isnan(one.samples[0]).any():
            return False
        is_reduced = any(actual[source].size * axis == one.size for axis in one.shape)
        if is_reduced and source not in self.sure and actual[source].telling:
            return True
        rivals, places = self._crowd(row, self.pairs[row])
        return rivals > places and _follows(one, actual[source])

    def is_a_step(self, row: int) -> bool:
        distances, column = self.distances, self.pairs[row]
        one = distances.actual[row]
        if np.isnan(one.samples[0]).any():
            return False
        if not self._fits_the_gap(row, column):
            return True
        if (factor := _factor(distances, row, column)) is not None:
            return _scales_attention(factor, distances)
        return any(_follows(one, source) for source in distances.actual[:row][-_LOOK_BACK:])

    def _fits_the_gap(self, row: int, column: int) -> bool:
        distances, backbone = self.distances, self.backbone
        one, other = distances.actual[row], distances.expected[column]
        flat = min(len(one.shape), len(other.shape)) < 2
        if not other.telling or not (flat or sorted(one.shape) == sorted(other.shape)):
            return False
        movable = not (backbone.exact_order or fused(distances, self.sure, [column])[0])
        rivals, places = self._crowd(row, column)
        return (
            rivals <= places and backbone.crossings([row], [column])[0, 0] <= _REORDERED * movable
        )

    def _crowd(self, row: int, column: int) -> tuple[int, int]:
        """The actual and the expected tensors of this size in the same gap."""
        table, backbone = self.distances.table, self.backbone
        rivals = _beside(backbone.rows, row, self.rows) & np.isfinite(table[self.rows, column])
        places = _beside(backbone.columns, column, self.columns)
        return int(rivals.sum()), int((places & np.isfinite(table[row, self.columns])).sum())


def _beside(anchors: list[int], place: int, others: Array) -> Array:
    """Which of `others` lie between the same two anchors."""
    rest = [anchor for anchor in anchors if anchor != place]
    return np.asarray(np.searchsorted(rest, others) == np.searchsorted(rest, place))


def _factor(distances: Distances, row: int, column: int) -> float | None:
    """By which the actual tensor is the expected one scaled, if it is."""
    one, other = distances.actual[row], distances.expected[column]
    rows = (one.samples[one.layouts[layout]] for layout in distances.layouts(row, column))
    return next(filter(None, (_multiple(values, other.samples[0]) for values in rows)), None)


def _multiple(samples: Array, of: Array) -> float | None:
    values, base = samples[:-2].astype(np.float64), of[:-2].astype(np.float64)
    factor = values @ base / (base @ base)
    fits = np.square(values - factor * base).sum() < 1e-3 * values.var() * values.size
    return float(factor) if fits and values.size >= 8 else None


def _scales_attention(factor: float, distances: Distances) -> bool:
    """Converters move the 1/sqrt(head size) of attention between queries, keys and scores."""
    shapes = {one.shape for one in distances.expected if len(one.shape) > 2}
    scores = {shape[:-1] for shape in shapes if shape[-1] == shape[-2]}
    sizes = {shape[-1] for shape in shapes if shape[:-1] in scores and shape[-1] != shape[-2]}
    scales = [size**power for size in sizes for power in (-0.5, -0.25, 0.25, 0.5)]
    return any(abs(factor / scale - 1) < 0.005 for scale in scales)


def _follows(one: Sketch, source: Sketch) -> bool:
    """Whether it is a rising or a falling function of the source, element by element."""
    if one.size != source.size or one.size < 8 or not (one.telling and source.telling):
        return False
    steps = np.diff(one.samples[0, :-2][np.argsort(source.samples[0, :-2], kind="stable")])
    return bool((steps >= 0).all() or (steps <= 0).all())
