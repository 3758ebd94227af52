"""The reference for .tflite models."""

import json
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mlbench.runtimes.litert.model import Model, ModelTensor
from mlbench.runtimes.litert.replay import weights
from mlbench.runtimes.litert.replay.excerpt import Excerpt, read_operator
from mlbench.runtimes.litert.replay.kernels import Kernels
from mlbench.runtimes.litert.replay.nodes import AS_FLOATS, place
from mlbench.runtimes.litert.tool_flags import input_flags
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.replay.reference import Grid, Input, Node, Reproducer, Terms, Value
from mlbench.tensors.tensor import Array

_MEANS = ("AVERAGE_POOL_2D", "MEAN")


class LiteRtReference:
    def __init__(self, path: str) -> None:
        self.model = model = Model(path)
        self.kernels = Kernels(model)
        self._source = schema.Model.GetRootAs(model.data)
        self._tensors = {tensor.name: tensor for tensor in model.tensors}
        placed = (
            place(one, at, self._beta(at) if one.name == "SOFTMAX" else 1)
            for at, one in enumerate(model.operators)
        )
        self._placed = {one.node: one for one in placed if one.node.outputs}
        self.nodes: Sequence[Node] = list(self._placed)
        self.inputs: Mapping[str, Input] = {one.name: _input(one) for one in model.inputs}
        self.outputs: Sequence[str] = [tensor.name for tensor in model.outputs]

    def is_weight(self, name: str) -> bool:
        tensor = self._tensors.get(name.removesuffix(AS_FLOATS))
        return bool(tensor and tensor.stored)

    def weight(self, name: str) -> Value:
        tensor = self._tensors[name.removesuffix(AS_FLOATS)]
        return (weights.stored if name == tensor.name else weights.dequantized)(self.model, tensor)

    def run(self, node: Node, inputs: Sequence[Value]) -> list[Value]:
        return self.kernels.run(self._placed[node], inputs)

    def run_squared(self, node: Node, inputs: Sequence[Value]) -> Array:
        result: Array = self.kernels.run(self._placed[node], inputs, linear=True)[0]
        is_mean = node.operator in _MEANS
        return result / self.terms(node, inputs, result).length if is_mean else result

    def terms(self, node: Node, inputs: Sequence[Value], output: Array) -> Terms:
        if node.kind == "product":
            return self._of_product(node, inputs[0].shape, inputs[1].shape)
        if node.operator == "AVERAGE_POOL_2D":
            options, (_, height, width, _) = self._options_of(node), inputs[0].shape
            return Terms(min(options.filterHeight, height) * min(options.filterWidth, width))
        if node.operator in ("MEAN", "SUM"):
            return Terms(max(inputs[0].size / max(output.size, 1), 1))
        if node.operator == "RESIZE_BILINEAR":
            return Terms(4, coordinate=max(inputs[0].shape[1:3]))
        return Terms(max((max(np.shape(one), default=1) for one in inputs), default=1))

    def _of_product(self, node: Node, left: Sequence[int], right: Sequence[int]) -> Terms:
        options = self._options_of(node)
        if node.operator == "CONV_2D":
            _, *kernel, channels = right
            tiled = options.strideH == options.strideW == 1 and 1 < min(kernel) <= max(kernel) <= 7
            alike = max(kernel) if channels <= 4 else 1
            return Terms(channels * prod(kernel), channels * tiled, alike)
        if node.operator == "DEPTHWISE_CONV_2D":
            return Terms(prod(right[1:3]), alike=max(right[1:3]))
        if node.operator == "BATCH_MATMUL":
            return Terms(left[-2 if options and options.adjX else -1])
        return Terms(prod(right[:-1] if node.operator == "CONV_3D" else right[1:]))

    def grid(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value]) -> Grid:
        limits = np.iinfo(outputs[0].dtype)
        scale, zero_point = weights.grid(self._tensors[node.outputs[0]])
        return Grid(scale, zero_point, limits.min, limits.max)

    def write_reproducer(self, folder: Path, case: Reproducer) -> None:
        """The operators as they are in the model, and raw files as benchmark_model takes them."""
        excerpt = Excerpt(self.model)
        given = {self._tensors[name]: values for name, values in case.inputs.items()}
        numbers = {one: excerpt.add_input(one.index, values) for one, values in given.items()}
        for placed in map(self._placed.__getitem__, case.nodes):
            slots = enumerate(placed.operator.inputs)
            fed = {slot: numbers[one] for slot, one in slots if one and one in numbers}
            excerpt.add_operator(placed.position, fed)
        output = self._tensors[case.output]
        (folder / "model.tflite").write_bytes(excerpt.packed([excerpt.tensor(output.index)]))
        inputs = {f"test_data_set_0/input_{at}.bin": one for at, one in enumerate(given.items())}
        files = inputs | {
            "test_data_set_0/output_0.bin": (output, case.expected),
            "actual/output_0.bin": (output, case.actual),
        }
        for name, (tensor, values) in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(values.astype(DTYPES[tensor.dtype].numpy).tobytes())
        flags = input_flags(
            {file: (one.name, array.shape) for file, (one, array) in inputs.items()}
        )
        settings = dict(zip(("atol", "rtol"), case.tolerance, strict=True))
        arguments = ["--graph=model.tflite", *flags, "--output_filepath=output_0.bin"]
        text = json.dumps(settings | {"benchmark_model": arguments}, indent=1)
        (folder / "data.json").write_text(text + "\n")

    def _beta(self, position: int) -> float:
        return getattr(read_operator(self._source, position).builtinOptions, "beta", 0)

    def _options_of(self, node: Node) -> Any:
        return read_operator(self._source, self._placed[node].position).builtinOptions


def _input(tensor: ModelTensor) -> Input:
    if tensor.dtype not in DTYPES:
        return Input(None, None)
    shape = tuple(None if size < 0 else size for size in tensor.signature)
    return Input(DTYPES[tensor.dtype].numpy, shape)
