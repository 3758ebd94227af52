"""Makes a program's layers its outputs, in memory where no later tensor overwrites them.

A view has no instruction. It only has the place of the tensor that it shows, so it must move too.
"""

import struct
from collections.abc import Iterator, Sequence

from mlbench.runtimes.executorch.program import Call, Program, Value
from mlbench.runtimes.flatbuffer import replace_vector

_ALIGNMENT = 64
_PAGE = 1 << 14
"""Segments keep their alignment, which is at most that of Apple's pages."""


class Memory:
    """Follows the calls, to learn which tensors each writes and which are views of those."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._written = [one for one in program.inputs if one and one.place]
        self._seen = {one.number for one in self._written}
        self._views: dict[int, list[Value]] = {}
        self._pinned: set[int] = set()
        # With branches, nothing tells which calls ran.
        self._results = [
            (call, self._follow(call)) for call in program.calls * (not program.branches)
        ]
        for output in filter(None, program.outputs):
            self._read(output)

    def results(self) -> Iterator[tuple[Call, list[Value]]]:
        for call, values in self._results:
            yield call, [one for one in values if one.number not in self._pinned]

    def _follow(self, call: Call) -> list[Value]:
        returned = self._returned(call)
        numbers = {one.number for one in returned}
        given = [one for one in call.arguments if one.number not in numbers]
        for value in given:
            self._read(value)
        results = []
        for value in returned:
            if any(_holds(one, value) for one in given):  # it works in place
                self._read(value)
            elif value.place and value.number not in self._seen:
                if call.is_delegate and value is not returned[-1] and (owner := self._owner(value)):
                    self._pinned |= {owner.number, value.number}  # a view, or a result
                self._seen.add(value.number)
                self._written.append(value)
                results.append(value)
        return results

    def _returned(self, call: Call) -> Sequence[Value]:
        """A delegate has an input at least, and its results follow the last that is known."""
        count = call.returned
        if call.is_delegate:
            known = (
                at
                for at, one in enumerate(call.arguments[:-1])
                if not at or not one.place or one.number in self._seen
            )
            count = len(call.arguments) - 1 - max(known, default=-1)
        return call.arguments[len(call.arguments) - count :]

    def _read(self, value: Value) -> None:
        if value.number not in self._seen and (owner := self._owner(value)):
            self._views.setdefault(owner.number, []).append(value)
        self._seen.add(value.number)

    def _owner(self, value: Value) -> Value | None:
        """The last tensor that was written where this one lies."""
        found = (one for one in reversed(self._written) if _holds(one, value))
        return next(found, None) if value.place else None

    def with_outputs(self, outputs: Sequence[Value]) -> bytes:
        whole, method = self.program.data, self.program.method
        has_header = whole[8:10] == b"eh"
        size, segments = struct.unpack_from("<QQ", whole, 16) if has_header else (0, 0)
        data = bytearray(whole[: size or len(whole)])
        blocks, end = list(method.numbers(8, "q")), 0
        for value in (one for _, values in self.results() for one in values):
            for one in (value, *self._views.get(value.number, ())):
                _move(data, one, len(blocks), end + _offset(one) - _offset(value))
            end += _rounded_up(value.size, _ALIGNMENT)
        if end:
            replace_vector(data, method.place(8), "q", [*blocks, end])
        replace_vector(data, method.place(4), "i", [value.number for value in outputs])
        if not has_header:
            return bytes(data)
        moved = segments and segments + _rounded_up(len(data) - size, _PAGE)
        struct.pack_into("<QQ", data, 16, len(data), moved)
        return bytes(data.ljust(moved, b"\0") + (whole[segments:] if segments else b""))


def _holds(outer: Value, inner: Value) -> bool:
    if not (outer.place and inner.place and outer.place[0] == inner.place[0]):
        return False
    start = _offset(inner) - _offset(outer)
    return 0 <= start < outer.size and start + inner.size <= outer.size


def _offset(value: Value) -> int:
    return value.place[1] if value.place else 0


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


def _move(data: bytearray, value: Value, block: int, offset: int) -> None:
    """Appends an AllocationDetails table after its layout, and points the tensor to it."""
    field = value.table.place(6)
    data += bytes(-len(data) % 4) + struct.pack("<6H", 10, 16, 4, 8, 12, 0)
    struct.pack_into("<I", data, field, len(data) - field)
    data += struct.pack("<iIII", 12, block, offset & 0xFFFFFFFF, offset >> 32)
