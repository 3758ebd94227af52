"""Tells a tensor that a converter inserted from a layer that is wrong.

A converter may compute one operator in other steps than the model, such as 1/sqrt(x) for sqrt(x).
Such a step differs from every expected tensor, yet all that follows it is right.
"""

from collections.abc import Collection

import numpy as np

from mlbench.tensors.pairing.anchors import Backbone, Pairs
from mlbench.tensors.pairing.distances import SAME_TENSOR, Distances
from mlbench.tensors.pairing.gaps import fused
from mlbench.tensors.pairing.sketch import Sketch
from mlbench.tensors.tensor import Array

_REORDERED = 3
_LOOK_BACK = 4


def inserted(
    distances: Distances, backbone: Backbone, pairs: Pairs, repeats: Collection[int]
) -> list[int]:
    """The actual tensors among `pairs` that are better explained as a converter's own steps."""
    table = distances.table
    doubtful = [
        row
        for row, column in pairs.items()
        if table[row, column] >= SAME_TENSOR and backbone.heals(row, float(table[row, column]))
    ]
    sure = {row: pairs[row] for row in pairs.keys() - doubtful}
    rows = [row for row in range(len(table)) if row not in sure and row not in repeats]
    columns = sorted({*range(table.shape[1])} - {*sure.values()})
    return [
        row
        for row in doubtful
        if not _takes_its_place(distances, backbone, sure, (row, pairs[row]), (rows, columns))
    ]


def _takes_its_place(
    distances: Distances,
    backbone: Backbone,
    sure: Pairs,
    pair: tuple[int, int],
    free: tuple[list[int], list[int]],
) -> bool:
    row, column = pair
    one, other = distances.actual[row], distances.expected[column]
    if np.isnan(one.samples[0]).any():
        return True
    flat = min(len(one.shape), len(other.shape)) < 2
    if not other.telling or not (flat or sorted(one.shape) == sorted(other.shape)):
        return False
    movable = not (backbone.exact_order and fused(distances, sure, [column])[0])
    if backbone.crossings([row], [column])[0, 0] > _REORDERED * movable:
        return False
    rivals = _beside(backbone.rows, row, free[0]) & np.isfinite(distances.table[free[0], column])
    places = _beside(backbone.columns, column, free[1]) & np.isfinite(distances.table[row, free[1]])
    if rivals.sum() > places.sum():
        return False
    if (factor := _factor(distances, row, column)) is not None:
        return not _scales_attention(factor, distances)
    return not any(_follows(one, source) for source in distances.actual[:row][-_LOOK_BACK:])


def _beside(anchors: list[int], place: int, others: list[int]) -> Array:
    """Which of `others` lie between the same two anchors."""
    rest = [anchor for anchor in anchors if anchor != place]
    return np.asarray(np.searchsorted(rest, others) == np.searchsorted(rest, place))


def _factor(distances: Distances, row: int, column: int) -> float | None:
    """By which the actual tensor is the expected one scaled, if it is."""
    one = distances.actual[row]
    right = distances.expected[column].samples[0, :-2].astype(np.float64)
    for layout in distances.layouts(row, column):
        values = one.samples[one.layouts[layout], :-2].astype(np.float64)
        factor = values @ right / (right @ right)
        if np.square(values - factor * right).sum() < 1e-3 * (values @ values):
            return float(factor)
    return None


def _scales_attention(factor: float, distances: Distances) -> bool:
    """Converters move the 1/sqrt(head size) of attention between queries, keys and scores."""
    sizes = {one.shape[-1] for one in distances.expected if len(one.shape) > 2}
    scales = [size**power for size in sizes if size >= 8 for power in (-0.5, -0.25, 0.25, 0.5)]
    return any(abs(factor / scale - 1) < 0.005 for scale in scales)


def _follows(one: Sketch, source: Sketch) -> bool:
    """Whether it is a rising or a falling function of the source, element by element."""
    if one.size != source.size or not (one.telling and source.telling):
        return False
    steps = np.diff(one.samples[0, :-2][np.argsort(source.samples[0, :-2], kind="stable")])
    return bool((steps >= 0).all() or (steps <= 0).all())
