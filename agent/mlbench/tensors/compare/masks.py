"""Masks: the huge negative numbers that stand for "never" in attention scores and logits."""

import numpy as np

from mlbench.tensors.tensor import Array

HIGHEST_MASK = -65504.0
"""The lowest float16."""

_FLOAT32_MASKS = (-3.41e38, -1e38)  # the lowest float32 or bfloat16, or a part such as 0.7 of it
_LOWEST_FLOAT64 = float(np.finfo(np.float64).min)
_CUSTOMARY = (HIGHEST_MASK, -1e9, -1e30, float(np.float32(-1e30)))


def masked(expected: Array, actual: Array) -> Array | None:
    """Where both sides, as float64, hold a mask. Each precision has its own."""
    low = (expected <= HIGHEST_MASK) & (actual <= HIGHEST_MASK)
    if not low.any():
        return None
    left, right = _lowest(expected), _lowest(actual)
    same = (expected == actual) & np.isin(expected, _CUSTOMARY)
    found: Array = same | (left & (right | (actual == HIGHEST_MASK)))
    found |= right & (expected == HIGHEST_MASK)
    return found


def _lowest(values: Array) -> Array:
    low, high = _FLOAT32_MASKS
    found: Array = (values <= _LOWEST_FLOAT64) | ((values >= low) & (values <= high))
    return found
