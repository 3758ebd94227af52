"""ONNX TensorProto files, as in `test_data_set_*` folders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice

import numpy as np

from mlbench.base import limits
from mlbench.runtimes.onnxruntime.dump_layers import wire
from mlbench.runtimes.onnxruntime.dump_layers.wire import Field
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import (
    Array,
    BadTensor,
    Opened,
    Tensor,
    check_size,
    checked_shape,
    stored_size,
)

SUFFIXES = (".pb",)

_DIMS, _DATA_TYPE, _NAME, _RAW_DATA, _EXTERNAL_DATA = 1, 2, 8, 9, 13
_FLOAT_DATA, _INT32_DATA, _INT64_DATA, _DOUBLE_DATA, _UINT64_DATA = 4, 5, 7, 10, 11
_ITEMS = 3  # of a sequence, a map or an optional
_NAME_BYTES = 256
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
}
_TYPED_FIELD = {  # every other dtype lies in int32_data, as its bits
    "float32": _FLOAT_DATA,
    "complex64": _FLOAT_DATA,
    "float64": _DOUBLE_DATA,
    "complex128": _DOUBLE_DATA,
    "int64": _INT64_DATA,
    "uint32": _UINT64_DATA,
    "uint64": _UINT64_DATA,
}
_BLOCK = 1 << 16


def recognises(file: Opened) -> bool:
    """Protobuf has no signature, so without the suffix the whole header must make sense."""
    if file.size and file.path.lower().endswith(SUFFIXES):
        return True
    try:
        return file.head[:1] in (b"\x08", b"\x0a", b"\x10") and bool(read(file))
    except BadTensor:
        return False


def read(file: Opened) -> list[Tensor]:
    try:
        return [_tensor(file, wire.mapped(file.descriptor))]
    except wire.CutShort as error:
        raise file.cut_short(error.args[0]) from None
    except wire.Damaged:
        raise _damaged(file.path) from None


def _damaged(path: str) -> BadTensor:
    return BadTensor(path, "not valid ONNX protobuf.", "Check how it was written.")


def _tensor(file: Opened, data: memoryview) -> Tensor:
    found = _fields(file, data)
    container = BadTensor(
        file.path,
        "an ONNX sequence, map or optional, not a tensor.",
        "Save each of its tensors in a file of its own, or leave it out with `ignore`.",
    )
    if found[_ITEMS]:
        raise container
    try:
        return _described(file, data, found)
    except BadTensor:
        # Those begin with their name, where a tensor has its shape.
        first = [data[one.start : one.end] for one in found[_DIMS] if one.wire_type != wire.VARINT]
        if first and not found[_RAW_DATA] and min(first[0][:_NAME_BYTES], default=32) >= 32:
            raise container from None
        raise


def _described(file: Opened, data: memoryview, found: defaultdict[int, list[Field]]) -> Tensor:
    if not found[_DATA_TYPE] or found[_DATA_TYPE][-1].wire_type != wire.VARINT:
        raise BadTensor(
            file.path, "not an ONNX TensorProto.", "Sequences, maps and models cannot be compared."
        )
    code = found[_DATA_TYPE][-1].value
    if code not in _DTYPES:
        raise BadTensor(file.path, f"ONNX data type {code} does not hold numbers we can read.")
    if found[_EXTERNAL_DATA]:
        raise BadTensor(file.path, "its values lie in another file.", "Save them in the tensor.")
    dims = (dim for field in found[_DIMS] for dim in wire.integers(data[field.start : field.end]))
    shape = checked_shape(file.path, list(islice(dims, limits.TENSOR_AXES + 1)))
    dtype = DTYPES[_DTYPES[code]]
    name = wire.decoded(data[found[_NAME][-1].start : found[_NAME][-1].end]) if found[_NAME] else ""
    size = stored_size(dtype, shape)
    tensor = Tensor(
        file.path, stored_bytes=size, dtype=dtype, shape=shape, name=name, named=bool(name)
    )
    parts = found[_RAW_DATA][-1:] or found[_TYPED_FIELD.get(dtype.name, _INT32_DATA)]
    held = sum(part.end - part.start for part in parts)
    varints = bool(parts) and parts[0].number in (_INT32_DATA, _INT64_DATA, _UINT64_DATA)
    if not varints or held * _width(dtype) < size:
        check_size(file.path, dtype.name, shape, size, held)
    if varints or len(parts) > 1:
        tensor.load = partial(_load, file.path, parts, _width(dtype) if varints else 0, size)
    elif parts:
        tensor.offset = parts[0].start
    return tensor


def _width(dtype: DType) -> int:
    return max(dtype.bits // 8, 1)


def _fields(file: Opened, data: memoryview) -> defaultdict[int, list[Field]]:
    found = defaultdict(list)
    for count, field in enumerate(wire.fields(data)):
        if count == limits.TENSOR_PROTO_FIELDS:
            raise BadTensor(
                file.path,
                f"it has more protobuf fields than the limit of {count:,}.",
                "Save the values as raw_data.",
            )
        found[field.number].append(field)
    return found


def _load(
    path: str, parts: Sequence[Field], varint_width: int, size: int, resources: ExitStack
) -> Storage:
    mismatch = BadTensor(path, "its values do not fit its shape.", "Check how it was written.")
    blocks = _blocks(path, parts)
    return gathered(
        _decode(path, blocks, varint_width) if varint_width else blocks, size, resources, mismatch
    )


def _blocks(path: str, parts: Sequence[Field]) -> Iterator[bytes]:
    with open(path, "rb") as stream:
        for part in parts:
            stream.seek(part.start)
            for start in range(part.start, part.end, _BLOCK):
                yield stream.read(min(_BLOCK, part.end - start))


def _decode(path: str, blocks: Iterator[bytes], width: int) -> Iterator[Array]:
    """The low `width` bytes of each varint."""
    left = b""
    for block in blocks:
        data = np.frombuffer(left + block, np.uint8)
        ends = np.flatnonzero(data < 0x80) + 1
        if not ends.size:
            left = data.tobytes()
            if len(left) > 10:
                break
            continue
        data, left = data[: ends[-1]], data[ends[-1] :].tobytes()
        lengths = np.diff(ends, prepend=0)
        if lengths.max() > 10:
            raise _damaged(path)
        starts = ends - lengths
        shifts = 7 * (np.arange(data.size) - np.repeat(starts, lengths))
        digits = (data & 0x7F).astype(np.uint64) << shifts.astype(np.uint64)
        yield np.bitwise_or.reduceat(digits, starts).astype(f"<u{width}")
    if left:
        raise _damaged(path)
