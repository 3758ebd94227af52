"""The reference for ONNX models."""

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path

import numpy as np

from mlbench.runtimes.onnxruntime.replay import operators, reproducer
from mlbench.runtimes.onnxruntime.replay.model import Model, attributes
from mlbench.runtimes.onnxruntime.replay.sessions import Sessions, widened
from mlbench.tensors.replay.reference import (
    CannotJudge,
    Grid,
    Input,
    Node,
    Reproducer,
    Terms,
    Value,
)
from mlbench.tensors.tensor import Array


class OnnxReference:
    def __init__(self, path: str) -> None:
        self.model = Model(path)
        self.sessions = Sessions(self.model)
        self.nodes: Sequence[Node] = list(self.model.protos)
        self.inputs: Mapping[str, Input] = self.model.inputs
        self.outputs: Sequence[str] = [value.name for value in self.model.proto.graph.output]

    def is_weight(self, name: str) -> bool:
        return name in self.model.weights

    def weight(self, name: str) -> Value:
        return widened(self.model.weight(name))

    def run(self, node: Node, inputs: Sequence[Value]) -> list[Value]:
        return self.sessions.run(node, inputs)

    def run_squared(self, node: Node, inputs: Sequence[Value]) -> Array:
        result: Array = self.sessions.run(node, inputs, squared=True)[0]
        is_mean = node.operator in operators.MEANS
        return result / self.terms(node, inputs, result).length if is_mean else result

    def terms(self, node: Node, inputs: Sequence[Value], output: Array) -> Terms:
        given, first = attributes(self.model.protos[node]), inputs[0]
        if node.operator == "Conv":
            _, channels, *kernel = inputs[1].shape
            depthwise = channels == 1 and given.get("group", 1) > 1
            dense = set(given.get("strides", [1])) == {1} and not depthwise
            tiled = dense and len(kernel) == 2 and 1 < min(kernel) <= max(kernel) <= 7
            return Terms(
                channels * prod(kernel), channels * tiled, max(kernel) if channels <= 4 else 1
            )
        if node.operator == "ConvTranspose":
            channels, _, *kernel = inputs[1].shape
            return Terms(channels // given.get("group", 1) * prod(kernel))
        if node.operator in ("MatMul", "Gemm", "FusedMatMul"):
            return Terms(first.shape[-2 if given.get("transA") else -1])
        if node.operator == "AveragePool":
            return Terms(prod(given["kernel_shape"]))
        if node.kind == "sum" and node.operator != "CumSum":
            return Terms(max(first.size / max(output.size, 1), 1))
        if node.operator in ("InstanceNormalization", "GroupNormalization"):
            return Terms(prod(first.shape[1:]) / given.get("num_groups", first.shape[1]))
        if node.operator == "Resize":
            resized = (
                old for old, new in zip(first.shape, output.shape, strict=True) if old != new
            )
            return Terms(4, coordinate=max(resized, default=0))
        if node.kind == "normalization":
            return Terms(prod(first.shape[node.axis :]))
        return Terms(max((max(getattr(one, "shape", ()), default=1) for one in inputs), default=1))

    def grid(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value]) -> Grid:
        given, shape = attributes(self.model.protos[node]), inputs[0].shape
        if outputs[0].dtype.kind not in "iu":
            raise CannotJudge(f"it quantizes to {outputs[0].dtype}")
        scale, zero = [*(outputs if len(outputs) == 3 else inputs)[1:], None][:2]
        axis, block = given.get("axis", 1), given.get("block_size", 0)

        def spread(given: Value) -> Array:
            values: Array = given.astype(np.float32)
            if block:
                return np.asarray(values.take(np.arange(shape[axis]) // block, axis))
            if values.size == 1:
                return values.reshape(())
            return values.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))

        limits = np.iinfo(outputs[0].dtype)
        zero = np.zeros_like(scale) if zero is None else zero
        return Grid(spread(scale), spread(zero), limits.min, limits.max)

    def write_reproducer(self, folder: Path, case: Reproducer) -> None:
        reproducer.write(self.model, folder, case)
