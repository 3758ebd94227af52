"""Writes a culprit as a test case of its own, as ONNX's test runners read one."""

import json
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from mlbench.runtimes.onnxruntime.replay.model import Model, subgraphs
from mlbench.tensors.replay.reference import Reproducer
from mlbench.tensors.tensor import Array

_PROTOBUF_BYTES = 1 << 30
_OPTIONAL_INITIALIZERS = 4
"""The IR version from which a weight need not be an input too."""


def write(model: Model, folder: Path, case: Reproducer) -> None:
    def tensor(name: str, values: Array) -> Any:
        if name in model.halves and values.dtype.kind == "f":
            values = values.astype(helper.tensor_dtype_to_np_dtype(model.halves[name]))
        return numpy_helper.from_array(values, name)

    inputs = [tensor(name, values) for name, values in case.inputs.items()]
    expected = tensor(case.output, case.expected)
    files = {f"test_data_set_0/input_{at}.pb": one for at, one in enumerate(inputs)}
    files["test_data_set_0/output_0.pb"] = expected
    files["actual/output_0.pb"] = tensor(case.output, case.actual)
    for name, one in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(one.SerializeToString())
    alone = _model_of(model, case, inputs, expected)
    large = sum(len(weight.raw_data) for weight in alone.graph.initializer) > _PROTOBUF_BYTES
    (folder / "weights.bin").unlink(missing_ok=True)  # onnx would append to it
    onnx.save(alone, folder / "model.onnx", save_as_external_data=large, location="weights.bin")
    atol, rtol = case.tolerance
    # The first is read by the runner of the onnx package, the second by onnx_test_runner.
    settings = {"model_name": folder.name, "url": "", "atol": atol, "rtol": rtol}
    (folder / "data.json").write_text(json.dumps(settings) + "\n")
    (folder / "config.txt").write_text(
        f"per_sample_tolerance:{atol}\nrelative_per_sample_tolerance:{rtol}\n"
    )


def _model_of(model: Model, case: Reproducer, inputs: list[Any], output: Any) -> Any:
    def declared(tensor: Any) -> Any:
        return helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)

    nodes = [model.protos[node] for node in case.nodes]
    graph = helper.make_graph(nodes, "reproducer", map(declared, inputs), [declared(output)])
    for name in dict.fromkeys(name for node in case.nodes for name in node.inputs):
        if name in model.weights and name not in case.inputs:
            graph.initializer.append(model.whole(model.weights[name], name))
            graph.initializer[-1].name = name
    for node in graph.node:
        for at, name in enumerate(node.output):
            if name in case.inputs:  # the dump has another output of this node, which goes in
                node.output[at] = f"{name}:unused"
        _take_in_weights(model, node)
    source = model.proto
    return helper.make_model(
        graph,
        producer_name="mlbench",
        ir_version=max(source.ir_version, _OPTIONAL_INITIALIZERS),
        opset_imports=source.opset_import,
        functions=source.functions,
    )


def _take_in_weights(model: Model, node: Any) -> None:
    for graph in subgraphs(node):
        for weight in graph.initializer:
            weight.CopyFrom(model.whole(weight))
        for inner in graph.node:
            _take_in_weights(model, inner)
