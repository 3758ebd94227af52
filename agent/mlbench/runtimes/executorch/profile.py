"""The times in an ETDump, a FlatBuffer laid out by ExecuTorch's `etdump_schema_flatcc.fbs`."""

import mmap
import re
from collections.abc import Hashable, Iterator

from mlbench.metrics.log import Log
from mlbench.metrics.numbers import unreadable
from mlbench.metrics.operators.profile import CPU, Operator, averaged
from mlbench.runtimes import flatbuffer
from mlbench.runtimes.flatbuffer import Damaged, Table

_IDENTIFIER = b"ED00"
_KERNEL = "native_call_"
_CALLS = ("OPERATOR_CALL", "DELEGATE_CALL")
_TICKS_PER_MS = 1e6  # the file does not say; Linux, Android and macOS builds count nanoseconds


def read(log: Log) -> list[Operator]:
    if log.output.start or log.output.size < 12:
        return []
    with log.output.path.open("rb") as file:
        head = file.read(12)
        if _IDENTIFIER not in (head[4:8], head[8:]) or b"\0" not in head:
            return []
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                root = flatbuffer.root(data, 4 if head[8:] == _IDENTIFIER else 0)
                return averaged(_inferences(root))
            except Damaged:
                raise unreadable(
                    "the ETDump is cut short or damaged.", "Check that it was written to its end."
                ) from None


def _inferences(root: Table) -> Iterator[list[tuple[Hashable, Operator]]]:
    """Events nest, so each instruction gives its innermost ones."""
    room = len(root.data) // 4  # offsets can make a small file list its events without end
    for run in root.tables(1):
        inner: list[tuple[Hashable, Operator]] = []
        calls: list[tuple[Hashable, Operator]] = []
        for event in run.tables(3):
            if (room := room - 1) < 0:
                raise Damaged
            if operator := _operator(event.table(0)):
                key = (operator.instruction, operator.name)
                (calls if operator.name in _CALLS else inner).append((key, operator))
        detailed = {each.instruction for _, each in inner}
        whole = [call for call in calls if call[1].instruction not in detailed]
        yield sorted([*inner, *whole], key=lambda call: call[1].instruction or 0)


def _operator(event: Table | None) -> Operator | None:
    if event is None:
        return None
    name, inside, number = event.text(0), event.text(4), event.number(3, "i", -1)
    if inside or number >= 0:
        name = inside or f"delegate operator {number}"
        kind, device = re.sub(r" #\d+$", "", inside), "delegate"
    elif name.startswith(_KERNEL) or name in _CALLS:
        kind, device = name.removeprefix(_KERNEL), "delegate" if name == _CALLS[1] else CPU
    else:
        return None
    ms = (event.number(7, "Q") - event.number(6, "Q")) / _TICKS_PER_MS
    return Operator(name, ms, kind, device, instruction=event.number(2, "i", -1))
