"""The times in an ETDump, a FlatBuffer laid out by ExecuTorch's `etdump_schema_flatcc.fbs`."""

import mmap
import re
import struct
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from mlbench.metrics.log import Log
from mlbench.metrics.numbers import unreadable
from mlbench.metrics.operators.profile import CPU, Operator, averaged

_IDENTIFIER = b"ED00"
_KERNEL = "native_call_"
_CALLS = ("OPERATOR_CALL", "DELEGATE_CALL")
_TICKS_PER_MS = 1e6  # the file does not say; Linux, Android and macOS builds count nanoseconds
_LONGEST_NAME = 4096


class _Table(NamedTuple):
    """Its fields go by their position in the schema."""

    data: mmap.mmap
    at: int

    def _read(self, form: str, at: int) -> int:
        if at < 0:
            raise struct.error
        return int(struct.unpack_from(form, self.data, at)[0])

    def _field(self, index: int) -> int:
        layout = self.at - self._read("<i", self.at)
        slot = 4 + 2 * index
        offset = self._read("<H", layout + slot) if slot < self._read("<H", layout) else 0
        return offset and self.at + offset

    def follow(self, at: int) -> "_Table":
        return _Table(self.data, at + self._read("<I", at))

    def number(self, index: int, form: str, default: int) -> int:
        return self._read(form, at) if (at := self._field(index)) else default

    def table(self, index: int) -> "_Table | None":
        return self.follow(at) if (at := self._field(index)) else None

    def text(self, index: int) -> str:
        if not (found := self.table(index)):
            return ""
        size = min(self._read("<I", found.at), _LONGEST_NAME)
        return self.data[found.at + 4 : found.at + 4 + size].decode("utf-8", "replace")

    def tables(self, index: int) -> Iterator["_Table"]:
        if found := self.table(index):
            for position in range(self._read("<I", found.at)):
                yield self.follow(found.at + 4 + 4 * position)


def read(log: Log) -> list[Operator]:
    if log.output.start or log.output.size < 12:
        return []
    with log.output.path.open("rb") as file:
        head = file.read(12)
        if _IDENTIFIER not in (head[4:8], head[8:]) or b"\0" not in head:
            return []
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                root = _Table(data, 0).follow(4 if head[8:] == _IDENTIFIER else 0)
                return averaged(_inferences(root))
            except struct.error:
                raise unreadable(
                    "the ETDump is cut short or damaged.", "Check that it was written to its end."
                ) from None


def _inferences(root: _Table) -> Iterator[list[tuple[Hashable, Operator]]]:
    """Events nest, so each instruction gives its innermost ones."""
    room = len(root.data) // 4  # offsets can make a small file list its events without end
    for run in root.tables(1):
        inner: list[tuple[Hashable, Operator]] = []
        calls: list[tuple[Hashable, Operator]] = []
        for event in run.tables(3):
            if (room := room - 1) < 0:
                raise struct.error
            if operator := _operator(event.table(0)):
                key = (operator.instruction, operator.name)
                (calls if operator.name in _CALLS else inner).append((key, operator))
        detailed = {each.instruction for _, each in inner}
        whole = [call for call in calls if call[1].instruction not in detailed]
        yield sorted([*inner, *whole], key=lambda call: call[1].instruction or 0)


def _operator(event: _Table | None) -> Operator | None:
    if event is None:
        return None
    name, inside, number = event.text(0), event.text(4), event.number(3, "<i", -1)
    if inside or number >= 0:
        name = inside or f"delegate operator {number}"
        kind, device = re.sub(r" #\d+$", "", inside), "delegate"
    elif name.startswith(_KERNEL) or name in _CALLS:
        kind, device = name.removeprefix(_KERNEL), "delegate" if name == _CALLS[1] else CPU
    else:
        return None
    ms = (event.number(7, "<Q", 0) - event.number(6, "<Q", 0)) / _TICKS_PER_MS
    return Operator(name, ms, kind, device, instruction=event.number(2, "<i", -1))
