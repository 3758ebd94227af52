"""Reads an ONNX model's graph, and writes a copy of the model with more outputs."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .refusal import Refusal
from .wire import Damaged, field, fields, mapped, parts, text, texts

# Field numbers from onnx.proto.
_MODEL_GRAPH = 7
_GRAPH_NODE, _GRAPH_INITIALIZER, _GRAPH_INPUT, _GRAPH_OUTPUT = 1, 5, 11, 12
_GRAPH_UNUSED = 3
_NODE_INPUT, _NODE_OUTPUT, _NODE_OPERATOR, _NODE_ATTRIBUTE, _NODE_DOMAIN = 1, 2, 4, 5, 7
_ATTRIBUTE_NAME, _ATTRIBUTE_INT, _ATTRIBUTE_TENSOR, _ATTRIBUTE_TYPE = 1, 3, 5, 20
_ATTRIBUTE_GRAPHS = (6, 11)
_TENSOR_NAME, _TENSOR_EXTERNAL_DATA = 8, 13
_VALUE_NAME = _ENTRY_KEY = 1
_ENTRY_VALUE = _DIMENSION_NAME = 2
_DIMENSION_SIZE = 1
_VALUE_TO_DIMENSIONS = (2, 1, 2, 1)  # type, tensor_type, shape, dim
_TYPE_INT, _FLOAT32 = 2, 1


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    """An optional one that is left out has the empty name."""
    uses: list[str]
    """Its inputs, and what the bodies of If and Loop read, which the node does not list."""
    stored: memoryview


class Graph(NamedTuple):
    nodes: list[Node]
    weights: list[str]
    outputs: list[str]
    external_files: list[str]
    """Paths from the model's folder."""
    inputs: dict[str, list[str | None]]
    """For each axis, the name of its open size, which may be empty; None for a fixed size."""

    def computed(self) -> list[str]:
        return [name for node in self.nodes for name in node.outputs if name]

    def users(self) -> defaultdict[str, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for name in set(filter(None, node.uses)):
                found[name].append(node)
        return found

    def constants(self) -> set[str]:
        """The weights, and what is computed from them alone."""
        found = {"", *self.weights}
        for node in self.nodes:
            if found.issuperset(node.uses):
                found.update(node.outputs)
        return found


def main_graph(path: str) -> memoryview:
    """The file is mapped, so its weights are never read."""
    with open(path, "rb") as stream:
        graphs = list(parts(mapped(stream.fileno()), _MODEL_GRAPH))
    if not graphs:
        raise Damaged("it holds no graph")
    return graphs[0] if len(graphs) == 1 else memoryview(b"".join(graphs))


def read_graph(path: str) -> Graph:
    with open(path, "rb") as stream:
        if stream.read(23) == b"version https://git-lfs":
            raise Refusal("the model is a Git LFS pointer.", "Run `git lfs pull`.")
    try:
        graph = main_graph(path)
        return Graph(
            list(nodes_of(graph)),
            [text(tensor, _TENSOR_NAME) for tensor in parts(graph, _GRAPH_INITIALIZER)],
            [text(value, _VALUE_NAME) for value in parts(graph, _GRAPH_OUTPUT)],
            sorted({os.path.normpath(file) for file in _external_files(graph)}),
            {text(value, _VALUE_NAME): _open_sizes(value) for value in parts(graph, _GRAPH_INPUT)},
        )
    except (Damaged, RecursionError):
        raise Refusal(
            "the model is not an ONNX file, or it is cut short.",
            "Give the .onnx file. A model in the .ort format cannot show its layers.",
        ) from None


def nodes_of(graph: memoryview) -> Iterator[Node]:
    for node in parts(graph, _GRAPH_NODE):
        inputs = texts(node, _NODE_INPUT)
        inner = [one for body in _attributes(node, *_ATTRIBUTE_GRAPHS) for one in nodes_of(body)]
        uses = inputs + [name for one in inner for name in one.uses]
        yield Node(text(node, _NODE_OPERATOR), inputs, texts(node, _NODE_OUTPUT), uses, node)


def _open_sizes(value: memoryview) -> list[str | None]:
    found = [value]
    for number in _VALUE_TO_DIMENSIONS:
        found = [inner for outer in found for inner in parts(outer, number)]
    return [
        None if list(parts(one, _DIMENSION_SIZE)) else text(one, _DIMENSION_NAME) for one in found
    ]


def _attributes(node: memoryview, *numbers: int) -> Iterator[memoryview]:
    return (value for one in parts(node, _NODE_ATTRIBUTE) for value in parts(one, *numbers))


def _external_files(graph: memoryview) -> Iterator[str]:
    tensors = list(parts(graph, _GRAPH_INITIALIZER))
    for node in parts(graph, _GRAPH_NODE):
        tensors += _attributes(node, _ATTRIBUTE_TENSOR)
        for body in _attributes(node, *_ATTRIBUTE_GRAPHS):
            yield from _external_files(body)
    for tensor in tensors:
        for entry in parts(tensor, _TENSOR_EXTERNAL_DATA):
            if text(entry, _ENTRY_KEY) == "location":
                yield text(entry, _ENTRY_VALUE)


def simple_node(operator: str, source: str, target: str) -> bytes:
    return (
        field(_NODE_INPUT, source) + field(_NODE_OUTPUT, target) + field(_NODE_OPERATOR, operator)
    )


def rewired(node: Node, source: str, target: str) -> bytes:
    """A copy of a node with one output, with another first input and another output."""
    kept = [field(_NODE_INPUT, name) for name in node.inputs[1:]]
    for number in (_NODE_ATTRIBUTE, _NODE_DOMAIN):
        kept += [field(number, bytes(part)) for part in parts(node.stored, number)]
    return simple_node(node.operator, source, target) + b"".join(kept)


def write_with_outputs(
    path: str,
    target: str,
    outputs: Iterable[str],
    as_float: Mapping[str, str],
    replaced: Mapping[int, Sequence[bytes]],
) -> None:
    """`as_float` names the float32 copy to make of a tensor. `replaced` is by a node's place.

    Protobuf merges a message that comes twice, so the additions go at the end of the file. It
    passes over a field that it does not know, so a node is removed by changing its field's number.
    """
    to_float = field(_ATTRIBUTE_NAME, "to") + field(_ATTRIBUTE_INT, _FLOAT32)
    to_float = field(_NODE_ATTRIBUTE, to_float + field(_ATTRIBUTE_TYPE, _TYPE_INT))
    nodes = [node for several in replaced.values() for node in several]
    nodes += [simple_node("Cast", name, copy) + to_float for name, copy in as_float.items()]
    additions = [field(_GRAPH_NODE, node) for node in nodes]
    additions += [
        field(_GRAPH_OUTPUT, field(_VALUE_NAME, name)) for name in (*outputs, *as_float.values())
    ]
    shutil.copyfile(path, target)
    with open(path, "rb") as original, open(target, "r+b") as stream:
        for place, offset in enumerate(_node_offsets(mapped(original.fileno()))):
            if place in replaced:
                stream.seek(offset)
                stream.write(field(_GRAPH_UNUSED, b"")[:1])
        stream.seek(0, os.SEEK_END)
        stream.write(field(_MODEL_GRAPH, b"".join(additions)))


def _node_offsets(model: memoryview) -> Iterator[int]:
    for graph in (one for one in fields(model) if one.number == _MODEL_GRAPH):
        offset = 0
        for one in fields(model[graph.start : graph.end]):
            if one.number == _GRAPH_NODE:
                yield graph.start + offset
            offset = one.end
