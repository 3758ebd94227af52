"""The tensors of an ETDump. Their values lie in a second file, the debug buffer."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from mlbench.runtimes import flatbuffer
from mlbench.runtimes.executorch.etrecord import is_etrecord, read_sources
from mlbench.runtimes.executorch.scalar_types import SCALAR_TYPES
from mlbench.runtimes.flatbuffer import Damaged, Table
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import BadTensor, NotATensor, Opened, Tensor, checked_shape, stored_size

SUFFIXES = (".etdp", ".etdump")

_IDENTIFIER = b"ED00"
_KERNEL = "native_call_"
_USUAL_BUFFER = "debug_output.bin"


class _Logged(NamedTuple):
    name: str
    operator: str
    instruction: int
    table: Table


def recognises(file: Opened) -> bool:
    return _IDENTIFIER in (file.head[4:8], file.head[8:12]) and b"\0" in file.head[:8]


def _runs(data: flatbuffer.Data) -> Iterator[Table]:
    """The file may begin with its size."""
    return flatbuffer.root(data, 4 if data[8:12] == _IDENTIFIER else 0).tables(1)


def read(file: Opened) -> list[Tensor]:
    try:
        logged = list(_all_logged(flatbuffer.mapped(file.descriptor)))
        if not logged:
            raise NotATensor(
                file.path,
                "an ETDump with no tensors.",
                "Run the devtools' example_runner with --dump_intermediate_outputs.",
            )
        buffer, record = _companions(file.path)
        tensors = [_tensor(file.path, buffer, one) for one in logged]
    except Damaged:
        cause = "the ETDump is cut short or damaged."
        raise BadTensor(file.path, cause, "Check that it was written to its end.") from None
    sources = read_sources(record) if record else {}
    for tensor, one in zip(tensors, logged, strict=True):
        tensor.source, tensor.companions = sources.get(one.instruction, ""), (buffer, record)
    return tensors


def _all_logged(data: flatbuffer.Data) -> Iterator[_Logged]:
    room, runs = len(data) // 4, 0  # offsets can make a small file list its events without end
    for run in _runs(data):
        events = list(run.tables(3))
        if (room := room - len(events)) < 0:
            raise Damaged
        operators, uses = _operators(events), Counter[str]()
        for name, operator, instruction, table in _logged(events, operators):
            if (room := room - 1) < 0:
                raise Damaged
            runs += not uses
            uses[name] += 1
            name += f".{uses[name] - 1}" * (uses[name] > 1) + f" (run {runs})" * (runs > 1)
            yield _Logged(name, operator, instruction, table)


def _operators(events: list[Table]) -> dict[int, str]:
    """Only the events that time an instruction tell what it is."""
    timed = filter(None, (event.table(0) for event in events))
    return {
        one.number(2, "i", -1): name.removeprefix(_KERNEL).partition(".")[0].lower()
        for one in timed
        if (name := one.text(0)).startswith((_KERNEL, "DELEGATE_CALL"))
    }


def _logged(events: list[Table], operators: dict[int, str]) -> Iterator[_Logged]:
    for event in filter(None, (one.table(2) for one in events)):
        if not (value := event.table(2)):
            continue
        instruction = event.number(1, "i", -1)
        operator = operators.get(instruction, "")
        inside = event.text(4) or (str(n) if (n := event.number(3, "i", -1)) >= 0 else "")
        name = ":".join(filter(None, (str(instruction), operator, inside)))
        if (is_output := value.table(7)) and is_output.number(0, "B"):
            name, operator, instruction = "output", "", -1
        several = value.table(2)
        for table in filter(None, several.tables(0) if several else [value.table(1)]):
            yield _Logged(name, operator, instruction, table)


def _companions(path: str) -> tuple[str, str]:
    """The buffer, and the ETRecord if there is one. The ETDump names neither."""
    folder, stem = os.path.dirname(path), os.path.splitext(os.path.basename(path))[0]
    buffers, records = [], []
    for name in sorted(os.listdir(folder or ".")):
        beside = os.path.join(folder, name)
        if name.endswith((".bin", ".etrecord")) and os.path.isfile(beside):
            with open(beside, "rb") as stream:
                head = stream.read(64)
            if is_etrecord(head) or name.endswith(".etrecord"):
                records.append(name)
            elif _IDENTIFIER not in head[:12]:
                buffers.append(name)
    likely = [name for name in buffers if "debug" in name.lower() or "buffer" in name.lower()]
    buffer = _chosen(buffers, stem) or _chosen(likely, stem)
    if not buffer:
        raise BadTensor(
            path,
            "its values are in a debug buffer, and "
            + ("several files beside it could be that." if buffers else "none lies beside it."),
            f"Put the buffer there as {stem}.bin or {_USUAL_BUFFER}.",
        )
    record = _chosen(records, stem)
    return os.path.join(folder, buffer), record and os.path.join(folder, record)


def _chosen(names: list[str], stem: str) -> str:
    own = [name for name in names if os.path.splitext(name)[0] == stem]
    usual = [name for name in names if name == _USUAL_BUFFER]
    return (own or usual or (names if len(names) == 1 else [""]))[0]


def _tensor(path: str, buffer: str, logged: _Logged) -> Tensor:
    table = logged.table
    if (code := table.number(0, "b")) not in SCALAR_TYPES:
        raise BadTensor(path, f'"{logged.name}" has the scalar type {code}, which is not read.')
    dtype, shape = DTYPES[SCALAR_TYPES[code]], checked_shape(path, table.numbers(1, "q"))
    size, strides = stored_size(dtype, shape), table.numbers(2, "q")
    offset = table.number(3, "q") if size else 0
    if offset < 0 or offset + size > os.path.getsize(buffer):
        raise BadTensor(
            buffer,
            f'it does not hold the values of "{logged.name}" in {os.path.basename(path)}.',
            "Give the runner a larger --debug_buffer_size, and keep both files of one run.",
        )
    tensor = Tensor(buffer, offset=offset, stored_bytes=size, dtype=dtype, shape=shape)
    tensor.name, tensor.operator = logged.name, logged.operator
    tensor.named = tensor.member = tensor.in_order = True
    if size and len(strides) == len(shape):
        order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        if (long := [axis for axis in order if shape[axis] > 1]) != sorted(long):
            tensor.load, tensor.offset = partial(_reordered, tensor, offset, order), 0
    return tensor


def _reordered(tensor: Tensor, offset: int, order: list[int], resources: ExitStack) -> Storage:
    """From the order of its strides, such as channels last."""
    assert tensor.dtype
    assert tensor.shape
    shrank = BadTensor(tensor.path, "it shrank while it was being read.", "Compare again.")
    data = np.fromfile(tensor.path, np.uint8, tensor.stored_bytes, offset=offset)
    if data.size != tensor.stored_bytes:
        raise shrank
    values = data.view(tensor.dtype.numpy).reshape([tensor.shape[axis] for axis in order])
    flat = values.transpose(np.argsort(order)).reshape(prod(tensor.shape))
    return gathered([flat], data.size, resources, shrank)
