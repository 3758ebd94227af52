"""Opens two partners as comparable values: dtype and shape settled, in one layout, dequantized."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from operator import mul

import numpy as np

from mlbench.base.errors import reraise_runner_fault
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.packed_layouts import block_of, plain, real_shapes, unpacked
from mlbench.tensors.rules import CRITERIA, Rule
from mlbench.tensors.storage import FileStorage, Storage
from mlbench.tensors.tensor import Array, BadTensor, Shape, Tensor, shape_text, stored_size
from mlbench.tensors.transpose import transposed
from mlbench.tensors.values import InMemory, Mapped, Packed, Stored, Values

FLOAT64, INT64 = np.dtype(np.float64), np.dtype(np.int64)
_STEP = 1 << 16


@dataclass(slots=True)
class Operand:
    values: Values
    shape: Shape
    """A complex tensor gets one more axis, for its two parts."""
    dtype: DType
    """As stored."""
    scale: float | None = None
    left_out: str = ""
    """A row or column of its file that is no data."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def integral(self) -> bool:
        return self.dtype.kind == "integer" and self.scale is None


def open_pair(
    expected: Tensor, actual: Tensor, rule: Rule, resources: ExitStack
) -> tuple[Operand, Operand]:
    """Both come in the expected side's layout. Their shapes may still differ."""
    expected_dtype, actual_dtype = _dtypes(expected, actual, rule)
    if expected.readings or actual.readings:
        expected, actual = _readings((expected, actual), (expected_dtype, actual_dtype), rule)
    if rule.actual_layout and (block_of(rule.expected_layout) or block_of(rule.actual_layout)):
        expected, actual = _unpacked((expected, actual), (expected_dtype, actual_dtype), rule)
        rule = rule._replace(
            expected_layout=plain(rule.expected_layout), actual_layout=plain(rule.actual_layout)
        )
    there = _axes(rule.expected_layout, rule.actual_layout)
    back = _axes(rule.actual_layout, rule.expected_layout)
    declared = None if rule.shape is None else tuple(rule.shape)
    expected_shape = _shape(expected, expected_dtype, declared, _turned(actual.shape, back))
    offered = None if expected.shape is None else expected_shape  # two raw files lend nothing
    actual_shape = _shape(actual, actual_dtype, _turned(declared, there), _turned(offered, there))
    left = _open(expected, expected_dtype, expected_shape, (), resources)
    right = _open(actual, actual_dtype, actual_shape, back, resources)
    dequantize(left, rule.expected_scale, rule.expected_zero_point, rule)
    dequantize(right, rule.actual_scale, rule.actual_zero_point, rule)
    for tensor, own, other in ((expected, left, right), (actual, right, left)):
        if tensor.text and own.dtype is DTYPES["float64"] and other.integral:
            _take_as_integers(own)
    return left, right


def open_alone(tensor: Tensor, resources: ExitStack) -> Operand:
    """A tensor that states its own dtype and shape."""
    if tensor.dtype is None or tensor.shape is None:
        raise BadTensor(tensor.path, "it does not state its dtype.", "Save it as .npy or as text.")
    return _open(tensor, tensor.dtype, tensor.shape, (), resources)


def _readings(
    pair: tuple[Tensor, Tensor], dtypes: tuple[DType, DType], rule: Rule
) -> tuple[Tensor, Tensor]:
    """Leaves out a counting row or column that both sides have, or that the other has no room for.

    Neither can hide a difference, and left in, it would swamp the criteria for whole tensors.
    """

    def count(tensor: Tensor, dtype: DType) -> int:
        return tensor.stored_bytes * 8 // dtype.bits if tensor.shape is None else prod(tensor.shape)

    fitting = [
        (one, other)
        for one in (*pair[0].readings, pair[0])
        for other in (*pair[1].readings, pair[1])
        if count(one, dtypes[0]) == count(other, dtypes[1])
        and (rule.shape is None or prod(rule.shape) == count(one, dtypes[0]))
    ]
    if pair not in fitting:
        return next(iter(fitting), pair)
    exact = all(dtype.kind == "integer" for dtype in dtypes) and not rule.names_any(CRITERIA)
    most = count(pair[0], dtypes[0]) - 3  # fewer numbers count by chance
    alike = (
        (one, other)
        for one, other in fitting
        if one.left_out == other.left_out and count(one, dtypes[0]) <= most
    )
    return pair if exact else next(alike, pair)


def _unpacked(pair: tuple[Tensor, Tensor], dtypes: tuple[DType, DType], rule: Rule) -> list[Tensor]:
    layouts = (rule.expected_layout or "", rule.actual_layout or "")
    shapes = real_shapes(pair, dtypes, layouts, rule.shape)
    opened = []
    for tensor, dtype, layout, shape in zip(pair, dtypes, layouts, shapes, strict=True):
        if shape is None:
            opened.append(tensor)
            continue
        with ExitStack() as resources:
            stored = _open(tensor, dtype, _shape(tensor, dtype, None, None), (), resources)
            values = unpacked(np.array(stored.values.read(0, stored.size)), shape, layout)
        opened.append(Tensor(tensor.path, array=values, dtype=dtype, shape=shape))
    return opened


def _axes(source: str | None, target: str | None) -> list[int]:
    return [source.index(letter) for letter in target] if source and target else []


def _turned(shape: Shape | None, axes: Sequence[int]) -> Shape | None:
    """A layout concerns only tensors with as many axes as it has letters."""
    if shape is None or len(shape) != len(axes):
        return shape
    return tuple(shape[axis] for axis in axes)


def _dtypes(expected: Tensor, actual: Tensor, rule: Rule) -> tuple[DType, DType]:
    own = []
    for tensor, name in ((expected, rule.expected_dtype), (actual, rule.actual_dtype)):
        name = name or rule.dtype
        own.append(DTYPES[name] if name and (tensor.text or not tensor.dtype) else tensor.dtype)
    lent = [
        None if tensor.text and dtype is tensor.dtype else dtype
        for tensor, dtype in zip((actual, expected), reversed(own), strict=True)
    ]
    return _dtype(expected, own[0], lent[0]), _dtype(actual, own[1], lent[1])


def _dtype(tensor: Tensor, own: DType | None, lent: DType | None) -> DType:
    if tensor.shape is None:
        if dtype := own or lent:
            return dtype
        raise BadTensor(tensor.path, "raw values do not state their dtype.", "Give `dtype`.")
    if own and (tensor.dtype or stored_size(own, tensor.shape, "bytes") == tensor.stored_bytes):
        return own
    misfit = f", and {own.name} does not fit them" if own else ""
    raise BadTensor(
        tensor.path,
        f"NumPy saved it as plain bytes with no dtype (V1 or V2){misfit}.",
        "Give `dtype`, such as bfloat16 or float8_e4m3fn.",
    )


def _shape(tensor: Tensor, dtype: DType, declared: Shape | None, offered: Shape | None) -> Shape:
    if tensor.shape is None:
        return _raw_shape(tensor, dtype, declared, offered)
    if not tensor.text:
        return tensor.shape
    count = prod(tensor.shape)
    if declared is not None:
        if prod(declared) != count:
            cause = f"it holds {count:,} numbers, which do not fit {shape_text(declared)}."
            raise BadTensor(tensor.path, cause, "Check `shape`.")
        return declared
    if offered is None or prod(offered) != count:
        return tensor.shape
    # A list has no shape of its own, and a table is a tensor folded between two of its axes.
    rows = [prod(offered[:axis]) for axis in range(len(offered) + 1)]
    folds = accumulate(tensor.shape, mul)
    return offered if all(fold in rows for fold in folds) else tensor.shape


def _raw_shape(
    tensor: Tensor, dtype: DType, declared: Shape | None, offered: Shape | None
) -> Shape:
    shape = offered if declared is None else declared
    if shape is None:
        shape = (max(tensor.stored_bytes * 8 // dtype.bits, 1),)
    needed = stored_size(dtype, shape)
    if needed != tensor.stored_bytes:
        whose = ", the other side's shape," if declared is None and offered is not None else ""
        raise BadTensor(
            tensor.path,
            f"it holds {tensor.stored_bytes:,} bytes, and {dtype.name} {shape_text(shape)}{whose} "
            f"needs {needed:,}.",
            "Check that it was written to its end, or give its `dtype` and `shape`.",
        )
    return shape


def _storage(tensor: Tensor, resources: ExitStack) -> Storage:
    try:
        if tensor.load:
            return tensor.load(resources)
        descriptor = os.open(tensor.path, os.O_RDONLY)
    except OSError as error:
        reraise_runner_fault(error)
        raise BadTensor(tensor.path, f"{error.strerror or error}.", "Check the path.") from None
    resources.callback(os.close, descriptor)
    return FileStorage(descriptor, tensor.offset, tensor.path)


def _values(tensor: Tensor, dtype: DType, shape: Shape, resources: ExitStack) -> Values:
    held = DTYPES[f"float{dtype.bits // 2}"].numpy if dtype.kind == "complex" else dtype.numpy
    if tensor.array is not None:
        array = tensor.array
        if dtype.kind == "complex":
            array = np.ascontiguousarray(array, dtype.numpy).view(held)
        return InMemory(array, held)
    storage = _storage(tensor, resources)
    if tensor.text and tensor.dtype:
        return _written_as(Stored(storage, tensor.dtype.numpy), dtype, tensor.path)
    if dtype.bits < 8:
        return Packed(storage, dtype, shape, tensor.packing)
    return Stored(storage, held, tensor.big_endian)


def _written_as(numbers: Values, dtype: DType, path: str) -> Values:
    def convert(values: Array) -> Array:
        converted = values.astype(dtype.numpy)
        if dtype.kind != "float" and (dtype.kind == "complex" or (converted != values).any()):
            raise BadTensor(
                path,
                f"its numbers are not all {dtype.name}.",
                "Give `expected_dtype` or `actual_dtype` for one side alone.",
            )
        return converted

    return numbers if numbers.dtype == dtype.numpy else Mapped(numbers, dtype.numpy, convert)


def _open(
    tensor: Tensor, dtype: DType, shape: Shape, layout: Sequence[int], resources: ExitStack
) -> Operand:
    values = _values(tensor, dtype, shape, resources)
    layout = () if tensor.arranged else layout
    parts = (2,) if dtype.kind == "complex" and not tensor.text else ()
    rank = len(shape)
    axes = list(layout) if len(layout) == rank else list(range(rank))
    if tensor.fortran or layout:
        stored = shape[::-1] if tensor.fortran else shape
        moves = [rank - 1 - axis for axis in axes] if tensor.fortran else axes
        values = transposed(values, stored + parts, moves + [rank] * len(parts), resources)
        shape = tuple(shape[axis] for axis in axes)
    if arranged := tensor.arranged:
        values = transposed(values, arranged.stored, arranged.axes, resources)
        shape, parts = arranged.shape, ()
    return Operand(values, shape + parts, dtype, left_out=tensor.left_out)


def _take_as_integers(numbers: Operand) -> None:
    """numpy.savetxt writes 30521 as 3.0521e+04, which must not pass for 30522."""
    for start in range(0, numbers.size, _STEP):
        values = numbers.values.read(start, min(_STEP, numbers.size - start))
        if not ((values == np.rint(values)) & (np.abs(values) <= 2**53)).all():
            return
    numbers.dtype = DTYPES["int64"]
    numbers.values = Mapped(numbers.values, INT64, lambda values: values.astype(INT64))


def dequantize(operand: Operand, scale: float | None, zero_point: int | None, rule: Rule) -> None:
    scale = scale or rule.scale
    zero_point = rule.zero_point if zero_point is None else zero_point
    if (scale or zero_point) and operand.dtype.kind == "integer" and operand.dtype.name != "bool":
        step, zero = scale or 1.0, float(zero_point or 0)
        operand.values = Mapped(
            operand.values, FLOAT64, lambda values: (values.astype(FLOAT64) - zero) * step
        )
        operand.scale = step
