"""Stands for your conversion step: writes the named model in three precisions."""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.float16 import convert_float_to_float16


def build(number):
    random, width = np.random.default_rng(number), 16 + 4 * number
    nodes, weights = [], {}

    def layer(name, operator, *more_inputs):
        previous = nodes[-1].name if nodes else "x"
        nodes.append(helper.make_node(operator, [previous, *more_inputs], [name], name))

    for depth in range(2 + number % 3):
        weights[f"w{depth}"] = random.normal(size=(width, width)) / width**0.5
        layer(f"fc{depth}", "MatMul", f"w{depth}")
        layer(f"act{depth}", "Relu" if number % 2 else "Tanh")
    if number == 7:  # its values pass 65504, the largest float16
        weights["gain"] = 1e4
        layer("wide0", "Mul", "gain")
        layer("wide1", "Mul", "wide0")
        layer("wide2", "Sqrt")
        layer("wide3", "Div", "gain")
    layer("probs", "Softmax")
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [4, width]) for n in ("x", "probs"))
    stored = [numpy_helper.from_array(np.asarray(v, "float32"), k) for k, v in weights.items()]
    graph = helper.make_graph(nodes, "net", [x], [y], stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


model = build(int(sys.argv[1].removeprefix("net")))
onnx.save(model, "fp32.onnx")
# Whole 8-bit weights saturate on an x86 CPU without VNNI.
quantize_dynamic("fp32.onnx", "int8.onnx", reduce_range=True)
onnx.save(convert_float_to_float16(model, keep_io_types=True), "fp16.onnx")
