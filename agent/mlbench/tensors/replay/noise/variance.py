"""The error that rounding may have put into a tensor, and one node's view of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlbench.tensors.replay.noise.precision import Precision, capped
from mlbench.tensors.replay.reference import Node, Reference, Value, is_float
from mlbench.tensors.tensor import Array

STEP_VARIANCE = 1 / 12
"""Of rounding to a whole step."""
_GLANCE = 1 << 12


class Noise(NamedTuple):
    variance: Array
    """Of each element."""
    shared: float = 1
    """The part that many elements may have in common, so that no average removes it.

    A rounded weight or scale shifts a whole channel, whereas running sums err each in its own way.
    """


def combined(*parts: Noise | None) -> Noise | None:
    known = [part for part in parts if part is not None]
    return total(*known) if known else None


def total(*parts: Noise) -> Noise:
    if len(parts) == 1:
        return parts[0]
    variance = capped(sum((part.variance for part in parts[1:]), parts[0].variance))
    if all(part.shared == 1 for part in parts):
        return Noise(variance)
    sizes = [float(capped(glance(part.variance)).sum(dtype=np.float64)) for part in parts]
    sizes = [size / max(glance(p.variance).size, 1) for size, p in zip(sizes, parts, strict=True)]
    shared = sum(size * part.shared for size, part in zip(sizes, parts, strict=True))
    return Noise(variance, shared / sum(sizes) if sum(sizes) else 1)


def glance(values: Array) -> Array:
    """A few thousand of the values, from all over the tensor."""
    flat = np.reshape(values, -1)
    return flat[:: max(flat.size // _GLANCE, 1) | 1]


def typical(values: Array) -> float:
    """The median of those above zero, which neither a mask nor a ReLU moves."""
    some = glance(values)
    some = some[some > 1e-36]
    return float(np.median(some)) if some.size else 0


@dataclass(frozen=True)
class Step:
    """A node that has run."""

    reference: Reference
    node: Node
    values: Mapping[str, Value]
    noises: Mapping[str, Noise]
    precision: Precision

    @property
    def inputs(self) -> list[Value]:
        return [self.values.get(name) for name in self.node.inputs]

    @property
    def outputs(self) -> list[Value]:
        return [self.values.get(name) for name in self.node.outputs]

    @property
    def output(self) -> Array:
        output: Array = self.values[self.node.outputs[0]]
        return output

    @property
    def data(self) -> list[str]:
        names = (self.node.inputs[at] for at in self.node.data if at < len(self.node.inputs))
        return list(filter(None, dict.fromkeys(names)))

    def entering(self, name: str) -> Noise | None:
        """What an input inherits, and its own rounding on the way into the kernel."""
        value, own = self.values[name], None
        if is_float(value) and self.node.kind != "move" and not self._is_exact(value):
            own = Noise(self.precision.rounding(value))
            if self.node.quantizes_input and name == self.node.inputs[0]:
                step = np.abs(value).max(initial=0) / 127
                own = total(own, Noise(capped(np.full(value.shape, step**2 * STEP_VARIANCE)), 0))
        return combined(self.noises.get(name), own)

    def _is_exact(self, value: Array) -> bool:
        """Small integers, as in a mask of 0 and 1 that is about to be multiplied by -3e38."""
        if self.node.kind != "elementwise":
            return False
        parts = (glance(value), value)
        return all(((np.rint(one) == one) & (np.abs(one) <= 256)).all() for one in parts)

    def run_with(self, changed: Mapping[str, Value]) -> Sequence[Value]:
        inputs = [changed.get(name, self.values.get(name)) for name in self.node.inputs]
        return self.reference.run(self.node, inputs)
