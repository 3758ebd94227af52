"""The nodes of an ONNX model, for `compare`."""

import os

from mlbench.base.errors import InputError
from mlbench.runtimes.onnxruntime.dump_layers import model_file, wire
from mlbench.tensors.graph import Graph, Node

_REMEDY = "Give `graph` the path of an ONNX model."


def read_graph(path: str) -> Graph:
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file.", _REMEDY)
    try:
        graph = {
            name: Node(node.operator, tuple(filter(None, node.uses)))
            for node in model_file.nodes_of(model_file.main_graph(path))
            for name in filter(None, node.outputs)
        }
    except (wire.Damaged, RecursionError):
        raise InputError(f"{path}: not valid ONNX protobuf, or cut short.", _REMEDY) from None
    if not graph:
        raise InputError(f"{path} holds no nodes.", _REMEDY)
    return graph
