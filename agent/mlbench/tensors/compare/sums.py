"""Running sums for the criteria that judge a tensor as a whole."""

from dataclasses import dataclass
from math import inf, log10, nan, sqrt

import numpy as np

from mlbench.tensors.compare.float32 import LARGEST, largest
from mlbench.tensors.compare.masks import HIGHEST_MASK, masked
from mlbench.tensors.tensor import Array

ROW = 1 << 7
"""The most terms that are ever added in float32."""

_FLT_MIN = float(np.finfo(np.float32).tiny)


def dot(one: Array, other: Array) -> float:
    """Neither way starts BLAS threads inside ours, as `numpy.dot` would."""
    if one.dtype != np.float32 or one.size % ROW:
        return float(np.einsum("i,i", one, other, dtype=np.float64))
    rows = np.matmul(one.reshape(-1, 1, ROW), other.reshape(-1, ROW, 1))
    return float(np.add.reduce(rows, None, np.float64))


@dataclass(slots=True)
class Sums:
    with_bias: bool = False
    count: int = 0
    signal: float = 0
    response: float = 0
    product: float = 0
    noise: float = 0
    peak: float = 0
    farthest: float = 0
    bias: float = 0
    biased: int = 0

    @classmethod
    def of_float32(cls, expected: Array, difference: Array) -> "Sums | None":
        """From `actual - expected`, which keeps the digits of a cosine near 1.

        None for masks, and where float32 lacks the range or the digits.
        """
        low, high = float(expected.min()), float(expected.max())
        peak, farthest = max(high, -low), largest(difference)
        if not (low > HIGHEST_MASK and all(not x or 1e-12 < x < LARGEST for x in (peak, farthest))):
            return None
        signal, noise = dot(expected, expected), dot(difference, difference)
        drift = dot(expected, difference)
        product, response = signal + drift, signal + 2 * drift + noise
        if response < signal / 16:
            return None
        return cls(False, expected.size, signal, response, product, noise, peak, farthest)

    def add(self, expected: Array, actual: Array) -> None:
        """Masks, and what is not finite, are no part of the signal."""
        expected, actual = (side.astype(np.float64, copy=False) for side in (expected, actual))
        kept = np.isfinite(expected) & np.isfinite(actual)
        if (masks := masked(expected, actual)) is not None:
            kept &= ~masks
        if not kept.all():
            expected, actual = expected[kept], actual[kept]
        distance, size = np.abs(actual - expected), np.abs(expected)
        self.count += expected.size
        self.signal += dot(expected, expected)
        self.response += dot(actual, actual)
        self.product += dot(expected, actual)
        self.noise += dot(distance, distance)
        self.peak = max(self.peak, float(size.max(initial=0)))
        self.farthest = max(self.farthest, float(distance.max(initial=0)))
        if self.with_bias:  # MindSpore Lite's mean bias
            counted = distance > np.where(size == 0, 1e-5, 1e-8 + 1e-5 * size)
            errors = distance / np.where(size == 0, 1.0, size + _FLT_MIN)
            self.bias += float(errors[counted].sum())
            self.biased += int(np.count_nonzero(counted))

    def extend(self, later: "Sums") -> None:
        for name in ("count", "signal", "response", "product", "noise", "bias", "biased"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.peak = max(self.peak, later.peak)
        self.farthest = max(self.farthest, later.farthest)

    def figures(self) -> dict[str, float]:
        """NaN, where squares leave float64's range, fails."""
        return {
            "cosine": self._cosine(),
            "snr_db": self._decibels(self.signal),
            "psnr_db": self._decibels(self.peak * self.peak * self.count),
            "mean_bias_percent": 100 * self.bias / max(self.biased, 1),
        }

    def _cosine(self) -> float:
        if not self.farthest:
            return 1.0
        norms = sqrt(self.signal) * sqrt(self.response)
        if not norms < inf:
            return nan
        return max(-1.0, min(1.0, self.product / norms)) if norms else 0.0

    def _decibels(self, power: float) -> float:
        if not self.farthest:
            return inf
        if not (0 < self.noise < inf and power < inf):
            return nan
        return 10 * (log10(power) - log10(self.noise)) if power else -inf
