"""Walks protobuf's wire format. Unlike a generated parser, it loads no field unasked."""

from collections.abc import Iterator
from typing import NamedTuple

from mlbench.base import limits
from mlbench.tensors.tensor import BadTensor, Opened

VARINT, LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int
    end: int
    value: int
    """Of a varint."""


def damaged(path: str) -> BadTensor:
    return BadTensor(path, "not valid ONNX protobuf.", "Check how it was written.")


def _varint(file: Opened, data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise damaged(file.path)


def fields(file: Opened, start: int, end: int) -> Iterator[Field]:
    while start < end:
        data = file.read(start, min(2 * _LONGEST_VARINT, end - start))
        key, used = _varint(file, data, 0)
        number, wire_type, value = key >> 3, key & 7, 0
        if wire_type == VARINT:
            value, after = _varint(file, data, used)
            size = after - used
        elif wire_type == LENGTH_DELIMITED:
            size, used = _varint(file, data, used)
        elif wire_type in _FIXED_BYTES:
            size = _FIXED_BYTES[wire_type]
        else:
            raise damaged(file.path)
        field = Field(number, wire_type, start + used, start + used + size, value)
        if field.end > file.size:
            raise file.cut_short(field.end)
        if field.end > end or not number:
            raise damaged(file.path)
        yield field
        start = field.end


def _content(file: Opened, field: Field) -> bytes:
    if field.end - field.start > limits.MIB:
        raise damaged(file.path)
    return file.read(field.start, field.end - field.start)


def text(file: Opened, field: Field) -> str:
    return _content(file, field).decode("utf-8", "backslashreplace")


def integers(file: Opened, field: Field) -> Iterator[int]:
    """Of a repeated field, packed or not."""
    data, at = _content(file, field), 0
    while at < len(data):
        value, at = _varint(file, data, at)
        yield value
