"""Runs one node in ONNX Runtime, in float32. Nodes that differ only in weights share a session."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from mlbench.runtimes.onnxruntime.replay import operators
from mlbench.runtimes.onnxruntime.replay.model import HALVES, Model, subgraphs
from mlbench.tensors.replay.reference import CannotJudge, Node, Value

_KEPT_SESSIONS = 256
_IR_VERSION = 10
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


class Sessions:
    def __init__(self, model: Model) -> None:
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(4)
        self.model = model
        self._plain: dict[tuple[Node, bool], bytes] = {}
        self._session = lru_cache(_KEPT_SESSIONS)(self._new_session)

    def run(self, node: Node, inputs: Sequence[Value], *, squared: bool = False) -> list[Value]:
        if node.operator.startswith(operators.RANDOM):
            raise CannotJudge(f"{node.operator} is random")
        if (node, squared) not in self._plain:
            self._plain[node, squared] = self._plain_node(node, squared)
        values = zip(_input_names(self.model.protos[node], node), _exact(node, inputs), strict=True)
        feeds = {name: value for name, value in values if name and value is not None}
        # NumPy cannot hand over 4-bit and float8 values, so they go into the session's model.
        fixed = {name: feeds.pop(name) for name in list(feeds) if _is_exotic(feeds[name])}
        types = tuple((name, *_type(value)) for name, value in feeds.items())
        try:
            if fixed:
                session = self._new_session(self._plain[node, squared], types, fixed)
            else:
                session = self._session(self._plain[node, squared], types)
            results = iter(session.run(None, feeds))
        except MemoryError:
            raise
        except Exception as error:  # its errors have no common class
            reason = _reason(str(error))
            raise CannotJudge(f"the reference cannot run {node.operator}: {reason}") from None
        return [next(results) if name else None for name in node.outputs]

    def _plain_node(self, node: Node, squared: bool) -> bytes:
        """Without its names, and in float32."""
        proto = onnx.NodeProto()
        proto.CopyFrom(self.model.protos[node])
        names = _input_names(proto, node)
        proto.name = proto.doc_string = ""
        proto.input[:] = names[: len(proto.input)]
        proto.output[:] = [name and f"mlbench:out{at}" for at, name in enumerate(proto.output)]
        for attribute in proto.attribute:
            if squared and attribute.name in ("alpha", "beta"):
                attribute.f **= 2
            if attribute.name == "accuracy_level":
                attribute.i = 1
        self._widen(proto)
        return bytes(proto.SerializeToString())

    def _widen(self, proto: Any) -> None:
        tensors = [one.t for one in proto.attribute if one.HasField("t")]
        for attribute in proto.attribute:
            if attribute.name in _TYPE_ATTRIBUTES and attribute.i in HALVES:
                attribute.i = TensorProto.FLOAT
        for graph in subgraphs(proto):
            tensors += graph.initializer
            for value in (*graph.input, *graph.output, *graph.value_info):
                if value.type.tensor_type.elem_type in HALVES:
                    value.type.tensor_type.elem_type = TensorProto.FLOAT
            for inner in graph.node:
                self._widen(inner)
        for tensor in tensors:
            values = widened(numpy_helper.to_array(self.model.whole(tensor)))
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))

    def _new_session(
        self, plain: bytes, types: Sequence[tuple[str, Any, bool]], fixed: Mapping[str, Any] = {}
    ) -> Any:
        node, source = onnx.NodeProto.FromString(plain), self.model.proto
        declare = {
            False: helper.make_tensor_value_info,
            True: helper.make_tensor_sequence_value_info,
        }
        inputs = [
            declare[is_sequence](name, helper.np_dtype_to_tensor_dtype(dtype), None)
            for name, dtype, is_sequence in types
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        weights = [numpy_helper.from_array(value, name) for name, value in fixed.items()]
        model = helper.make_model(
            helper.make_graph([node], "node", inputs, outputs, weights),
            ir_version=_IR_VERSION,
            opset_imports=source.opset_import,
            functions=source.functions,
        )
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1  # hundreds of sessions must not each keep threads
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # nor memory
        options.log_severity_level = 4
        providers = ["CPUExecutionProvider"]
        return onnxruntime.InferenceSession(model.SerializeToString(), options, providers)


def widened(value: Value) -> Value:
    is_half = isinstance(value, np.ndarray) and value.dtype.name in ("float16", "bfloat16")
    return value.astype(np.float32) if is_half else value


def _input_names(proto: Any, node: Node) -> list[str]:
    """A subgraph reads the outer tensors by their own names."""
    if any(one.HasField("g") for one in proto.attribute):
        return list(node.inputs)
    return [name and f"mlbench:in{at}" for at, name in enumerate(node.inputs)]


def _exact(node: Node, inputs: Sequence[Value]) -> list[Value]:
    """On x86 without VNNI, uint8 times int8 saturates. With unsigned weights it is exact."""
    exact = [np.asarray(one) if isinstance(one, np.generic) else one for one in inputs]
    weights, zero = operators.INTEGER_WEIGHTS.get(node.operator, (0, len(exact)))
    has_zero_point = zero < len(exact) and exact[zero] is not None
    if has_zero_point and (exact[0].dtype, exact[weights].dtype) == (np.uint8, np.int8):
        for at in (weights, zero):
            exact[at] = np.asarray(exact[at].view(np.uint8) ^ np.uint8(128))
    return exact


def _is_exotic(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.isbuiltin == 2


def _type(value: Value) -> tuple[Any, bool]:
    if isinstance(value, list):
        return value[0].dtype if value else np.dtype(np.float32), True
    return value.dtype, False


def _reason(text: str) -> str:
    """Without ONNX Runtime's codes and the places in its source."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ (?:.*?\) )?", "", text)
    return " ".join(text.rpartition("Status Message: ")[2].split())[:200].rstrip(".")
