"""Reads a FlatBuffer without its schema's generated code. Fields go by their position."""

import mmap
import os
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

Data = bytes | bytearray | mmap.mmap
Damaged = struct.error
"""Raised for any offset or length that leads out of the data."""

_LONGEST_TEXT = 1 << 16


def mapped(descriptor: int) -> Data:
    return (
        mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if os.fstat(descriptor).st_size else b""
    )


class Table(NamedTuple):
    data: Data
    at: int

    def _read(self, form: str, at: int) -> Any:
        if at < 0:
            raise Damaged
        return struct.unpack_from(f"<{form}", self.data, at)[0]

    def place(self, index: int) -> int:
        """Where the field lies, or 0 if it is absent."""
        layout = self.at - self._read("i", self.at)
        slot = 4 + 2 * index
        offset: int = self._read("H", layout + slot) if slot < self._read("H", layout) else 0
        return offset and self.at + offset

    def follow(self, at: int) -> "Table":
        return Table(self.data, at + self._read("I", at))

    def number(self, index: int, form: str, default: int = 0) -> int:
        """`form` is a code of `struct`, such as `i`."""
        return int(self._read(form, at)) if (at := self.place(index)) else default

    def table(self, index: int) -> "Table | None":
        return self.follow(at) if (at := self.place(index)) else None

    def span(self, index: int, item_bytes: int = 1) -> tuple[int, int]:
        """Where a vector's items start, and how many they are."""
        if not (vector := self.table(index)):
            return 0, 0
        count = self._read("I", vector.at)
        if vector.at + 4 + count * item_bytes > len(self.data):
            raise Damaged
        return vector.at + 4, count

    def numbers(self, index: int, form: str) -> tuple[Any, ...]:
        start, count = self.span(index, struct.calcsize(f"<{form}"))
        return struct.unpack_from(f"<{count}{form}", self.data, start)

    def text(self, index: int) -> str:
        start, size = self.span(index)
        return self.data[start : start + min(size, _LONGEST_TEXT)].decode("utf-8", "replace")

    def tables(self, index: int) -> Iterator["Table"]:
        start, count = self.span(index, 4)
        return (self.follow(start + 4 * position) for position in range(count))


def root(data: Data, start: int = 0) -> Table:
    return Table(data, 0).follow(start)


def replace_vector(data: bytearray, field: int, form: str, items: list[int]) -> None:
    """Appends a vector, and points the field that lies at `field` to it."""
    data += bytes(-(len(data) + 4) % 8)
    struct.pack_into("<I", data, field, len(data) - field)
    data += struct.pack(f"<I{len(items)}{form}", len(items), *items)
