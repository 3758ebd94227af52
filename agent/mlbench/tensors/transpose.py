"""Transposes a tensor of any size in bounded memory, tile by tile, into temporary storage."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import product
from math import prod

import numpy as np

from mlbench.tensors.storage import temporary
from mlbench.tensors.tensor import Shape
from mlbench.tensors.values import InMemory, Stored, Values

TILE_BYTES = 2 << 20


def transposed(values: Values, shape: Shape, axes: Sequence[int], resources: ExitStack) -> Values:
    """What `numpy.transpose(values.reshape(shape), axes)` holds."""
    moved = [axis for axis in axes if shape[axis] > 1]
    if moved == sorted(moved) or not prod(shape):
        return values
    width = values.dtype.itemsize
    if prod(shape) * width <= TILE_BYTES:
        whole = values.read(0, prod(shape)).reshape(shape).transpose(axes)
        return InMemory(np.ascontiguousarray(whole), values.dtype)
    storage = temporary(prod(shape) * width, resources)
    tile = _tile(shape, axes, max(TILE_BYTES // width, 1))
    for corner in product(*map(range, [0] * len(shape), shape, tile)):
        extent = [min(step, dim - at) for step, dim, at in zip(tile, shape, corner, strict=True)]
        block = np.empty(prod(extent), values.dtype)
        for inside, outside, count in _runs(shape, corner, extent):
            block[inside : inside + count] = values.read(outside, count)
        data = np.ascontiguousarray(block.reshape(extent).transpose(axes)).ravel().view(np.uint8)
        turned = ([sizes[axis] for axis in axes] for sizes in (shape, corner, extent))
        for inside, outside, count in _runs(*turned):
            storage.write(data[inside * width : (inside + count) * width], outside * width)
    return Stored(storage, values.dtype)


def _tile(shape: Shape, axes: Sequence[int], budget: int) -> list[int]:
    """Grows along the innermost axes of source and target in turn, so both get long runs."""
    tile = [1] * len(shape)
    while prod(tile) * 2 <= budget and tuple(tile) != shape:
        order = min((range(len(shape)), axes), key=lambda order: _run(shape, tile, order))
        axis = next(axis for axis in reversed(order) if tile[axis] < shape[axis])
        tile[axis] = min(2 * tile[axis], shape[axis])
    return tile


def _run(shape: Sequence[int], extent: Sequence[int], order: Sequence[int]) -> int:
    """How many of a tile's elements lie side by side."""
    length = 1
    for axis in reversed(order):
        length *= extent[axis]
        if extent[axis] < shape[axis]:
            break
    return length


def _runs(
    shape: Sequence[int], corner: Sequence[int], extent: Sequence[int]
) -> Iterator[tuple[int, int, int]]:
    """For each run of a tile: its start in the tile, its start in the tensor, its length."""
    length = _run(shape, extent, range(len(shape)))
    inside = np.arange(0, prod(extent), length)
    index = [at + low for at, low in zip(np.unravel_index(inside, extent), corner, strict=True)]
    outside = np.atleast_1d(np.ravel_multi_index(index, shape))
    for here, there in zip(inside.tolist(), outside.tolist(), strict=True):
        yield here, there, length
