"""Draws the worst planes of a tensor one by one, where the whole picture is too coarse."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from mlbench.tensors.compare.scan import CHUNK
from mlbench.tensors.diagnosis.evidence import Evidence
from mlbench.tensors.diagnosis.picture import Canvas
from mlbench.tensors.outcome import Picture
from mlbench.tensors.storage import Bytes
from mlbench.tensors.tensor import Array, Shape
from mlbench.tensors.values import Values

MOST_PLANES = 6
MOST_READ = 1 << 24
"""Elements. Past this, no further plane is drawn."""


@dataclass
class _Plane:
    source: Values
    first: int
    stride: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.source.dtype

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        step, values = max(CHUNK // self.stride, 1), np.empty(count, self.dtype)
        for at in range(0, count, step):
            span = (min(step, count - at) - 1) * self.stride + 1
            block = self.source.read(self.first + (start + at) * self.stride, span)
            values[at : at + step] = block[:: self.stride]
        return values


def _plane_axes(shape: Shape, layout: str | None) -> list[int]:
    if layout and "HW" in layout:
        return [layout.index("H"), layout.index("W")]
    if not layout and len(shape) >= 3 and 1 < shape[-1] <= 4 < min(shape[-3:-1]):
        return [len(shape) - 3, len(shape) - 2]  # a picture, with its colours last
    return [axis for axis, dim in enumerate(shape) if dim > 1][-2:]


def worst_planes(evidence: Evidence, whole: Canvas) -> list[Picture]:
    shape, scan = evidence.shape, evidence.scan
    axes = _plane_axes(shape, evidence.layout)
    size = prod(shape[axis] for axis in axes)
    if size == scan.size or size < 16 or scan.size <= whole.error.size:
        return []
    stride = prod(shape[axes[1] + 1 :])
    ranked = np.argsort(-whole.error, kind="stable")[: np.count_nonzero(whole.error > 0)]
    positions = whole.positions[ranked]
    firsts = dict.fromkeys((positions - positions // stride % size * stride).tolist())
    pictures = []
    for first in list(firsts)[: min(MOST_PLANES, max(MOST_READ // (size * stride), 1))]:
        expected, actual = (_Plane(side, first, stride) for side in (scan.expected, scan.actual))
        plane = scan._replace(expected=expected, actual=actual, size=size)
        canvas = Canvas((shape[axes[0]], shape[axes[1]]), evidence.max_error)
        for piece in replace(evidence, scan=plane).pieces():
            canvas.add(piece)
        canvas.positions = np.where(canvas.positions < 0, -1, first + canvas.positions * stride)
        index = enumerate(np.unravel_index(first, shape))
        canvas.caption = f"[{', '.join(':' if axis in axes else str(at) for axis, at in index)}]"
        pictures.append(canvas.picture())
    return pictures
