"""The nodes of an ONNX model. Its weights are skipped, so the model can be of any size."""

import os
from collections.abc import Iterator

from mlbench.base.errors import InputError
from mlbench.runtimes.onnxruntime import protobuf
from mlbench.runtimes.onnxruntime.protobuf import Field
from mlbench.tensors.graph import Graph, Node
from mlbench.tensors.tensor import Opened

_MODEL_GRAPH, _GRAPH_NODE = 7, 1
_INPUT, _OUTPUT, _OP_TYPE, _ATTRIBUTE = 1, 2, 4, 5
_SUBGRAPHS = (6, 11)
_DEEPEST_SUBGRAPH = 32


def read_graph(path: str) -> Graph:
    """By the name of each node's output, in the order of execution."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file.", "Give `graph` the path of an ONNX model.")
    graph = {}
    with open(path, "rb") as stream:
        file = Opened(path, stream.fileno(), os.path.getsize(path), stream.read(1 << 20))
        model = Field(0, protobuf.LENGTH_DELIMITED, 0, file.size, 0)
        for main in _children(file, model, _MODEL_GRAPH):
            for field in _children(file, main, _GRAPH_NODE):
                operator = "".join(_texts(file, field, _OP_TYPE))
                node = Node(operator, tuple(_inputs(file, field, 0)))
                graph.update(dict.fromkeys(_texts(file, field, _OUTPUT), node))
    if not graph:
        raise InputError(f"{path} holds no nodes.", "Give `graph` the path of an ONNX model.")
    return graph


def _children(file: Opened, parent: Field, *numbers: int) -> Iterator[Field]:
    for field in protobuf.fields(file, parent.start, parent.end):
        if field.number in numbers and field.wire_type == protobuf.LENGTH_DELIMITED:
            yield field


def _texts(file: Opened, parent: Field, number: int) -> Iterator[str]:
    return filter(None, (protobuf.text(file, field) for field in _children(file, parent, number)))


def _inputs(file: Opened, node: Field, depth: int) -> Iterator[str]:
    """The bodies of If and Loop use tensors that the node does not list."""
    if depth > _DEEPEST_SUBGRAPH:
        raise protobuf.damaged(file.path)
    yield from _texts(file, node, _INPUT)
    for attribute in _children(file, node, _ATTRIBUTE):
        for body in _children(file, attribute, *_SUBGRAPHS):
            for inner in _children(file, body, _GRAPH_NODE):
                yield from _inputs(file, inner, depth + 1)
