"""How far each expected tensor is from each actual one, in the layout that fits best."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mlbench.tensors.pairing.layouts import Layout, layouts_between
from mlbench.tensors.pairing.sketch import Kind, Sketch
from mlbench.tensors.tensor import Array, Shape

EQUAL = 1e-9
"""The distance that float32's rounding explains. Unrelated tensors are about 1 apart."""
ROUNDED = 1e-6
"""The distance that float16 explains."""
SAME_TENSOR = 0.02
"""Under this distance it is the expected tensor, however wrong."""
FARTHEST = 4.0
_RESOLUTION = 1e-13
_SETTLED = 1e-3
"""A tensor that is this near another in one layout is not tried in further ones."""
_MASK = 1e4
_BLOCK = 128


class Distances:
    """The mean squared difference of two sketches, over the sum of their variances."""

    def __init__(self, expected: Sequence[Sketch], actual: Sequence[Sketch]) -> None:
        self.expected, self.actual = expected, actual
        self.table = np.full((len(actual), len(expected)), np.inf, np.float32)
        """A row for each actual tensor. Infinite where the sizes differ."""
        self._choice = np.zeros(self.table.shape, np.uint8)
        theirs = _groups(actual)
        with np.errstate(all="ignore"):
            for size, groups in _groups(expected).items():
                for columns in groups.values():
                    for rows in theirs[size].values():
                        self._fill(rows, columns)

    def layouts(self, row: int, column: int) -> list[Layout]:
        one = self.actual[row]
        possible = layouts_between(self.expected[column].shape, one.shape)
        return [layout for layout in possible if layout in one.layouts]

    def best_layout(self, row: int, column: int) -> Layout:
        return self.layouts(row, column)[int(self._choice[row, column])]

    def plausible_layouts(self, row: int, column: int) -> list[Layout]:
        """Those that the values do not rule out. A wrong tensor may fit a wrong layout best."""
        one, other, layouts = self.actual[row], self.expected[column], self.layouts(row, column)
        unscaled = _lacks_scale(one, other)
        points = _Points(one.samples[[one.layouts[layout] for layout in layouts]], unscaled)
        apart = points.distances(_Points(other.samples[:1], unscaled))[:, 0]
        return [layout for layout, far in zip(layouts, apart, strict=True) if far <= 4 * min(apart)]

    def _fill(self, rows: list[int], columns: list[int]) -> None:
        unscaled = _lacks_scale(self.actual[rows[0]], self.expected[columns[0]])
        right = _Points(np.stack([self.expected[at].samples[0] for at in columns]), unscaled)
        layouts = [self.actual[rows[0]].layouts[one] for one in self.layouts(rows[0], columns[0])]
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            samples = np.stack([self.actual[at].samples for at in block])
            best = _Points(samples[:, layouts[0]], unscaled).distances(right)
            choice = np.zeros(best.shape, np.uint8)
            for number, layout in enumerate(layouts[1:], 1):
                if not (open_rows := np.flatnonzero(best.min(1) > _SETTLED)).size:
                    break
                found = _Points(samples[open_rows, layout], unscaled).distances(right)
                so_far = best[open_rows]
                better = found < 0.8 * so_far  # a likelier layout wins a near tie
                best[open_rows] = np.where(better, found, so_far)
                choice[open_rows] = np.where(better, np.uint8(number), choice[open_rows])
            cells = np.ix_(block, columns)
            self.table[cells], self._choice[cells] = best, choice


def _lacks_scale(one: Sketch, other: Sketch) -> bool:
    return {one.kind, other.kind} == {"float", "quantized"}


def _groups(sketches: Sequence[Sketch]) -> dict[int, dict[tuple[Shape, Kind], list[int]]]:
    groups = defaultdict[int, dict[tuple[Shape, Kind], list[int]]](dict)
    for at, one in enumerate(sketches):
        groups[one.size].setdefault((one.shape, one.kind), []).append(at)
    return groups


def tamed(samples: Array) -> Array:
    """So that masks and outliers do not drown the other values."""
    values = np.clip(samples, -_MASK, _MASK).astype(np.float64)
    values[np.isnan(values)] = 0
    return np.asarray(np.arcsinh(values))


class _Points:
    def __init__(self, samples: Array, unscaled: bool) -> None:
        """Integers of an unknown scale are held against floats by their correlation."""
        values = (
            np.nan_to_num(samples).clip(-1e5, 1e5).astype(float) if unscaled else tamed(samples)
        )
        middle = values[:, : -2 if values.shape[1] > 2 else 2].mean(1, keepdims=True)
        values[:, -2:] = 0.2 * values[:, -2:] + 0.8 * middle  # any two tensors' extremes are alike
        if unscaled:
            values -= middle
            values /= np.maximum(values.std(1, keepdims=True), 1e-30)
        self.unscaled = unscaled
        self.mean = values.mean(1)
        self.centred = (values - self.mean[:, None]) / values.shape[1] ** 0.5
        self.variance = np.einsum("ij,ij->i", self.centred, self.centred)
        self.spread = self.variance + 1e-4 * self.mean**2 + 1e-60  # a constant has no variance

    def distances(self, other: "_Points") -> Array:
        table = (-2 * self.centred) @ other.centred.T
        table += self.variance[:, None]
        table += other.variance
        table += np.square(self.mean[:, None] - other.mean)
        table /= self.spread[:, None] + other.spread
        if self.unscaled:  # so that a tensor of its own kind comes first
            table = 2 * table + 1e-6
        return np.asarray(np.clip(table, _RESOLUTION, FARTHEST), np.float32)
