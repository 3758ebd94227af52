"""What is known of a tensor before its values are read."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.tensors.dtypes import DType
from mlbench.tensors.storage import Storage

Array = NDArray[Any]
Shape = tuple[int, ...]
Packing = Literal["dense", "rows", "bytes"]
"""Where elements of under 8 bits start a new byte: nowhere, at each row, or at each element."""


class BadTensor(InputError):
    """A file, or an array, that cannot be read as a tensor."""

    def __init__(self, path: str, cause: str, remedy: str = "") -> None:
        super().__init__(f"{path}: {cause}", remedy)
        self.path = path
        self.cause = f"{cause} {remedy}".strip()


class NotATensor(BadTensor):
    """A file that does not even claim to be one."""


class Arrangement(NamedTuple):
    """`values.reshape(stored).transpose(axes).reshape(shape)` is what a partner holds."""

    stored: Shape
    axes: tuple[int, ...]
    shape: Shape


@dataclass(slots=True, eq=False)
class Tensor:
    path: str
    load: Callable[[ExitStack], Storage] | None = None
    """Gives the stored bytes. Without it they lie in the file as they are, from `offset`."""
    offset: int = 0
    stored_bytes: int = 0
    dtype: DType | None = None
    shape: Shape | None = None
    """With `dtype`, None where the format does not state it."""
    big_endian: bool = False
    fortran: bool = False
    packing: Packing = "dense"
    text: bool = False
    """Its dtype and shape are guessed from how the numbers are written."""
    readings: tuple["Tensor", ...] = ()
    """The same table without a first row or column that only counts, and may be no data."""
    left_out: str = ""
    """What such a reading leaves out."""
    array: Array | None = None
    """The values, where a Python caller gave them."""
    labels: "Tensor | None" = None
    """The right class of each row, where the file holds that too."""
    arranged: Arrangement | None = None
    """Where pairing by value has found its layout."""

    name: str = ""
    named: bool = False
    """The name comes from the content, not from the file's name."""
    member: bool = False
    """It is one of an archive's or a mapping's tensors."""
    record: bool = False
    """Its JSON file describes it as a tensor, so the file is no mere document."""
    item: str = ""
    """The item of a JSON list that it belongs to, such as `boxes.2`."""
    file: str = ""
    """Its file, from the folder that is compared."""
    error: BadTensor | None = None
    in_order: bool = False
    """Its file lists the tensors as they were computed."""
    companions: tuple[str, ...] = ()
    """The paths of other files that belong to its file, and are no tensors of their own."""
    source: str = ""
    """Where the model's code computes it, such as `block.conv at net.py:8`."""

    node: str = ""
    """Its id in the graph, where the dump carries one."""
    inputs: tuple[str, ...] = ()
    operator: str = ""
    input_copy: bool = False
    """It repeats another tensor, as an operator received it."""


class Opened(NamedTuple):
    """A file, as a format's reader gets it."""

    path: str
    descriptor: int
    size: int
    head: bytes

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise self.cut_short(offset + size)
        if offset + size <= len(self.head):
            return self.head[offset : offset + size]
        return os.pread(self.descriptor, size, offset)

    def cut_short(self, needed: int) -> BadTensor:
        return BadTensor(
            self.path,
            f"the file is cut short: it has {self.size:,} bytes and needs {needed:,}.",
            "Check that it was written to its end.",
        )


def shape_text(shape: Sequence[int]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def stored_size(dtype: DType, shape: Shape, packing: Packing = "dense") -> int:
    if dtype.bits >= 8 or packing == "dense" or not shape:
        return -(-prod(shape) * dtype.bits // 8)
    if packing == "bytes":
        return prod(shape)
    return prod(shape[:-1]) * -(-shape[-1] * dtype.bits // 8)


def checked_shape(path: str, dims: Sequence[object]) -> Shape:
    if len(dims) > limits.TENSOR_AXES:
        raise BadTensor(path, f"its shape has more axes than the limit of {limits.TENSOR_AXES}.")
    shape = tuple(dim for dim in dims if type(dim) is int and 0 <= dim < 1 << 63)
    if len(shape) != len(dims):
        raise BadTensor(path, "its shape holds a size that is negative, huge or not a number.")
    return shape


def check_size(path: str, what: str, shape: Shape, needed: int, held: int) -> None:
    """Bytes left over are refused too, since they would go uncompared."""
    if held != needed:
        fault = "is cut short, or its shape is wrong" if held < needed else "has bytes left over"
        raise BadTensor(
            path,
            f"the file {fault}: {what} {shape_text(shape)} needs {needed:,} bytes of values, "
            f"and it holds {held:,}.",
            "Check how it was written.",
        )
