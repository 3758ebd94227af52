"""Protobuf's wire format, for the runner and for devices that have neither protobuf nor mlbench.

Unlike a generated parser, it loads no field unasked, so a model or a tensor can be of any size.
"""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from typing import NamedTuple

VARINT, LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_LONGEST_TEXT = 1 << 20


class Damaged(ValueError):
    """Not protobuf, or not the message that was expected."""


class CutShort(Damaged):
    """Its argument is the number of bytes that the message needs."""


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int
    end: int
    value: int
    """Of a varint."""


def mapped(descriptor: int) -> memoryview:
    is_empty = not os.fstat(descriptor).st_size
    return memoryview(b"" if is_empty else mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """The value, and the place after it."""
    value = 0
    for place, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise Damaged("a number is cut short")


def fields(data: memoryview) -> Iterator[Field]:
    end = 0
    while end < len(data):
        key, start = _varint(data, end)
        number, wire_type, value = key >> 3, key & 7, 0
        if wire_type == VARINT:
            value, end = _varint(data, start)
        elif wire_type == LENGTH_DELIMITED:
            size, start = _varint(data, start)
            end = start + size
        else:
            end = start + _FIXED_BYTES.get(wire_type, 0)
        if not number or wire_type not in (VARINT, LENGTH_DELIMITED, *_FIXED_BYTES):
            raise Damaged("it is not protobuf")
        if end > len(data):
            raise CutShort(end)
        yield Field(number, wire_type, start, end, value)


def parts(data: memoryview, *numbers: int) -> Iterator[memoryview]:
    """The contents of these fields, as views that copy nothing."""
    return (data[one.start : one.end] for one in fields(data) if one.number in numbers)


def texts(data: memoryview, number: int) -> list[str]:
    return [decoded(part) for part in parts(data, number)]


def text(data: memoryview, number: int) -> str:
    return "".join(texts(data, number)[-1:])


def decoded(part: memoryview) -> str:
    if len(part) > _LONGEST_TEXT:
        raise Damaged("a name is too long")
    return str(part, "utf-8", "backslashreplace")


def integers(part: memoryview) -> Iterator[int]:
    """Of an int64 field, packed or not."""
    at = 0
    while at < len(part):
        value, at = _varint(part, at)
        yield value - (value >> 63 << 64)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _encoded(number << 3) + _encoded(value)
    content = value.encode() if isinstance(value, str) else value
    return _encoded(number << 3 | LENGTH_DELIMITED) + _encoded(len(content)) + content


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)
