"""NumPy's .npy. The header is matched, never evaluated."""

import re
from collections.abc import Callable
from functools import lru_cache
from math import prod

from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.tensor import BadTensor, Opened, Shape, Tensor, check_size, checked_shape

SUFFIXES = (".npy",)
MAGIC = b"\x93NUMPY"
LONGEST_HEADER = 10_000  # as in numpy.load

_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_DESCR = re.compile(rb"""['"]descr['"]\s*:\s*['"]([<>|=]?)([A-Za-z?])(\d{0,4})['"]""")
_FORTRAN = re.compile(rb"""['"]fortran_order['"]\s*:\s*(True|False)""")
_SHAPE = re.compile(rb"""['"]shape['"]\s*:\s*\(([-\d\s,L]*)\)""")


def recognises(file: Opened) -> bool:
    return file.head.startswith(MAGIC)


def read(file: Opened) -> list[Tensor]:
    return [describe(file.path, file.size, file.read)]


def describe(path: str, size: int, read_at: Callable[[int, int], bytes]) -> Tensor:
    """The tensor in `size` bytes of .npy, which may lie inside an archive."""
    lead = read_at(0, 10)
    if not lead.startswith(MAGIC) or lead[6] not in (1, 2, 3):
        raise BadTensor(path, "not a .npy file of version 1, 2 or 3.", "Check how it was written.")
    start = 10 if lead[6] == 1 else 12
    length = int.from_bytes(read_at(8, start - 8), "little")
    if length > LONGEST_HEADER:
        raise BadTensor(path, f"its header claims {length:,} bytes.", "Check how it was written.")
    try:
        dtype, width, shape, big_endian, fortran = _parse(read_at(start, length))
    except BadTensor as error:
        raise BadTensor(path, error.cause) from None
    offset = start + length
    check_size(
        path, dtype.name if dtype else f"V{width}", shape, prod(shape) * width, size - offset
    )
    return Tensor(
        path,
        offset=offset,
        stored_bytes=size - offset,
        dtype=dtype,
        shape=shape,
        big_endian=big_endian,
        fortran=fortran,
        packing="bytes",
    )


@lru_cache(maxsize=256)
def _parse(header: bytes) -> tuple[DType | None, int, Shape, bool, bool]:
    descr, fortran, shape = (key.search(header) for key in (_DESCR, _FORTRAN, _SHAPE))
    if not (fortran and shape and b"descr" in header):
        raise BadTensor("", "its header is damaged.", "Check how it was written.")
    if not descr:
        raise BadTensor("", "it holds records or dates.", "Save each field as an array of numbers.")
    kind, width = descr[2].decode(), int(descr[3] or 1)
    if kind == "O":
        raise BadTensor(
            "",
            "it holds pickled objects, which are never loaded since they can run code.",
            "Save an array of numbers.",
        )
    dtype = DTYPES.get("bool" if kind in "b?" and width == 1 else f"{_KINDS.get(kind)}{width * 8}")
    # NumPy has no code for bfloat16 and float8, so it saves them as V2, V1 or f1.
    if dtype is None and (kind, width) not in (("V", 1), ("V", 2), ("f", 1)):
        raise BadTensor("", f"its dtype, {kind}{width}, cannot be compared.", "Save numbers.")
    words = shape[1].replace(b",", b" ").replace(b"L", b" ").split()
    dims = [int(word) if word.isdigit() and len(word) < 30 else None for word in words]
    return dtype, width, checked_shape("", dims), descr[1] == b">", fortran[1] == b"True"
