"""The first graph of a .tflite file. Reading it needs no LiteRT, and leaves the weights on disk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mlbench.base.errors import InputError, reraise_runner_fault
from mlbench.runtimes import flatbuffer
from mlbench.runtimes.flatbuffer import Damaged, Table
from mlbench.runtimes.litert.operator_names import BUILT_IN
from mlbench.tensors.graph import Graph, Node

_TYPE_NAMES = """float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64
    complex128 uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4
    float8_e4m3fn float8_e5m2"""
TYPES = dict(enumerate(_TYPE_NAMES.split()))
_BLOCKWISE = 2


class Quantization(NamedTuple):
    scale: tuple[float, ...] = ()
    zero_point: tuple[int, ...] = ()
    axis: int = 0
    block_tensors: tuple[int, ...] = ()
    """Those that hold a scale and a zero point for each block of values."""


@dataclass(frozen=True, eq=False)
class ModelTensor:
    index: int
    name: str
    """Unique, unlike the file's."""
    dtype: str
    shape: tuple[int, ...]
    signature: tuple[int, ...]
    """The shape, with -1 for a size that may change."""
    quantization: Quantization
    stored: memoryview
    """A constant's bytes."""
    is_sparse: bool
    is_state: bool
    """A recurrent operator keeps it from one inference to the next."""


class Operator(NamedTuple):
    name: str
    inputs: tuple[ModelTensor | None, ...]
    outputs: tuple[ModelTensor, ...]


class Signature(NamedTuple):
    key: str
    input_names: dict[int, str]
    """By the tensor's index."""
    is_one_of_several: bool


class Model:
    def __init__(self, path: str) -> None:
        self.path, self.data = path, _mapped(path)
        try:
            if self.data[4:8] != b"TFL3":
                raise Damaged
            self.root = flatbuffer.root(self.data)
            self._buffers = list(self.root.tables(4))
            self.graph = next(self.root.tables(2))
            self.tensors = list(self._tensors())
            self.inputs = [self.tensors[at] for at in self.graph.numbers(1, "i")]
            self.outputs = [self.tensors[at] for at in self.graph.numbers(2, "i")]
            self.operators = list(self._operators())
            self.signature = self._signature()
        except (Damaged, IndexError, StopIteration):
            message = f"{path}: not a .tflite model, or it is cut short."
            raise InputError(message, "Convert or copy it again.") from None

    def buffer(self, index: int) -> memoryview:
        table = self._buffers[index] if index else None
        start, size = table.span(0) if table else (0, 0)
        if table and table.number(1, "Q") > 1:  # large models keep weights after the FlatBuffer
            start, size = table.number(1, "Q"), table.number(2, "Q")
        if start + size > len(self.data):
            raise Damaged
        return memoryview(self.data)[start : start + size]

    def computed(self) -> list[ModelTensor]:
        """The operators' results in order, without those that only unpack weights."""
        fixed = {tensor for tensor in self.tensors if tensor.stored}
        found: list[ModelTensor] = []
        for operator in self.operators:
            if operator.inputs and fixed.issuperset(filter(None, operator.inputs)):
                fixed.update(operator.outputs)
            else:
                found += operator.outputs
        return found

    def _tensors(self) -> Iterator[ModelTensor]:
        taken: set[str] = set()
        for index, table in enumerate(self.graph.tables(0)):
            name = table.text(3)
            while not name or name in taken:
                name = f"{name}#{index}"
            taken.add(name)
            shape = table.numbers(0, "i")
            yield ModelTensor(
                index,
                name,
                TYPES.get(table.number(1, "b"), "unknown"),
                shape,
                table.numbers(7, "i") or shape,
                _quantization(table.table(4)),
                self.buffer(table.number(2, "I")),
                is_sparse=bool(table.place(6)),
                is_state=bool(table.number(5, "B")),
            )

    def _operators(self) -> Iterator[Operator]:
        names = list(map(_operator_name, self.root.tables(1)))
        for table in self.graph.tables(3):
            inputs, outputs = (
                tuple(self.tensors[at] if at >= 0 else None for at in table.numbers(field, "i"))
                for field in (1, 2)
            )
            yield Operator(names[table.number(0, "I")], inputs, tuple(filter(None, outputs)))

    def _signature(self) -> Signature:
        tables = list(self.root.tables(7))
        for table in tables:
            if table.number(4, "I") == 0:
                names = {one.number(1, "I"): one.text(0) for one in table.tables(0)}
                return Signature(table.text(2), names, len(tables) > 1)
        return Signature("", {}, False)


def _operator_name(code: Table) -> str:
    number = max(code.number(0, "b"), code.number(3, "i"))  # the older field ends at 127
    return code.text(1) or BUILT_IN.get(number, f"operator {number}")


def _quantization(table: Table | None) -> Quantization:
    if table is None:
        return Quantization()
    if table.number(4, "B") == _BLOCKWISE and (blocks := table.table(5)):
        return Quantization(block_tensors=(blocks.number(0, "i"), blocks.number(1, "i")))
    scale = table.numbers(2, "f")
    return Quantization(scale, table.numbers(3, "q") if scale else (), table.number(6, "i"))


def _mapped(path: str) -> flatbuffer.Data:
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file.", "Give the path of the model.")
    try:
        with open(path, "rb") as stream:
            data = flatbuffer.mapped(stream.fileno())
    except OSError as error:
        reraise_runner_fault(error)
        raise InputError(f"{path}: {error.strerror}.", "Check its rights.") from None
    if data[:23] == b"version https://git-lfs":
        raise InputError(f"{path}: a Git LFS pointer, not the model.", "Run `git lfs pull`.")
    return data


def read_graph(path: str) -> Graph:
    return {
        output.name: Node(operator.name, tuple(one.name for one in operator.inputs if one))
        for operator in Model(path).operators
        for output in operator.outputs
    }
