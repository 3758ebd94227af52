"""An ONNX model's nodes and weights. Large weights stay in their file until they are asked for."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper

from mlbench.base.errors import InputError
from mlbench.runtimes.onnxruntime.dump_layers import wire
from mlbench.runtimes.onnxruntime.replay import operators
from mlbench.tensors.replay.reference import Input, Node

HALVES = {TensorProto.FLOAT16: "fp16", TensorProto.BFLOAT16: "bf16"}
_MODEL_GRAPH, _GRAPH_INITIALIZER, _TENSOR_RAW_DATA = 7, 5, 9
_LEFT_IN_FILE = 1 << 16
_ACCURACY_LEVELS = {2: "fp16", 3: "bf16"}


class Model:
    def __init__(self, path: str) -> None:
        self.path = path
        self.proto, self._places = _load(path)
        graph = self.proto.graph
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        self.opset = max(
            (one.version for one in self.proto.opset_import if one.domain in ("", "ai.onnx")),
            default=1,
        )
        self.inputs = {one.name: _input(one) for one in graph.input if one.name not in self.weights}
        typed = [(one.name, one.type.tensor_type.elem_type) for one in graph.input]
        typed += [(name, tensor.data_type) for name, tensor in self.weights.items()]
        self.halves = {name: element for name, element in typed if element in HALVES}
        """The element type of each tensor that the model holds in 16 bits."""
        self._dequantized: set[str] = set()
        self.protos: dict[Node, Any] = {}
        for proto in _in_order(list(graph.node), {*self.weights, *self.inputs}):
            if (tensor := attributes(proto).get("value")) and proto.op_type == "Constant":
                self.weights[proto.output[0]] = tensor
                if tensor.data_type in HALVES:
                    self.halves[proto.output[0]] = tensor.data_type
            else:
                self.protos[self._node(proto)] = proto

    def weight(self, name: str) -> Any:
        tensor = self.weights[name]
        if name in self._places:
            start, size = self._places[name]
            dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            if size == dtype.itemsize * np.prod(tensor.dims):
                values = np.fromfile(self.path, dtype, size // dtype.itemsize, offset=start)
                return values.reshape(tuple(tensor.dims))
        try:
            return numpy_helper.to_array(self.whole(tensor, name))
        except (ValueError, KeyError, TypeError):
            message = f'{self.path}: the weight "{name}" does not fit its shape or type.'
            raise InputError(message, "Export the model again.") from None

    def whole(self, tensor: Any, name: str = "") -> Any:
        """A copy that holds its values."""
        copy = TensorProto()
        copy.CopyFrom(tensor)
        if name in self._places:
            start, size = self._places[name]
            copy.raw_data = np.fromfile(self.path, np.uint8, size, offset=start).tobytes()
        elif copy.data_location == TensorProto.EXTERNAL:
            folder = os.path.dirname(os.path.abspath(self.path))
            copy.raw_data = _external(copy, folder, self.path)
            copy.ClearField("external_data")
            copy.ClearField("data_location")
        return copy

    def _node(self, proto: Any) -> Node:
        operator, given = proto.op_type, attributes(proto)
        ours = proto.domain in ("", "ai.onnx", "com.microsoft")
        kind = operators.KINDS.get(operator, "opaque") if ours else "opaque"
        if operator == "Einsum" and len(proto.input) == 2:
            kind = "product"
        inputs = (*proto.input, *captured(proto))
        data = operators.DATA.get(operator) if ours else None
        data = tuple(range(len(inputs))) if data is None else data
        typing = (1,) if kind == "dequantize" else data
        read = (self.halves.get(inputs[at], 0) for at in typing if at < len(inputs))
        element = written = max(read, default=0)
        if operator in ("Cast", "CastLike", "ConstantOfShape"):
            like = given["value"].data_type if "value" in given else self.halves.get(inputs[-1], 0)
            written = given.get("to", like)
        if written in HALVES:
            self.halves.update(dict.fromkeys(proto.output, written))
        accuracy = given.get("accuracy_level", 0) if operator == "MatMulNBits" else 0
        if kind == "dequantize":
            self._dequantized.update(proto.output)
        # With quantized weights alone, runtimes quantize the other operand as they go.
        weights_only = [name in self._dequantized for name in inputs[:2]] == [False, True]
        quantizes_input = operator in operators.QUANTIZES_INPUT or accuracy == 4
        old_softmax = kind == "softmax" and self.opset < 13
        by_table = kind == "softmax" and inputs[0] in self._dequantized
        axis = 1 if old_softmax else 0 if operator.startswith("Arg") else -1
        return Node(
            name=proto.name or next(filter(None, proto.output), operator),
            operator=operator,
            kind=kind,
            inputs=inputs,
            outputs=tuple(proto.output),
            data=data,
            precision=HALVES.get(written)
            or HALVES.get(element)
            or _ACCURACY_LEVELS.get(accuracy, ""),
            axis=given.get("axis", axis),
            flattens=old_softmax,
            unordered=kind == "select" and not given.get("sorted", 1),
            approximation=operators.APPROXIMATIONS.get(operator, operators.BY_TABLE * by_table),
            quantizes_input=quantizes_input or (weights_only and operator in ("MatMul", "Gemm")),
        )


def attributes(proto: Any) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in proto.attribute}


def subgraphs(proto: Any) -> Iterator[Any]:
    for attribute in proto.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def captured(proto: Any) -> list[str]:
    """What the bodies of If, Loop and Scan read from outside."""
    names: dict[str, None] = {}
    for graph in subgraphs(proto):
        own = {one.name for one in (*graph.input, *graph.initializer)}
        own.update(name for node in graph.node for name in node.output)
        read = [name for node in graph.node for name in (*node.input, *captured(node))]
        read += [one.name for one in graph.output]
        names.update(dict.fromkeys(name for name in read if name and name not in own))
    return [name for name in names if name not in proto.input]


def _in_order(nodes: list[Any], known: set[str]) -> Iterator[Any]:
    """ONNX asks for execution order, but runtimes take any, and some converters leave any."""
    known = known | {""}
    while nodes:
        waiting = []
        for node in nodes:
            if known.issuperset((*node.input, *captured(node))):
                known.update(node.output)
                yield node
            else:
                waiting.append(node)
        if len(waiting) == len(nodes):
            yield from waiting
            return
        nodes = waiting


def _input(value: Any) -> Input:
    tensor = value.type.tensor_type
    if tensor.elem_type in (TensorProto.UNDEFINED, TensorProto.STRING):
        return Input(None, None)
    shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return Input(dtype, shape if tensor.HasField("shape") else None)


def _external(tensor: Any, folder: str, model: str) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    remedy = "Keep the model's external data beside it."
    if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == "..":
        raise InputError(f'{model}: the weights "{location}" lie outside its folder.', remedy)
    path = os.path.join(folder, location)
    if not os.path.isfile(path):
        raise InputError(f"{model}: its weights are in {location}, which is missing.", remedy)
    start, size = int(entries.get("offset", 0)), int(entries.get("length", -1))
    if start + size > os.path.getsize(path):
        raise InputError(f"{path}: the file is cut short.", "Copy or export it again.")
    with open(path, "rb") as stream:
        stream.seek(start)
        return stream.read(size)


def _load(path: str) -> tuple[Any, dict[str, tuple[int, int]]]:
    """The model without its large weights, and the offset and size of each of those."""
    with open(path, "rb") as stream:
        data = wire.mapped(stream.fileno())
    if bytes(data[:23]) == b"version https://git-lfs":
        raise InputError(f"{path}: a Git LFS pointer, not the model.", "Run `git lfs pull`.")
    model, places = onnx.ModelProto(), {}
    try:
        for start, graph in _merge_all_but(model, data, _MODEL_GRAPH):
            for inner, tensor in _merge_all_but(model.graph, graph, _GRAPH_INITIALIZER):
                weight = model.graph.initializer.add()
                for offset, raw in _merge_all_but(weight, tensor, _TENSOR_RAW_DATA):
                    if len(raw) < _LEFT_IN_FILE:
                        weight.raw_data = bytes(raw)
                    else:
                        places[weight.name] = start + inner + offset, len(raw)
    except (wire.Damaged, DecodeError):
        model.Clear()
    if not model.graph.node:
        raise InputError(f"{path}: not an ONNX model, or it is cut short.", "Export it again.")
    return model, places


def _merge_all_but(message: Any, data: memoryview, number: int) -> list[tuple[int, memoryview]]:
    """Parses `data` into `message`, but for one field, whose offsets and contents it returns."""
    left_out, kept, end = [], [], 0
    for field in wire.fields(data):
        if field.number == number:
            left_out.append((field.start, data[field.start : field.end]))
        else:
            kept.append(data[end : field.end])
        end = field.end
    message.MergeFromString(b"".join(kept))
    return left_out
