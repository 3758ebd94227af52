"""How far apart two elements are, by each criterion that judges elements one by one."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.rules import CRITERIA, DEFAULT_MAX_ERR, ELEMENT_CRITERIA, TASK_CRITERIA, Rule
from mlbench.tensors.tensor import Array

_UINT64_MAX = (1 << 64) - 1


class Divisor(NamedTuple):
    """`least + slope * |expected|`; or max(|expected|, 1), where there is no slope."""

    least: float
    slope: float | None


class Measure(NamedTuple):
    key: str
    """The option that bounds it."""
    limit: float
    errors: Callable[[Array, Array], Array]
    """Of expected and actual values: integers as they are, finite floats as float64."""
    zero_passes_up_to: float = inf
    """No larger expected value passes against a zero."""
    divisor: Divisor | None = None
    """Where the error is |a-b| over this, a chunk can be passed quickly."""


def relative_error(expected: Array, actual: Array) -> Array:
    scale = np.maximum(np.abs(expected), np.abs(actual))
    np.maximum(scale, 1.0, out=scale)
    errors: Array = np.abs(expected - actual)
    errors /= scale
    return errors


def _absolute_error(expected: Array, actual: Array) -> Array:
    errors: Array = np.abs(expected - actual)
    return errors


def _share_of_bound(atol: float, rtol: float, expected: Array, actual: Array) -> Array:
    distance = np.abs(expected - actual)
    errors: Array = np.divide(
        distance, atol + rtol * np.abs(expected), out=distance, where=distance != 0
    )
    return errors


def integer_distance(one: Array, other: Array) -> Array:
    """Exact for every pair of integer types; it saturates past 2**64 - 1."""
    if max(one.itemsize, other.itemsize) < 8:
        return np.abs(one.astype(np.int64) - other.astype(np.int64)).view(np.uint64)
    left, right = one.astype(np.uint64), other.astype(np.uint64)  # negatives wrap around
    left_negative, right_negative = one < 0, other < 0
    same_sign = left_negative == right_negative
    left_is_larger = np.where(same_sign, left > right, right_negative)
    larger = np.where(left_is_larger, left, right)
    distance = larger - np.where(left_is_larger, right, left)
    return np.where(~same_sign & (distance < larger), np.uint64(_UINT64_MAX), distance)


def _ulp_distance(dtype: DType, expected: Array, actual: Array) -> Array:
    rounded = [values.astype(dtype.numpy) for values in (expected, actual)]
    ranks = [_rank(values, dtype) for values in rounded]
    distance: Array = integer_distance(ranks[0], ranks[1]).astype(np.float64)
    distance[~(np.isfinite(rounded[0]) & np.isfinite(rounded[1]))] = inf  # past the type's range
    return distance


def _rank(values: Array, dtype: DType) -> Array:
    """Each float's place among all values of its type, counted from zero."""
    bits = values.view(f"u{values.itemsize}")
    if dtype.name == "float8_e8m0fnu":  # has no sign
        return np.asarray(bits)
    magnitude = (bits & bits.dtype.type((1 << dtype.bits - 1) - 1)).astype(np.int64)
    ranks: Array = np.where(bits != magnitude.astype(bits.dtype), -magnitude, magnitude)
    return ranks


def _coarser(expected: Operand, actual: Operand) -> DType:
    floats = [
        DTYPES[f"float{dtype.bits // 2}"] if dtype.kind == "complex" else dtype
        for dtype in (expected.dtype, actual.dtype)
        if dtype.kind != "integer"
    ]
    return min(
        floats,
        key=lambda dtype: (dtype.bits, dtype.name != "bfloat16", "e5" not in dtype.name),
        default=DTYPES["float32"],
    )


def _max_err(limit: float) -> Measure:
    return Measure("max_err", limit, relative_error, limit if limit < 1 else inf, Divisor(1, None))


DEFAULT_MEASURE = _max_err(DEFAULT_MAX_ERR)
UNJUDGED = Measure("", inf, relative_error, divisor=Divisor(1, None))
"""Ranks the elements of a tensor that is judged only as a whole."""


def measures_for(rule: Rule, expected: Operand, actual: Operand) -> list[Measure]:
    """Never empty."""
    if expected.integral and actual.integral:
        by_element = rule.names_any(("int_tolerance", *ELEMENT_CRITERIA))
        if rule.names_any(TASK_CRITERIA) and not by_element:
            return [UNJUDGED]
        limit = min(rule.int_tolerance or 0, _UINT64_MAX)
        return [Measure("int_tolerance", limit, integer_distance, limit)]
    found = []
    if rule.max_err is not None:
        found.append(_max_err(rule.max_err))
    if rule.rtol:
        atol = rule.atol or 0.0
        passes = atol / (1 - rule.rtol) if rule.rtol < 1 else inf
        in_float32 = all(1e-30 < bound < 1e30 for bound in (atol, rule.rtol))
        divisor = Divisor(atol, rule.rtol) if in_float32 else None
        errors = partial(_share_of_bound, atol, rule.rtol)
        found.append(Measure("rtol", 1.0, errors, passes, divisor))
    elif rule.atol is not None or rule.rtol is not None:
        atol = rule.atol or 0.0
        found.append(Measure("atol", atol, _absolute_error, atol, Divisor(1, 0)))
    if rule.max_ulp is not None:
        distance = partial(_ulp_distance, _coarser(expected, actual))
        found.append(Measure("max_ulp", min(rule.max_ulp, _UINT64_MAX), distance))
    return found or [UNJUDGED if rule.names_any(CRITERIA) else DEFAULT_MEASURE]


def exceeding(errors: Array, limit: Any) -> Array:
    """NumPy 1 would compare uint64 with a Python integer as floats."""
    over: Array = errors > errors.dtype.type(limit)
    return over
