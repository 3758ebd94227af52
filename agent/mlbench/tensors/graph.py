"""Puts tensors in the order of execution, and tells which failures follow from others."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mlbench.base.extensions.registry import Registry
from mlbench.tensors.tensor import Tensor


class Node(NamedTuple):
    operator: str
    inputs: tuple[str, ...]
    input_copy: bool = False


Graph = dict[str, Node]
"""By the name of each node's output, in the order of execution."""

_READERS: Registry[Callable[[str], Mapping[str, Sequence[Any]]]] = Registry(field="graph_readers")


def read_graph(path: str) -> Graph:
    """A model with an unknown suffix is taken for ONNX, whose reader says what it takes."""
    suffix = os.path.splitext(path)[1].lower()
    nodes = _READERS[suffix if suffix in _READERS else ".onnx"](path)
    return {name: Node(*node) for name, node in nodes.items()}  # a plug-in gives plain tuples


class Flow:
    """The graph of the expected tensors: a model's, or else the one in either side's dumps."""

    def __init__(
        self,
        expected: Sequence[Tensor],
        actual: Sequence[Tensor],
        partners: Mapping[Tensor, Tensor | None],
        model: Graph | None,
    ) -> None:
        self.tensors, self.partners = expected, partners
        if model is not None:
            self.graph, self.nodes = model, _find_pairs(expected, partners, model)
        elif graph := _dumped_graph(expected):
            self.graph, self.nodes = graph, {one: one.node for one in expected if one.node}
        else:
            self.graph = _dumped_graph(actual)
            self.nodes = {
                one: other.node for one, other in partners.items() if other and other.node
            }
        self.order = list(_execution_order(self.graph))

    def ordered(self) -> list[Tensor]:
        """Those that the graph does not hold come last, in the order they had."""
        place = {node: at for at, node in enumerate(self.order)}
        return sorted(self.tensors, key=lambda one: place.get(self.nodes.get(one, ""), len(place)))

    def operator(self, tensor: Tensor) -> str:
        """With its place in the model's code, where either side tells that."""
        node, partner = self.graph.get(self.nodes.get(tensor, "")), self.partners.get(tensor)
        source = tensor.source or (partner.source if partner else "")
        return ", ".join(filter(None, (node.operator if node else tensor.operator, source)))

    def downstream(
        self, failing: Sequence[Tensor], passing: Collection[Tensor] = ()
    ) -> set[Tensor]:
        """Of failing tensors in order, those computed from another. No graph means a chain."""
        if not self.nodes:
            return set(failing[1:])
        return self.reached(failing, failing, passing)

    def reached(
        self, sources: Iterable[Tensor], among: Iterable[Tensor], passing: Collection[Tensor]
    ) -> set[Tensor]:
        """Those computed from a source. An error does not get past a tensor that matches."""
        bad, good = (
            {self.nodes[one] for one in group if one in self.nodes} for group in (sources, passing)
        )
        reached: set[str] = set()
        for node in self.order:
            if node not in good and any(one in bad or one in reached for one in self._inputs(node)):
                reached.add(node)
        return {tensor for tensor in among if self.nodes.get(tensor) in reached}

    def inputs_hold(self, tensor: Tensor, passing: Collection[Tensor]) -> bool:
        """Its inputs passed, but for constants that no side dumped; and one at least did."""
        good = {self.nodes[one] for one in passing if one in self.nodes}
        inputs = self._inputs(self.nodes.get(tensor, ""))
        unproven = [node for node in inputs if node not in good]
        dumped = set(self.nodes.values())
        return len(unproven) < len(inputs) and not any(
            node in dumped or self._inputs(node) for node in unproven
        )

    def _inputs(self, node: str) -> tuple[str, ...]:
        return self.graph[node].inputs if node in self.graph else ()


def _dumped_graph(tensors: Iterable[Tensor]) -> Graph:
    return {one.node: Node(one.operator, one.inputs, one.input_copy) for one in tensors if one.node}


def _execution_order(graph: Graph) -> Iterator[str]:
    """Each node after its inputs. A weight stands just before the first operator that uses it."""
    seen = set()
    # A copy of an input stands for that input, so it must not pull a weight forward.
    computed = [name for name, node in graph.items() if node.inputs and not node.input_copy]
    copies: dict[str, list[str]] = {}
    for name, node in graph.items():
        if node.input_copy:
            copies.setdefault(node.inputs[0], []).append(name)
    stack = [(name, False) for name in reversed([*computed, *graph])]
    while stack:
        name, inputs_done = stack.pop()
        if inputs_done:
            yield name
            stack += [(copy, False) for copy in reversed(copies.get(name, ()))]
        elif name not in seen:
            seen.add(name)
            stack.append((name, True))
            if name in graph:
                stack += [(source, False) for source in reversed(graph[name].inputs)]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")


def _find_pairs(
    expected: Sequence[Tensor], partners: Mapping[Tensor, Tensor | None], model: Graph
) -> dict[Tensor, str]:
    """Partners may have other names. The model is that of the side with more of its names."""
    paired = {one: other for one, other in partners.items() if other}
    own, theirs = _find_in_model(expected, model), _find_in_model(paired.values(), model)
    lent = {one: theirs[other] for one, other in paired.items() if other in theirs}
    first, second = (lent, own) if len(lent) > len(own.keys() & paired.keys()) else (own, lent)
    taken = set(first.values())
    return {one: node for one, node in second.items() if node not in taken} | first


def _find_in_model(tensors: Iterable[Tensor], model: Graph) -> dict[Tensor, str]:
    """By name; or, where that is unambiguous, with signs such as / and : turned into _."""
    names = {*model, *(name for node in model.values() for name in node.inputs)}
    uses = Counter(map(_plain, names))
    by_plain = {_plain(name): name for name in names if uses[_plain(name)] == 1}
    found = {
        tensor: tensor.name if tensor.name in names else by_plain.get(_plain(tensor.name))
        for tensor in tensors
    }
    return {tensor: name for tensor, name in found.items() if name}
