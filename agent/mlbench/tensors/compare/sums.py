"""Running sums for the criteria that judge a tensor as a whole."""

from dataclasses import dataclass
from math import inf, log10, nan, sqrt

import numpy as np

from mlbench.tensors.tensor import Array

_FLT_MIN = float(np.finfo(np.float32).tiny)


def dot(one: Array, other: Array) -> float:
    return float(np.einsum("i,i", one, other))  # `dot` would start BLAS threads inside ours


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

    def add(self, expected: Array, actual: Array) -> None:
        expected, actual = (side.astype(np.float64, copy=False) for side in (expected, actual))
        distance, size = np.abs(actual - expected), np.abs(expected)
        self.count += expected.size
        self.signal += dot(expected, expected)
        self.response += dot(actual, actual)
        self.product += dot(expected, actual)
        self.noise += dot(distance, distance)
        self.peak = max(self.peak, float(size.max()))
        self.farthest = max(self.farthest, float(distance.max()))
        if self.with_bias:  # as in MindSpore Lite's benchmark_train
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
