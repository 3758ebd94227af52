"""A tensor's elements in row-major order, read a piece at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np

from mlbench.tensors.dtypes import DType
from mlbench.tensors.storage import Bytes, Storage
from mlbench.tensors.tensor import Array, Packing, Shape


class Values(Protocol):
    @property
    def dtype(self) -> np.dtype[Any]: ...

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        """The result may lie in `spare` or in the caller's own array, so never write to it."""


@dataclass(slots=True)
class Stored:
    storage: Storage
    dtype: np.dtype[Any]
    big_endian: bool = False

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        width = self.dtype.itemsize
        buffer = np.empty(count * width, np.uint8) if spare is None else spare[: count * width]
        self.storage.read_into(buffer, start * width)
        if self.big_endian:
            buffer.view(f"u{width}").byteswap(inplace=True)
        return buffer != 0 if self.dtype.kind == "b" else buffer.view(self.dtype)


class Packed:
    """Elements of under 8 bits, least significant bits first."""

    def __init__(self, storage: Storage, dtype: DType, shape: Shape, packing: Packing) -> None:
        self.storage = storage
        self.dtype = dtype.numpy
        self.bits = dtype.bits
        self.meanings = _meanings(dtype)
        self.row = {"dense": 8, "rows": shape[-1] if shape else 1, "bytes": 1}[packing]

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        row, column = np.divmod(np.arange(start, start + count), self.row)
        bit = row * (-(-self.row * self.bits // 8) * 8) + column * self.bits
        first = int(bit[0]) // 8
        buffer = np.empty(int(bit[-1]) // 8 - first + 1, np.uint8)
        self.storage.read_into(buffer, first)
        codes = (buffer[bit // 8 - first] >> (bit % 8)) & ((1 << self.bits) - 1)
        values: Array = self.meanings[codes]
        return values


@cache
def _meanings(dtype: DType) -> Array:
    codes = np.arange(1 << dtype.bits, dtype=np.int8)
    if dtype.kind == "float":
        return codes.view(dtype.numpy)
    if dtype.name.startswith("intb"):
        codes = 2 * codes - codes[-1]
    elif dtype.name.startswith("int"):
        codes[codes.size // 2 :] -= codes.size
    return codes.astype(dtype.numpy)


class InMemory:
    def __init__(self, array: Array, dtype: np.dtype[Any]) -> None:
        self.flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        self.dtype = dtype

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        return np.asarray(self.flat[start : start + count]).astype(self.dtype, copy=False)


@dataclass(slots=True)
class Mapped:
    """Other values, with a function applied to each."""

    source: Values
    dtype: np.dtype[Any]
    function: Callable[[Array], Array]

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        return self.function(self.source.read(start, count, spare))


@dataclass(slots=True)
class Zeros:
    dtype: np.dtype[Any]

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        return np.zeros(count, self.dtype)
