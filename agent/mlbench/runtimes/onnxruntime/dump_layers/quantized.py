"""Finds the float values that a quantized graph stands for, under the float model's names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .model_file import Graph, Node

_SUFFIX = "_quantized"  # what onnxruntime.quantization adds to a name
# Where an operator takes the scale of its output. The zero point follows it.
_OUTPUT_SCALE = {
    "QuantizeLinear": 1,
    "QLinearConcat": 0,
    "QGemm": 7,
    "QLinearWhere": 7,
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearSoftmax"), 3),
    **dict.fromkeys(("QLinearLeakyRelu", "QLinearSigmoid"), 3),
}
_KEEP_SCALE = (
    "Flatten",
    "Gather",
    "MaxPool",
    "Reshape",
    "Split",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
)
_BIAS = {"QLinearConv": 8, "QGemm": 6}
_CHANNELS_FIRST = ("QLinearConv", "ConvInteger")


class Source(NamedTuple):
    """A value is (tensor - zero_point) * scale, or the tensor itself where there is no scale."""

    tensor: str
    scale: str = ""
    zero_point: str = ""
    channels_first: bool = False
    input_scale: str = ""
    """A second factor, for a bias."""

    def reads(self) -> list[str]:
        return [
            name for name in (self.tensor, self.scale, self.zero_point, self.input_scale) if name
        ]

    def value(self, values: Mapping[str, Any]) -> Any:
        tensor = values[self.tensor]
        if not self.scale:
            return tensor
        scale = values[self.scale].astype(np.float32) * values.get(self.input_scale, 1)
        zero_point = values[self.zero_point] if self.zero_point else np.zeros(())
        steps = tensor.astype(np.int64) - self._spread(zero_point, tensor).astype(np.int64)
        return steps.astype(np.float32) * self._spread(scale, tensor)

    def _spread(self, factors: Any, tensor: Any) -> Any:
        """Lays one factor for each channel along the tensor's axis of channels."""
        if factors.size == 1:
            return factors.reshape(())
        first = self.channels_first or tensor.shape[-1] != factors.size
        return factors.reshape([-1] + [1] * (tensor.ndim - 1)) if first else factors


def activations(graph: Graph) -> dict[str, str]:
    """The output of each Relu and Clip, by its input."""
    clipping = [node for node in graph.nodes if node.operator in ("Relu", "Clip")]
    return {node.inputs[0]: node.outputs[0] for node in clipping}


def float_sources(graph: Graph, activated: Mapping[str, str]) -> dict[str, Source | None]:
    """By name, what to dump in a tensor's place. None is a tensor that moved to another name.

    Quantizers drop a Relu or a Clip, and leave its work to the range of the integers. So what
    counts is the value after quantizing, and its name is the one after the activation, which
    `activated` gives for the float model.
    """
    names = {*graph.computed(), *graph.weights}
    users = graph.users()
    scaled = _scaled(graph, names)
    sources: dict[str, Source | None] = {}
    for name, source in scaled.items():
        plain = name[: -len(_SUFFIX)] if name.endswith(_SUFFIX) else name
        if plain in names or name in graph.outputs:
            sources[name] = source
        else:
            sources.update({name: None, plain: source})
    for name in names.difference(graph.outputs):
        if users[name] and all(_quantizes(node, name) for node in users[name]):
            sources[name] = scaled.get(users[name][0].outputs[0], Source(name))
    for before, after in activated.items():
        if sources.get(before) and after not in names and after not in sources:
            sources.update({before: None, after: sources[before]})
    return sources


def _quantizes(node: Node, name: str) -> bool:
    return node.operator == "QuantizeLinear" and node.inputs[0] == name


def _scaled(graph: Graph, names: set[str]) -> dict[str, Source]:
    found: dict[str, Source] = {}
    for node in graph.nodes:
        for source in _stated_by(node):
            if source.tensor and names.issuperset(source.reads()):
                found.setdefault(source.tensor, source)
        first = found.get(node.inputs[0]) if node.operator in _KEEP_SCALE else None
        if first and first.scale:
            outputs = node.outputs if node.operator == "Split" else node.outputs[:1]
            found.update({name: first._replace(tensor=name) for name in outputs})
    # DequantizeLinear has done the sum already, in blocks and for 4-bit types too.
    done = [node for node in graph.nodes if node.operator == "DequantizeLinear"]
    return {**found, **{node.inputs[0]: Source(node.outputs[0]) for node in done}}


def _stated_by(node: Node) -> Iterator[Source]:
    """Also guesses by name, which count only if the graph has those tensors."""
    at = _OUTPUT_SCALE.get(node.operator, len(node.inputs))
    if any(node.inputs[at : at + 1]):
        yield Source(node.outputs[0], node.inputs[at], "".join(node.inputs[at + 1 : at + 2]))
    for bias in node.inputs[_BIAS.get(node.operator, len(node.inputs)) :][:1]:
        yield Source(bias, scale=node.inputs[4], input_scale=node.inputs[1])
    if node.operator == "DynamicQuantizeLinear":
        yield Source(node.outputs[0], node.outputs[1], node.outputs[2])
    for name in node.inputs:
        stem = name[: -len(_SUFFIX)]
        if name.endswith(_SUFFIX):
            channels_first = node.operator in _CHANNELS_FIRST
            yield Source(name, f"{stem}_scale", f"{stem}_zero_point", channels_first)
