"""One inference of a device, read in the forms that the reference has."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from mlbench.base.text import one_line
from mlbench.tensors.compare.operands import open_pair
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.pairing.layouts import squeezed
from mlbench.tensors.replay.noise.precision import FP16
from mlbench.tensors.replay.reference import CannotJudge, Input, Value, is_numeric
from mlbench.tensors.rules import Settings
from mlbench.tensors.tensor import Array, Tensor


@dataclass
class Sample:
    """What one inference was given, and what it left."""

    label: str
    tensors: dict[str, Tensor]
    """By the model's names."""
    settings: Settings
    forms: dict[str, Input] = field(default_factory=dict)
    """The reference's dtype and shape for each, which a file may lack or state otherwise."""

    last_read: dict[tuple[str, Input | None], Array] = field(default_factory=dict)

    def note(self, name: str, value: Value) -> None:
        if name in self.tensors and is_numeric(value):
            self.forms[name] = Input(value.dtype, value.shape)

    def read(self, name: str) -> Array:
        """Keeps the last one, since an operator's output is mostly the next one's input."""
        key = name, self.forms.get(name)
        if key not in self.last_read:
            self.last_read = {key: self._read(name)}
        return self.last_read[key]

    def other_input(self, meant: "Sample") -> str:
        """Names an input of which the dump's copy is not the given one, even rounded to 8 bits."""
        for name, tensor in meant.tensors.items():
            if self.tensors.get(name, tensor) is tensor:
                continue
            with suppress(CannotJudge):
                if _differ(meant._read(name), self._read(name)):
                    where = f" in sample {one_line(self.label)}" if self.label else ""
                    return f'the device read another "{name}" than `inputs` holds{where}'
        return ""

    def _read(self, name: str) -> Array:
        """In the reference's form, where that loses nothing."""
        if name not in self.tensors:
            raise CannotJudge(f'the model\'s input "{name}" was not given')
        dtype, shape = self.forms.get(name, Input(None, None))
        values = _values(self.tensors[name], dtype, shape, self.settings)
        if values.dtype.kind not in "iub" and (values.itemsize < 4 or dtype is None):
            values = values.astype(np.float32, copy=False)
        if dtype is None or values.dtype == dtype:
            return values
        is_float = DTYPES[dtype.name].kind == "float"
        converted = values.astype(np.float32 if is_float and dtype.itemsize < 4 else dtype)
        quantized = is_float and values.dtype.kind in "iu" and values.itemsize == 1
        if quantized or not (is_float or np.array_equal(converted, values)):
            raise CannotJudge(f'"{name}" is {values.dtype} in its file and {dtype} in the model')
        return converted


def _differ(given: Array, read: Array) -> bool:
    if given.shape != read.shape or given.dtype.kind != "f":
        return not np.array_equal(given, read)
    given, read = (np.clip(one, -FP16.largest, FP16.largest) for one in (given, read))  # masks
    step = float(np.nanmax(np.abs(given), initial=0)) / 127
    return not np.allclose(read, given, rtol=0, atol=step, equal_nan=True)


def _values(tensor: Tensor, dtype: Any, shape: Any, settings: Settings) -> Array:
    if tensor.error:
        raise tensor.error
    shape = _settled(shape, tensor, dtype)
    kind = DTYPES.get(dtype.name) if dtype is not None else None
    like = tensor
    if kind and shape is not None:
        empty = np.broadcast_to(np.zeros((), dtype), shape)
        like = Tensor(tensor.path, array=empty, dtype=kind, shape=shape)
    rule = settings.rule
    fits = like.array is not None and like.array.nbytes == tensor.stored_bytes
    if kind and (kind.kind != "float" or (fits and kind.bits >= 32)):
        rule = rule._replace(dtype=None)  # `dtype` is for the floats that are not float32
    with ExitStack() as resources:
        operand = open_pair(like, tensor, rule, resources)[1]
        values = np.asarray(operand.values.read(0, operand.size)).reshape(operand.shape)
    if shape is not None and squeezed(shape) == squeezed(values.shape):
        return values.reshape(shape)  # some runtimes drop the batch axis
    return values


def _settled(shape: Any, tensor: Tensor, dtype: Any) -> tuple[int, ...] | None:
    """An input's one open dimension follows from the number of values."""
    if shape is None or None not in shape:
        return shape if shape is None else tuple(shape)
    fixed = prod(size for size in shape if size is not None)
    if shape.count(None) > 1 or not fixed or dtype is None or len(tensor.shape or ()) > 1:
        return None
    count = tensor.stored_bytes // dtype.itemsize if tensor.shape is None else prod(tensor.shape)
    return tuple(count // fixed if size is None else size for size in shape)
