"""A few hundred of a tensor's values, which stand for it while partners are sought."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import gcd, prod
from typing import Literal

import numpy as np

from mlbench.tensors.compare.operands import dequantize, open_alone
from mlbench.tensors.dtypes import DTYPES, DType
from mlbench.tensors.pairing.layouts import (
    Layout,
    as_stored,
    layouts_between,
    sampled_positions,
    squeezed,
)
from mlbench.tensors.rules import Rule
from mlbench.tensors.tensor import Array, Shape, Tensor
from mlbench.tensors.values import InMemory, Values

Kind = Literal["float", "quantized", "integer"]
_PIECE = 1 << 20
_TELLING = 4
"""With fewer different values, a tensor may match by chance: a mask, a shape, zeros."""


@dataclass(frozen=True, slots=True, eq=False)
class Sketch:
    name: str
    shape: Shape
    """Without axes of length 1."""
    kind: Kind
    layouts: Mapping[Layout, int]
    """The row of `samples` for each. The first is the order in which it is stored."""
    samples: Array
    """Each row ends in the least and the greatest of all values, which a clip alone changes."""
    checksum: int
    """Of all values, in any order."""
    variety: int
    """How many different finite values were sampled."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def content(self) -> tuple[int, int]:
        """Equal for tensors that hold the same values, in whichever order."""
        return self.size, self.checksum

    @property
    def telling(self) -> bool:
        return self.variety >= _TELLING


class Sketcher:
    """Samples each tensor in every layout that could make it one of the `wanted` shapes."""

    def __init__(self, wanted: Iterable[Shape] = ()) -> None:
        self.wanted = defaultdict[int, list[Shape]](list)
        for shape in dict.fromkeys(wanted):
            self.wanted[prod(shape)].append(shape)
        self.plans: dict[Shape, tuple[dict[Layout, int], Array]] = {}

    def of_array(self, name: str, array: Array) -> Sketch:
        return self._sketch(name, InMemory(array, array.dtype), array.shape)

    def of_tensor(self, tensor: Tensor, rule: Rule, role: str) -> Sketch:
        with ExitStack() as resources:
            operand = open_alone(tensor, resources)
            scale, zero_point = (getattr(rule, f"{role}_{key}") for key in ("scale", "zero_point"))
            dequantize(operand, scale, zero_point, rule)
            return self._sketch(tensor.name, operand.values, operand.shape)

    def _plan(self, shape: Shape) -> tuple[dict[Layout, int], Array]:
        if shape not in self.plans:
            others = (layouts_between(one, shape) for one in self.wanted[prod(shape)])
            layouts = dict.fromkeys([as_stored(shape), *(one for some in others for one in some)])
            rows = {layout: row for row, layout in enumerate(layouts)}
            self.plans[shape] = rows, np.stack([sampled_positions(one) for one in layouts])
        return self.plans[shape]

    def _sketch(self, name: str, values: Values, shape: Shape) -> Sketch:
        shape, size = squeezed(shape), prod(shape)
        layouts, positions = self._plan(shape)
        samples = np.zeros((len(layouts), positions.shape[1] + 2), np.float32)
        taken, checksum, ends = samples[:, :-2], 0, []
        for start in range(0, size, _PIECE):
            piece = values.read(start, min(_PIECE, size - start)).astype(np.float32, copy=False)
            if size <= _PIECE:
                taken[:] = piece[positions]
            else:
                inside = (positions >= start) & (positions < start + _PIECE)
                taken[inside] = piece[positions[inside] - start]
            checksum += int(np.add.reduce(piece.view(np.uint32), dtype=np.uint64))
            ends += [np.fmin.reduce(piece), np.fmax.reduce(piece)]
        samples[:, -2:] = min(ends, default=0), max(ends, default=0)
        ordered = np.sort(samples[0])
        variety = int(np.count_nonzero(ordered[1:] > ordered[:-1])) + 1
        return Sketch(name, shape, _kind(values), layouts, samples, checksum, variety)


def repeats(sketches: Sequence[Sketch], paired: Collection[int]) -> dict[int, int]:
    """For each tensor that is not paired, the paired or else the first one with its values.

    A broadcast has the values of the tensor that it spreads.
    """
    firsts: dict[tuple[int, int], int] = {}
    smallest: dict[tuple[int, int], int] = {}  # by the mean of the bits, which a broadcast keeps
    found = {}
    for at in paired:
        firsts.setdefault(sketches[at].content, at)
    for at, one in enumerate(sketches):
        first = firsts.setdefault(one.content, at)
        common = gcd(one.size, one.checksum) or 1
        source = smallest.setdefault((one.size // common, one.checksum // common), at)
        if first == at and len(sketches[source].shape) < len(one.shape):
            first = firsts[sketches[source].content]
        if one.telling and first != at and at not in paired:
            found[at] = first
    return found


def _kind(values: Values) -> Kind:
    if values.dtype.kind not in "iub":
        return "float"
    return "quantized" if values.dtype.kind != "b" and values.dtype.itemsize <= 2 else "integer"


def settle_form(tensor: Tensor, rule: Rule, role: str) -> None:
    """Gives a file the dtype and shape that it lacks, since no partner can lend them yet."""
    name = getattr(rule, f"{role}_dtype") or rule.dtype
    stated = DTYPES[name] if name else None
    tensor.readings = ()
    if tensor.dtype is None:
        tensor.dtype = stated or _by_width(tensor)
    elif stated and not tensor.text and _holds_bits(tensor.dtype, stated):
        tensor.dtype = stated
        if tensor.array is not None:
            tensor.array = tensor.array.view(stated.numpy)
    if tensor.shape is None and tensor.dtype:
        count = tensor.stored_bytes * 8 // tensor.dtype.bits
        if count * tensor.dtype.bits != tensor.stored_bytes * 8:
            tensor.dtype, count = DTYPES["uint8"], tensor.stored_bytes  # no byte goes uncompared
        tensor.shape = tuple(rule.shape) if rule.shape and prod(rule.shape) == count else (count,)


def _by_width(tensor: Tensor) -> DType | None:
    return DTYPES["float32"] if tensor.shape is None else None


def _holds_bits(own: DType, stated: DType) -> bool:
    container = own.kind == "integer" and own.name != "bool" and stated.kind == "float"
    return container and 8 <= own.bits == stated.bits <= 16
