"""Protobuf's wire format, for devices that have neither protobuf nor mlbench."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

_FIXED_BYTES = {1: 8, 5: 4}


def varint(data: memoryview, at: int) -> tuple[int, int]:
    """The value, and the place after it."""
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("a number is cut short")


def message(data: memoryview) -> defaultdict[int, list[Any]]:
    """The values of each field: integers, or views of `data` that copy nothing."""
    if not isinstance(data, memoryview):
        raise ValueError("a number stands where a message should")
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        number, wire_type = key >> 3, key & 7
        if not number or wire_type not in (0, 2, *_FIXED_BYTES):
            raise ValueError("not protobuf")
        if wire_type in _FIXED_BYTES:
            size = _FIXED_BYTES[wire_type]
        else:
            size, at = varint(data, at)
        if wire_type == 0:
            fields[number].append(size)
            continue
        if at + size > len(data):
            raise ValueError("a field is cut short")
        fields[number].append(data[at : at + size])
        at += size
    return fields


def texts(values: list[Any]) -> list[str]:
    if not all(isinstance(value, memoryview) for value in values):
        raise ValueError("a number stands where text should")
    return [str(value, "utf-8") for value in values]


def text(values: list[Any]) -> str:
    return "".join(texts(values[-1:]))


def integers(values: list[Any]) -> list[int]:
    """Of a repeated int64 field, packed or not."""
    found = []
    for value in values:
        if isinstance(value, int):
            found.append(value)
            continue
        at = 0
        while at < len(value):
            number, at = varint(value, at)
            found.append(number)
    return [number - (number >> 63 << 64) for number in found]


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _encoded(number << 3) + _encoded(value)
    content = value.encode() if isinstance(value, str) else value
    return _encoded(number << 3 | 2) + _encoded(len(content)) + content


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)
