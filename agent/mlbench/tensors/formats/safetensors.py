"""safetensors: the length of a JSON header, the header, then each tensor's bytes."""

from typing import Any

from mlbench.base import limits
from mlbench.base.text import format_size, one_line
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import BadTensor, Opened, Tensor, check_size, checked_shape, stored_size

SUFFIXES = (".safetensors",)

_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F4": "float4_e2m1fn",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_REMEDY = "Check how it was written."


def recognises(file: Opened) -> bool:
    return file.head[5:9] == b"\0\0\0{"


def read(file: Opened) -> list[Tensor]:
    import json

    length = int.from_bytes(file.head[:8], "little")
    if length > limits.TENSOR_HEADER_BYTES:
        limit = format_size(limits.TENSOR_HEADER_BYTES)
        raise BadTensor(file.path, f"its header is past the limit of {limit}.", "Split the file.")
    try:
        header = json.loads(file.read(8, length).decode())
    except (ValueError, RecursionError):
        raise BadTensor(file.path, "its safetensors header is not valid JSON.", _REMEDY) from None
    header.pop("__metadata__", None)
    tensors = [_tensor(file, 8 + length, name, entry) for name, entry in header.items()]
    end = 8 + length
    for tensor in sorted(tensors, key=lambda tensor: (tensor.offset, tensor.stored_bytes)):
        if tensor.offset != end:
            raise BadTensor(file.path, "its tensors overlap or leave gaps.", _REMEDY)
        end += tensor.stored_bytes
    if end > file.size:
        raise file.cut_short(end)
    if end < file.size:
        raise BadTensor(file.path, "it has bytes left over after its last tensor.", _REMEDY)
    return tensors


def _tensor(file: Opened, data_start: int, name: str, entry: Any) -> Tensor:
    match entry:
        case {"dtype": str(code), "shape": list(dims), "data_offsets": [int(start), int(end)]}:
            pass
        case _:
            raise BadTensor(file.path, f'the entry of "{one_line(name, 100)}" is damaged.', _REMEDY)
    if code not in _DTYPES:
        raise BadTensor(file.path, f"the dtype {one_line(code, 30)} cannot be compared.")
    dtype, shape = DTYPES[_DTYPES[code]], checked_shape(file.path, dims)
    check_size(file.path, dtype.name, shape, stored_size(dtype, shape), end - start)
    return Tensor(
        file.path,
        offset=data_start + start,
        stored_bytes=end - start,
        dtype=dtype,
        shape=shape,
        name=name,
        named=True,
        member=True,
    )
