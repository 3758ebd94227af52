"""Number formats, and how much one rounding to each costs."""

from dataclasses import dataclass, replace

import numpy as np

from mlbench.tensors.tensor import Array

RMS_PER_UNIT = 0.42
"""The relative error of one rounding, in units, averaged over the values between powers of two."""
LARGEST_VARIANCE = 1e36
_EXPONENT = np.uint32(0x7F800000)
_GLANCE = 1 << 12


@dataclass(frozen=True)
class Precision:
    name: str
    word: str
    unit: float
    """The largest relative error of one rounding."""
    smallest: float = 2.0**-126
    """The least normal value."""
    largest: float = float(np.finfo(np.float32).max)
    narrow: bool = False
    """Kernels also compute in this format, where otherwise they would only store in it."""

    @property
    def narrowed(self) -> "Precision":
        return replace(self, narrow=True)

    @property
    def sum_unit(self) -> float:
        """Only float16 has hardware that keeps a running sum in it. The reference rounds too."""
        return self.unit if self.narrow and self.name == "fp16" else 2.0**-23.5

    def rounded(self, values: Array) -> Array:
        """To the nearest value of a 16-bit format."""
        if self.name == "fp16":
            return values.astype(np.float16).astype(values.dtype)
        bits = values.astype(np.float32).view(np.uint32) + np.uint32(0x8000)
        return np.asarray(bits & np.uint32(0xFFFF0000)).view(np.float32).astype(values.dtype)

    def rounding(self, values: Array) -> Array:
        """The variance that storing each value adds."""
        values = np.asarray(values, np.float32)
        if self.name == "int8":
            return np.full(values.shape, min(int8_step(values) ** 2 / 12, 1e36), np.float32)
        power = np.asarray(values.view(np.uint32) & _EXPONENT).view(np.float32)
        truncates = self.narrow and self.name == "bf16"  # the cheap way to make a bfloat16
        variance = np.maximum(power, np.float32(self.smallest))
        variance *= np.float32((4 if truncates else 2) * self.unit / 12**0.5)
        variance *= variance
        if self.narrow and self.name == "fp16":  # subnormals may be flushed to zero
            variance += np.where(power < self.smallest, values * values, np.float32(0))
        return capped(variance)


# float32 gets eight times its unit, so that a nudge of one rounding survives the reference's own.
FP32 = Precision("fp32", "float32", 2.0**-21, narrow=True)
FP16 = Precision("fp16", "float16", 2.0**-11, 2.0**-14, 65504.0)
BF16 = Precision("bf16", "bfloat16", 2.0**-8, largest=3.38e38)
INT8 = Precision("int8", "int8", 2.0**-8)
"""For a float model that the runtime quantized by itself, with steps that only the dump tells."""
PRECISIONS = {one.name: one for one in (FP32, FP16, BF16, INT8)}


def capped(variance: Array) -> Array:
    """Keeps sums of variances finite. NaN, which means unknown, becomes the largest."""
    return np.asarray(np.fmin(variance, np.float32(LARGEST_VARIANCE)), np.float32)


def int8_step(values: Array) -> float:
    """The spacing of values that lie on a grid, or else that of 8 bits over their range."""
    finite = values[np.isfinite(values)]
    return max(grid_step(finite), float(np.abs(finite).max(initial=0)) / 127)


def grid_step(values: Array) -> float:
    """0 unless the values lie on an even grid of at most 256 points."""
    levels = np.unique(values).astype(np.float64)
    if not 4 <= levels.size <= 256:
        return 0
    step = float(np.diff(levels).min())
    steps = (levels - levels[0]) / step
    return step if steps[-1] < 256 and np.abs(steps - np.rint(steps)).max() < 0.02 else 0


def stored_in(values: Array) -> Precision | None:
    """The format that the values show they were rounded to; None if they are too plain to tell."""
    flat = values.reshape(-1)
    some = np.ascontiguousarray(flat[:: max(flat.size // _GLANCE, 1) | 1], np.float32)
    some = np.unique(some[np.isfinite(some)])
    if np.count_nonzero(some * 4 != np.rint(some * 4)) < 4:
        return None
    found = next((one for one in (BF16, FP16) if (one.rounded(some) == some).all()), FP32)
    # Values within a power of two or two lie on an even grid in any format.
    coarser = some.size >= 16 and grid_step(some) > 4 * found.unit * np.abs(some).min()
    return INT8 if coarser else found
