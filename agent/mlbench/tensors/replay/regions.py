"""Cuts a model into the smallest regions between the tensors that are known."""

from collections.abc import Collection, Container, Iterable, MutableMapping
from dataclasses import dataclass
from typing import get_args

from mlbench.tensors.replay.reference import CannotJudge, Kind, Node, Reference, Value

_ARITHMETIC = {kind: rank for rank, kind in enumerate(get_args(Kind))}


@dataclass(frozen=True, eq=False)
class Region:
    tensor: str
    nodes: tuple[Node, ...]
    """In execution order; the last computes `tensor`."""
    sources: tuple[str, ...]
    """The dumped tensors and model inputs that they read."""
    operators: tuple[Node, ...]
    """`nodes` without those that only prepare weights."""

    @property
    def main(self) -> Node:
        return max(self.operators, key=lambda node: _ARITHMETIC[node.kind])

    @property
    def computing(self) -> list[Node]:
        return [node for node in self.operators if _ARITHMETIC[node.kind] > _ARITHMETIC["move"]]


class ModelGraph:
    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.position = {node: at for at, node in enumerate(reference.nodes)}
        self.producer = {name: node for node in reference.nodes for name in node.outputs if name}
        self.from_inputs = set(reference.inputs)
        """The tensors that are not computed from weights alone."""
        for node in reference.nodes:
            if self.from_inputs.intersection(node.inputs):
                self.from_inputs.update(filter(None, node.outputs))

    def upstream(self, tensors: Iterable[str], known: Container[str]) -> tuple[Node, ...]:
        found: set[Node] = set()
        waiting = [self.producer[name] for name in tensors]
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                hidden = (name for name in node.inputs if name not in known)
                waiting += (self.producer[name] for name in hidden if name in self.producer)
        return tuple(sorted(found, key=self.position.__getitem__))

    def region(self, tensor: str, dumped: Collection[str]) -> Region:
        nodes = self.upstream([tensor], dumped)
        read = dict.fromkeys(name for node in nodes for name in node.inputs)
        sources = [name for name in read if name in dumped or name in self.reference.inputs]
        operators = [node for node in nodes if self.from_inputs.intersection(node.outputs)]
        return Region(tensor, nodes, tuple(sources), tuple(operators or nodes))

    def regions(self, dumped: Collection[str]) -> list[Region]:
        return [self.region(name, dumped) for name in self.producer if name in dumped]

    def dumpable(self) -> set[str]:
        """Floats around a quantized operator are left out: its integer kernel never has them."""
        nodes = self.reference.nodes
        unreal = {node.inputs[0] for node in nodes if node.kind == "quantize"}
        unreal |= {node.outputs[0] for node in nodes if node.kind == "dequantize"}
        return self.from_inputs.intersection(self.producer) - (unreal - {*self.reference.outputs})

    def quantized_form(self, name: str) -> str:
        """The tensor that this one only dequantizes, or else itself."""
        node = self.producer.get(name)
        return node.inputs[0] if node and node.kind == "dequantize" else name

    def is_quantized(self) -> bool:
        kinds = ("quantize", "requantize")
        return any(
            node.kind in kinds and node.inputs[0] in self.from_inputs
            for node in self.reference.nodes
        )


def run_node(reference: Reference, node: Node, values: MutableMapping[str, Value]) -> None:
    """Adds the node's weights and outputs to `values`. What the device gave stays."""
    for name in filter(None, node.inputs):
        if name not in values:
            if not reference.is_weight(name):
                raise CannotJudge(f'the model does not define "{name}"')
            values[name] = reference.weight(name)
    outputs = reference.run(node, [values.get(name) for name in node.inputs])
    for name, value in zip(node.outputs, outputs, strict=True):
        if name:
            values.setdefault(name, value)
