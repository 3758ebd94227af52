"""bfloat16 and the float8 types, which NumPy lacks. Their values are held as float32."""

from __future__ import annotations

from typing import Any

import numpy as np

CODES = {
    "bfloat16": 16,
    "float8e4m3fn": 17,
    "float8e4m3fnuz": 18,
    "float8e5m2": 19,
    "float8e5m2fnuz": 20,
    "float8e8m0": 24,
}
"""TensorProto.DataType, by ONNX Runtime's name."""

# The bits of the fraction, the exponent's bias, and the patterns that are NaN.
_FINITE_FLOAT8 = {
    "float8e4m3fn": (3, 7, [0x7F, 0xFF]),
    "float8e4m3fnuz": (3, 8, [0x80]),
    "float8e5m2fnuz": (2, 16, [0x80]),
}


def name_in(onnx_type: str) -> str:
    """Of a type such as `tensor(bfloat16)`; empty for one that is not narrow."""
    name = onnx_type.lower()[len("tensor(") : -1]
    return name if name in CODES else ""


def bits_dtype(name: str) -> Any:
    return np.dtype("u2" if name == "bfloat16" else "u1")


def _table(name: str) -> Any:
    """The value of each pattern of bits."""
    if name == "bfloat16":
        return (np.arange(1 << 16, dtype="u4") << 16).view("f4")
    bits = np.arange(256)
    if name == "float8e5m2":
        return (bits << 8).astype("u2").view("f2").astype("f4")
    if name == "float8e8m0":
        return np.append(2.0 ** (bits[:-1] - 127), np.nan).astype("f4")
    width, bias, not_numbers = _FINITE_FLOAT8[name]
    exponent, fraction = (bits & 0x7F) >> width, bits % (1 << width) / (1 << width)
    values = (fraction + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    values[0x80:] *= -1
    values[not_numbers] = np.nan
    return values.astype("f4")


def from_bits(bits: Any, name: str) -> Any:
    return np.asarray(_table(name)[bits])


def to_bits(values: Any, name: str) -> Any:
    """Rounds to the nearest, and a tie to even. Past the range it saturates, as Cast does."""
    table = _table(name)
    sign = 0 if name == "float8e8m0" else len(table) // 2
    rising = table[: sign or None]
    rising = rising[np.isfinite(rising)].astype("f8")
    halfway, sizes = (rising[:-1] + rising[1:]) / 2, np.abs(values.astype("f8"))
    below, above = np.searchsorted(halfway, sizes, "left"), np.searchsorted(halfway, sizes, "right")
    bits = np.where(below % 2, above, below)
    if np.isinf(table[len(rising)]):
        bits = np.where(np.isinf(sizes), len(rising), bits)
    has_minus_zero = table[sign] == 0
    bits = np.where(np.signbit(values) & ((bits > 0) | has_minus_zero), bits | sign, bits)
    quiet_nan = np.flatnonzero(np.isnan(table[: sign + 1] if sign else table))[-1]
    return np.where(np.isnan(sizes), quiet_nan, bits).astype(bits_dtype(name))
