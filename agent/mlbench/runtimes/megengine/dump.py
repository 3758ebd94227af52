"""What `load_and_run --bin-io-dump` and `--bin-out-dump` write."""

import re
import struct
from itertools import takewhile

from mlbench.base import limits
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import BadTensor, Opened, Packing, Tensor, check_size, stored_size

SUFFIXES: tuple[str, ...] = ()

_MAX_NDIM = 7
_HEADER = struct.Struct(f"<3I{_MAX_NDIM}I")
_DTYPES = {
    0: "float32",
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "intb1",
    6: "intb2",
    7: "intb4",
    8: "uint8",  # Byte
    9: "float16",
    10: "uint4",
    11: "bfloat16",
    12: "bool",
    13: "uint16",
    14: "complex64",
    100000: "uint8",  # Quantized8Asymm
    100001: "int32",  # QuantizedS32
    100002: "int8",  # QuantizedS8
    100003: "uint4",  # Quantized4Asymm
    100004: "int4",  # QuantizedS4
    100005: "int16",  # QuantizedS16
    100006: "int8",  # QuantizedS1, a byte for each element
}
_ID = re.compile(r"\{id:(\d+),")
_INPUT_COPY = re.compile(r"inp(\d+): ")


def recognises(file: Opened) -> bool:
    return file.head[8:12] == _MAX_NDIM.to_bytes(4, "little")


def read(file: Opened) -> list[Tensor]:
    name_bytes, code, _, *dims = _HEADER.unpack(file.read(0, _HEADER.size))
    if code not in _DTYPES or name_bytes > limits.TENSOR_HEADER_BYTES:
        raise BadTensor(
            file.path,
            f"not a sound MegEngine dump: dtype code {code}, and a name of {name_bytes:,} bytes.",
            "Check how it was written.",
        )
    label = file.read(_HEADER.size, name_bytes).decode("utf-8", "backslashreplace")
    offset = _HEADER.size + name_bytes
    held = file.size - offset
    dtype = DTYPES[_DTYPES[code]]
    shape = tuple(takewhile(bool, dims)) or (() if held else (0,))
    packing: Packing = "rows"
    if dtype.name.startswith("intb") and held == stored_size(dtype, shape):
        packing = "dense"
    check_size(file.path, dtype.name, shape, stored_size(dtype, shape, packing), held)
    tensor = Tensor(
        file.path, offset=offset, stored_bytes=held, dtype=dtype, shape=shape, packing=packing
    )
    _describe(tensor, label)
    return [tensor]


def _describe(tensor: Tensor, label: str) -> None:
    """From `var={id:35, … owner:conv{Type}, name:conv, slot:0, …} owner_opr_inputs=0={id:31, …`."""
    variable, _, inputs = label.partition(" owner_opr_inputs=")
    found = _ID.search(variable)
    owner, has_name, rest = variable.partition("owner:")[2].partition("}, name:")
    if not found or not has_name:
        tensor.name, tensor.named = label, bool(label)
        return
    tensor.name, tensor.named = rest.rpartition(", slot:")[0] or rest.rstrip("}"), True
    tensor.operator = owner.rpartition("{")[2]
    tensor.node = found[1]
    tensor.inputs = tuple(_ID.findall(inputs))
    if copy := _INPUT_COPY.match(variable):
        tensor.input_copy = True
        tensor.name += f" (as input {copy[1]})"
        tensor.node, tensor.inputs = f"copy {tensor.path.rpartition('/')[2]}", (found[1],)
