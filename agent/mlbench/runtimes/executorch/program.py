"""The first method of a .pte file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlbench.base.errors import InputError
from mlbench.runtimes import flatbuffer
from mlbench.runtimes.executorch.scalar_types import SCALAR_TYPES
from mlbench.runtimes.flatbuffer import Damaged, Table
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import Shape, stored_size

_TENSOR, _TENSOR_LIST = 5, 10
_KERNEL_CALL, _DELEGATE_CALL, _JUMP = 1, 2, 4
_LIGHT = ("executorch_prim::", "quantized_decomposed::quantize", "quantized_decomposed::dequantize")
"""What exports leave outside a delegate that has all of the model's arithmetic."""


class Value(NamedTuple):
    """A tensor of the method."""

    number: int
    dtype: str
    shape: Shape
    """The largest, if it may change."""
    dim_order: tuple[int, ...]
    place: tuple[int, int] | None
    """The block and the offset that the export planned, which later tensors may reuse."""
    table: Table

    @property
    def size(self) -> int:
        return stored_size(DTYPES[self.dtype], self.shape)


class Call(NamedTuple):
    instruction: int
    operator: str
    is_delegate: bool
    arguments: tuple[Value, ...]
    """Its tensors. The results come last."""
    returned: int
    """How many of them a kernel returns. A delegate does not tell."""


class Program:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as stream:
            self.data = flatbuffer.mapped(stream.fileno())
        if self.data[:23] == b"version https://git-lfs":
            raise InputError(f"{path}: a Git LFS pointer, not the model.", "Run `git lfs pull`.")
        try:
            if self.data[4:6] != b"ET":
                raise Damaged
            self.method = next(flatbuffer.root(self.data).tables(1))
            self.name = self.method.text(0)
            self._values = list(self.method.tables(2))
            self.inputs = [self._tensor(at) for at in self.method.numbers(3, "i")]
            self.outputs = [self._tensor(at) for at in self.method.numbers(4, "i")]
            instructions = list(next(self.method.tables(5)).tables(2))
            self.calls = list(self._calls(instructions))
            self.branches = any(one.number(0, "B") == _JUMP for one in instructions)
        except (Damaged, IndexError, StopIteration):
            message = f"{path}: not a .pte program, or it is cut short."
            raise InputError(message, "Export or copy it again.") from None

    def on_the_cpu(self) -> list[str]:
        """The operators that no delegate has."""
        kernels = (call.operator for call in self.calls if not call.is_delegate)
        return [operator for operator in kernels if not operator.startswith(_LIGHT)]

    def _tensor(self, index: int) -> Value | None:
        value = self._values[index]
        if value.number(0, "B") != _TENSOR or not (table := value.table(1)):
            return None
        if not (dtype := SCALAR_TYPES.get(table.number(0, "b"))):
            return None
        plan = None if table.number(5, "I") else table.table(6)  # unless it starts with values
        place = plan and (plan.number(0, "I"), plan.number(1, "I") + (plan.number(2, "I") << 32))
        return Value(
            index, dtype, table.numbers(2, "i"), table.numbers(3, "B"), place or None, table
        )

    def _calls(self, instructions: list[Table]) -> Iterator[Call]:
        operators = [one.text(0) for one in self.method.tables(6)]
        delegates = [one.text(0) for one in self.method.tables(7)]
        for number, instruction in enumerate(instructions):
            kind, call = instruction.number(0, "B"), instruction.table(1)
            if call and kind in (_KERNEL_CALL, _DELEGATE_CALL):
                groups = [
                    list(filter(None, map(self._tensor, self._items(at))))
                    for at in call.numbers(1, "i")
                ]
                name = (operators if kind == _KERNEL_CALL else delegates)[call.number(0, "i")]
                tensors = tuple(one for group in groups for one in group)
                returned = len(groups[-1]) if groups else 0
                yield Call(number, name, kind == _DELEGATE_CALL, tensors, returned)

    def _items(self, index: int) -> Sequence[int]:
        value = self._values[index]
        several = value.table(1) if value.number(0, "B") == _TENSOR_LIST else None
        return several.numbers(0, "i") if several else [index]
