"""What replay needs of a model: its graph, and a way to run one node on the host."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from mlbench.tensors.tensor import Array

Kind = Literal[
    "dequantize",
    "quantize",
    "move",  # copies or picks values, and rounds none: Reshape, Gather, Relu, MaxPool
    "elementwise",  # one exactly rounded step: Add, Mul, Cast, Less
    "function",  # elementwise, and approximated to a relative error: Exp, Pow
    "activation",  # elementwise, and approximated to an absolute error: Sigmoid, Tanh
    "gate",  # its input times an activation: Gelu, HardSwish
    "select",  # its last output holds positions along `axis`: ArgMax, TopK
    "sum",  # adds elements of its first input: ReduceMean, AveragePool
    "softmax",
    "normalization",
    "opaque",  # anything else, such as LSTM or Loop
    "requantize",  # a whole operator with a quantized output: QLinearConv
    "product",  # adds products of its first two inputs, and its third: Conv, MatMul
]
"""How a node rounds, from the kinds that do the least arithmetic to those that do the most."""

Value = Any
"""An array, with floats of under 32 bits widened; or whatever else the reference's nodes pass."""


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    operator: str
    kind: Kind
    inputs: tuple[str, ...]
    """With what its subgraphs read. An optional one that is left out has the empty name."""
    outputs: tuple[str, ...]
    data: tuple[int, ...]
    """The inputs that carry values; the others are settings, such as a shape."""
    precision: str = ""
    """`fp16` or `bf16`, where the model states so."""
    axis: int = -1
    """Of a softmax or a selection."""
    flattens: bool = False
    """A softmax over all axes from `axis` on."""
    unordered: bool = False
    """A selection whose results may come in any order."""
    approximation: float = 0
    """The largest error of a formula that runtimes commonly use in its place."""
    quantizes_input: bool = False
    """It may round its first input to 8 bits."""


class Input(NamedTuple):
    dtype: np.dtype[Any] | None
    """As a file of raw values would hold it."""
    shape: tuple[int | None, ...] | None


class Terms(NamedTuple):
    length: float
    """The terms of the node's longest sum."""
    winograd_channels: int = 0
    """The input channels of a convolution that Winograd's method can compute."""
    alike: int = 1
    """How many terms in a row may be nearly equal, as a smooth kernel over an image makes them."""
    coordinate: int = 0
    """The largest position that it interpolates at. Kernels compute those in float32."""


class Grid(NamedTuple):
    """A quantization: the output is `input / scale + zero_point`, rounded and clipped."""

    scale: Array
    zero_point: Array
    low: int
    high: int


class CannotJudge(Exception):
    """Its text says why, such as that the reference has no kernel for a node."""


class Reference(Protocol):
    nodes: Sequence[Node]
    """In execution order."""
    inputs: Mapping[str, Input]
    outputs: Sequence[str]

    def is_weight(self, name: str) -> bool: ...

    def weight(self, name: str) -> Value:
        """Read at each call, so that the model need not fit in memory."""

    def run(self, node: Node, inputs: Sequence[Value]) -> list[Value]:
        """In float32 or better. Raises `CannotJudge`."""

    def run_squared(self, node: Node, inputs: Sequence[Value]) -> Array:
        """A sum or a product with its own factors squared, so it turns variances into one."""

    def terms(self, node: Node, inputs: Sequence[Value], output: Array) -> Terms: ...

    def grid(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value]) -> Grid:
        """Of a `quantize` node. Its arrays broadcast against the input."""

    def write_reproducer(self, folder: Path, case: "Reproducer") -> None: ...


@dataclass(frozen=True)
class Reproducer:
    nodes: Sequence[Node]
    inputs: Mapping[str, Array]
    output: str
    expected: Array
    actual: Array
    tolerance: tuple[float, float]
    """`atol` and `rtol` under which a sound kernel passes."""


OpenReference = Callable[[str], Reference]


def is_numeric(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiub"


def is_float(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"
