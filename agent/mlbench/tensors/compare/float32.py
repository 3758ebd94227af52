"""Quick steps on chunks of float32, in buffers that stay in the processor's cache."""

import threading
from collections.abc import Sequence

import numpy as np

from mlbench.tensors.compare.measures import Divisor
from mlbench.tensors.tensor import Array

SLACK = 1 + 1e-6
"""Covers the rounding of the few steps that give an error."""

LARGEST = 1e15
"""Up to here, sums of squares stay in range."""

_HALF_INFINITY = 0x7C00


class Buffers(threading.local):
    """Fresh arrays of this size would cost page faults, and leave the cache cold."""

    def __init__(self, count: int = 1 << 17) -> None:
        space = np.empty(24 * count + 64, np.uint8)
        aligned = space[-space.ctypes.data % 64 :][: 24 * count]  # to the cache's lines
        self.expected, self.actual = aligned[: 16 * count].reshape(2, -1)
        self.floats = aligned[16 * count :].view(np.float32).reshape(2, -1)
        self.errors = self.actual[4 * count :].view(np.float32)  # which only float64 is read into


_ONES = np.ones(1 << 13, np.float32)  # `maximum` is several times slower against a scalar


def fits(dtype: np.dtype[np.generic]) -> bool:
    """float32 holds each of its values exactly."""
    return dtype.itemsize <= 2 or dtype == np.float32


def widened(values: Array, spare: Array | None = None) -> Array:
    """As float32. NumPy converts float16 one by one; moving the bits is several times quicker."""
    if values.dtype == np.float32:
        return values
    out = np.empty(values.size, np.float32) if spare is None else spare[: values.size]
    if values.dtype != np.float16 or not _halves_are_finite(values):
        np.copyto(out, values, "unsafe")
        return out
    bits = out.view(np.int32)
    np.copyto(bits, values.view(np.int16))
    np.left_shift(bits, 13, bits)
    np.bitwise_and(bits, ~0x70000000, bits)  # the copies of the sign
    np.multiply(out, np.float32(2.0**112), out)  # the difference of the exponents' biases
    return out


def _halves_are_finite(values: Array) -> bool:
    return bool(
        values.view(np.int16).max() < _HALF_INFINITY
        and values.view(np.uint16).max() < 0x8000 + _HALF_INFINITY
    )


def writable(values: Array, read_into: Array, spare: Array) -> Array:
    """Where results may go so that no more cache is used: over the values, if they are ours."""
    return values if np.may_share_memory(values, read_into) else spare[: values.size]


def largest(values: Array) -> float:
    """In size; NaN wins. Two passes that only read are quicker than `abs`, which writes."""
    return max(float(np.maximum.reduce(values)), -float(np.minimum.reduce(values)))


def _at_least(values: Array, floor: Array) -> None:
    rows = values.reshape(-1, floor.size) if not values.size % floor.size else values
    np.maximum(rows, floor if rows.ndim == 2 else floor[0], out=rows)


def divide(distances: Array, sizes: Array, divisor: Divisor) -> None:
    """Turns distances into errors, in place. `sizes` are absolute values, and are overwritten."""
    if divisor.slope is None:
        _at_least(sizes, _ONES)
    else:
        np.add(np.multiply(sizes, divisor.slope, sizes), divisor.least, sizes)
    np.divide(distances, sizes, distances)


def to_errors(
    differences: Array, sides: Sequence[Array], spares: Sequence[Array], divisor: Divisor
) -> None:
    """Turns `actual - expected` into errors, in place. A side's spare may be that side itself.

    A NaN, an infinity or a difference past float32's range leaves an error that is not finite.
    """
    np.abs(differences, differences)
    if divisor.slope is None:
        expected, actual = map(np.abs, sides, spares)
        divide(differences, np.maximum(expected, actual, out=expected), divisor)
    elif divisor.slope:
        divide(differences, np.abs(sides[0], spares[0]), divisor)
