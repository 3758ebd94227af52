"""Holds an operator's error against its noise: as a whole, slice by slice, and for structure."""

from collections.abc import Callable, Iterator
from itertools import chain
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from mlbench.tensors.replay.noise.variance import Noise, glance, typical
from mlbench.tensors.tensor import Array

# In standard deviations. A value that went through three roundings is off by at most 3, and a
# normal variable passes 6 once in 500 million draws. Slices get more, since a tensor has many,
# and one element far more, since its partial sums may be several times their usual size.
WHOLE, SLICE, ELEMENT, CHANCE = 2.5, 4.0, 16.0, 6.0
FAINT = 0.05
"""Half of all roundings are over 0.67 standard deviations. This leaves room for a generous σ."""
_FITTED = 16
"""A line through fewer values would take up their noise too."""
_LEAST_VARIANCE = np.float32(1e-37)

Test = Literal["size", "element", "scale", "offset"]


class Excess(NamedTuple):
    ratio: float
    """The error over what is allowed. Over 1 fails."""
    test: Test = "size"
    axis: int | None = None
    at: int = 0
    """The slice along `axis`."""
    amount: float = 0
    """The fitted scale less 1, or the offset."""


class Residual(NamedTuple):
    """Finite float32 arrays of one shape."""

    expected: Array
    error: Array
    noise: Noise

    def deviations(self) -> Array:
        return np.asarray(self.error / np.sqrt(self.noise.variance + _LEAST_VARIANCE))


Ratios = Callable[[Array], Array]
"""From each slice's count of independent elements to its error over what is allowed."""


def worst_excess(residual: Residual) -> Excess:
    deviations = residual.deviations()
    squares = np.minimum(deviations * deviations, np.float32(1e30))
    found = [_pooled(residual)]
    for axis in _groupings(squares.shape):
        rms = np.sqrt(_sums(squares, axis) / _slice_size(squares.shape, axis))
        base, few = (WHOLE, 2) if axis is None else (SLICE, 4)

        def ratios(count: Array, rms: Array = rms, base: float = base, few: int = few) -> Array:
            return np.asarray(rms / (base + few / np.sqrt(count)))

        found.append(_worst_slice(residual, axis, ratios))
    found.append(Excess(float(np.sqrt(squares.max())) / ELEMENT, "element"))
    if residual.noise.shared < 0.5:  # otherwise the size alone shows whatever a structure would
        found += _structures(residual)
    return max(found, key=lambda one: one.ratio)


def is_like_rounding(residual: Residual) -> bool:
    """A scale, an offset or a few wrong places may be as large as rounding, but leave no noise."""
    used = (residual.expected != 0) | (residual.error != 0)
    axes = (one for one in _groupings(used.shape) if _slice_size(used.shape, one) >= _FITTED)
    rests = chain([residual.error], (_unfitted(residual, used, axis) for axis in axes))
    deviations = (residual._replace(error=rest).deviations()[used] for rest in rests)
    return bool(used.any()) and all(np.median(np.abs(glance(one))) > FAINT for one in deviations)


def _unfitted(residual: Residual, used: Array, axis: int | None) -> Array:
    """The error without the offset and the scale that fit each slice best."""
    within = tuple(one for one in range(used.ndim) if one != axis)

    def mean(values: Array) -> Array:
        count = np.maximum(used.sum(within, keepdims=True), 1)
        return np.asarray((values * used).sum(within, np.float64, keepdims=True) / count)

    right, error = (one - mean(one) for one in (residual.expected, residual.error))
    return np.asarray(error - right * mean(right * error) / (mean(right * right) + 1e-300))


def _pooled(residual: Residual) -> Excess:
    """Sees a fault in the largest elements, which many small ones would dilute."""
    variance = residual.noise.variance.astype(np.float64).reshape(-1) + 1e-37
    error = residual.error.astype(np.float64).reshape(-1)
    whole = variance.sum()
    rms, weighty = np.sqrt(error @ error / whole), whole**2 / (variance @ variance)

    def ratios(count: Array) -> Array:
        return np.asarray(rms / (WHOLE + 3 / np.sqrt(np.minimum(count, weighty))))

    return _worst_slice(residual, None, ratios)


def _structures(residual: Residual) -> Iterator[Excess]:
    """Fits an offset and a scale. Independent roundings average out of both, and faults do not."""
    variance = residual.noise.variance
    unit = np.float32(np.sqrt(typical(variance)) or 1)
    deviation = np.sqrt(variance) / unit
    weights = 1 / (deviation * deviation + 1)
    shapes: dict[Test, Array] = {"offset": weights, "scale": weights * residual.expected / unit}
    for test, shape in shapes.items():
        along, spread = shape * residual.error / unit, np.abs(shape) * deviation
        squares, norm = spread * spread, shape * shape / weights
        for axis in _groupings(along.shape):
            size, fit = _slice_size(along.shape, axis), _sums(along, axis)
            base = WHOLE if axis is None else SLICE
            shared = base * residual.noise.shared**0.5 * _sums(spread, axis) + 1e-30
            chance = CHANCE * np.sqrt(_sums(squares, axis) * size)

            def ratios(n: Array, parts: tuple[Array, ...] = (fit, shared, chance)) -> Array:
                return np.nan_to_num(np.abs(parts[0]) / (parts[1] + parts[2] / np.sqrt(n)))

            worst = _worst_slice(residual, axis, ratios)
            if worst.ratio > 1:
                amount = (fit / _sums(norm, axis))[worst.at] * (unit if test == "offset" else 1)
                worst = worst._replace(amount=float(amount))
            yield worst._replace(test=test)


def _groupings(shape: tuple[int, ...]) -> list[int | None]:
    return [None, *(axis for axis, size in enumerate(shape) if 1 < size < prod(shape))]


def _slice_size(shape: tuple[int, ...], axis: int | None) -> int:
    return prod(shape) // (1 if axis is None else shape[axis])


def _sums(values: Array, axis: int | None) -> Array:
    if axis is None:
        return np.array([values.sum()], np.float64)
    folded = values.reshape(prod(values.shape[:axis]), values.shape[axis], -1)
    return np.asarray(np.einsum("ijk->j", folded), np.float64)


def _worst_slice(residual: Residual, axis: int | None, ratios: Ratios) -> Excess:
    shape = residual.error.shape
    counts = np.full(1 if axis is None else shape[axis], float(_slice_size(shape, axis)))
    found = ratios(counts)
    for index in np.argsort(-found)[: np.count_nonzero(found > 1)].tolist():
        counts[index] = _independent(residual, axis, index)
        if (ratio := float(ratios(counts)[index])) > 1:
            return Excess(ratio, "size", axis, index)
    found = ratios(counts)
    return Excess(float(found.max()), "size", axis, int(found.argmax()))


def _independent(residual: Residual, axis: int | None, index: int) -> float:
    """Equal values are rounded alike, so padding or a flat background counts as few elements."""
    expected, error = (
        one if axis is None else one.take(index, axis)
        for one in (residual.expected, residual.error)
    )
    repeats = np.unique(expected[error != 0], return_counts=True)[1].astype(np.float64)
    return float(min(error.size, error.size**2 / max(float(repeats @ repeats), 1)))
