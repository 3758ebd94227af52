"""Patterns in which each actual value follows from its own expected value."""

from collections.abc import Callable
from math import sqrt

import numpy as np

from mlbench.tensors.compare.float32 import widened
from mlbench.tensors.compare.judge import index_of
from mlbench.tensors.compare.scan import CHUNK
from mlbench.tensors.diagnosis.evidence import Evidence, Piece
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.outcome import Pattern
from mlbench.tensors.tensor import Array, shape_text
from mlbench.tensors.values import Mapped

FLOAT16_MAX = 65504.0
FEWEST_FOR_A_FIT = 4  # a scale or an offset fits fewer values by chance

# The bits of the fraction, and the spacing of the smallest values.
_NARROW_FLOATS = {"float16": (10, 2.0**-24), "bfloat16": (7, 2.0**-133)}
_ROUNDING_PATTERNS = {"rounding": "half precision", "off-by-one": "quantization"}
# Noise over signal: from under one rounding of float16, to some dozens of bfloat16's or int8's.
_ERROR_SHARES = {
    "half precision": (2.0**-14, 2.0**-8),
    "bfloat16 or quantization": (2.0**-8, 2.0**-3),
}


def _follows(evidence: Evidence, function: Callable[[Array], Array]) -> bool:
    integral = evidence.scan.integral
    dtype = np.dtype(np.int64 if integral else np.float32 if evidence.rough else np.float64)

    def predict(expected: Array) -> Array:
        values = function(widened(expected) if evidence.rough else expected.astype(np.float64))
        return np.rint(values).astype(dtype) if integral else values

    return evidence.explained_by(Mapped(evidence.scan.expected, dtype, predict))


def non_finite(evidence: Evidence) -> Pattern | None:
    """Only where every failing element is NaN or infinite on the actual side."""
    if evidence.scan.integral or not evidence.bad_elements:
        return None
    first: dict[str, int] = {}
    count, new = 0, False
    for piece in evidence.pieces():
        failing = np.isinf(piece.errors) & ~np.isfinite(piece.actual)
        if ((piece.errors > evidence.measure.limit) & ~failing).any():
            return None
        count += int(np.count_nonzero(failing))
        new = new or bool((failing & ~np.isnan(piece.expected)).any())
        overflowed = np.isinf(piece.actual) & np.isfinite(piece.expected)
        for name, found in (("nan", np.isnan(piece.actual)), ("overflow", overflowed)):
            if (found & failing).any():
                first.setdefault(name, piece.start + int((found & failing).argmax()))
    if not first or count != evidence.bad_elements:
        return None
    name = min(first, key=first.__getitem__)
    what = "overflow to infinity" if name == "overflow" else "NaN" if new else "NaN on both sides"
    index = shape_text(index_of(first[name], evidence.shape))
    return Pattern(name=name, description=f"{what}, first at {index}")


def zeros(evidence: Evidence) -> Pattern | None:
    size, actual = evidence.scan.size, evidence.scan.actual
    if any((actual.read(at, min(CHUNK, size - at)) != 0).any() for at in range(0, size, CHUNK)):
        return None
    return Pattern(name="zeros", description="the output is all zeros")


def saturation(evidence: Evidence) -> Pattern | None:
    size, actual = evidence.scan.size, evidence.scan.actual
    pieces = (actual.read(at, min(CHUNK, size - at)) for at in range(0, size, CHUNK))
    if (
        evidence.sums.peak > FLOAT16_MAX
        and _follows(evidence, lambda values: np.clip(values, -FLOAT16_MAX, FLOAT16_MAX))
        # Beside a mask of -3e38, any small value is as near to the clipped one.
        and any((np.abs(piece) >= 0.99 * FLOAT16_MAX).any() for piece in pieces)
    ):
        return Pattern(name="overflow", description="overflow: values stop at float16's 65504")
    return None


def scale_or_offset(evidence: Evidence) -> Pattern | None:
    """Where the values lie close together both fit, so only the one that fits better is tried."""
    sums = evidence.sums
    if not sums.count or not _widespread(evidence):
        return None
    factor = sums.product / sums.signal if sums.signal else 1.0
    amount = evidence.total_difference / sums.count
    if abs(factor - 1) * sqrt(sums.signal) > abs(amount) * sqrt(sums.count):
        name, words = "scale", f"scaled by {factor:.{4 if abs(factor - 1) > 0.1 else 7}g}"
        amount = 0
    else:
        name, words = "offset", f"offset by {amount:+.4g}"
        factor = 1
    if not _follows(evidence, lambda values: values * factor + amount):
        return None
    return Pattern(name=name, description=f"every value is {words}")


def _widespread(evidence: Evidence) -> bool:
    """The difference is not that of a few large values, which any factor would fit."""
    count = 0
    for piece in evidence.pieces():
        count += int(np.count_nonzero(abs(piece.right - piece.left) > evidence.sums.farthest / 20))
        if count >= FEWEST_FOR_A_FIT:
            return True
    return False


def rounding(evidence: Evidence) -> Pattern | None:
    if evidence.scan.integral:
        return None
    for name in _NARROW_FLOATS:
        finer = False
        for piece in evidence.pieces():
            if not _is_rounded(piece, name, evidence):
                break
            finer = finer or not _representable(piece.left, name)
        else:
            if finer:
                return Pattern(name="rounding", description=f"values are rounded as from {name}")
    return None


def _representable(values: Array, name: str) -> bool:
    return bool((values.astype(DTYPES[name].numpy).astype(np.float64) == values).all())


def _is_rounded(piece: Piece, name: str, evidence: Evidence) -> bool:
    """Each actual value is one of the expected value's two neighbours in the narrow type."""
    bits, least = _NARROW_FLOATS[name]
    spacing = np.maximum(np.ldexp(1.0, np.frexp(piece.left)[1] - 1 - bits), least)
    near = np.abs(piece.right - piece.left) <= np.where(piece.left == 0, least, spacing)
    negligible = piece.errors <= min(evidence.measure.limit, evidence.max_error / 100)
    if np.isinf(piece.errors).any() or not (near | negligible).all():
        return False
    return _representable(piece.right, name)


def one_step(evidence: Evidence) -> Pattern | None:
    """Integers, or floats that lie on a grid, as dequantized values do."""
    if evidence.scan.integral:
        if evidence.max_error != 1 or evidence.sums.peak <= 1:  # masks differ in no other way
            return None
        return Pattern(name="off-by-one", description="values are off by one step")
    step = evidence.step or evidence.sums.farthest
    if not step or evidence.sums.farthest > 1.01 * step:
        return None
    levels: set[float] = set()
    for piece in evidence.pieces():
        steps = np.concatenate([piece.left, piece.right]) / step
        nearest = np.rint(steps)
        off_grid = np.abs(steps - nearest) > np.minimum(1e-3 + 1e-4 * np.abs(steps), 0.05)
        if off_grid.any() or np.isinf(piece.errors).any():
            return None
        if len(levels) < FEWEST_FOR_A_FIT:
            levels.update(np.unique(nearest[: piece.left.size]).tolist())
    if len(levels) < FEWEST_FOR_A_FIT and not evidence.step:
        return None
    return Pattern(name="off-by-one", description=f"values are off by one step of {step:.4g}")


def precision(evidence: Evidence, pattern: Pattern | None) -> str:
    """The coarse arithmetic that gives an error of this size, spread so evenly; or nothing."""
    sums = evidence.sums
    if pattern and pattern.name in _ROUNDING_PATTERNS:
        return _ROUNDING_PATTERNS[pattern.name]
    if pattern or sums.count < FEWEST_FOR_A_FIT or not (sums.signal > 0 and sums.noise > 0):
        return ""
    # Rounding follows the values, so its peaks stand out little more than theirs do.
    crest = max(sums.peak / sqrt(sums.signal), 3 / sqrt(sums.count))
    if sums.farthest / sqrt(sums.noise) > 4 * crest or not _widespread(evidence):
        return ""
    share = sqrt(sums.noise / sums.signal)
    return next((name for name, (low, high) in _ERROR_SHARES.items() if low < share <= high), "")
