"""Builds a small image classifier in float32 and int8, and an int8 copy with a planted fault.

The weights are seeded random numbers, so nothing is downloaded.
"""

import logging

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

SIDE = 64
CLASSES = 10
CHANNELS = (3, 16, 16, 32, 32, 48)
FAULTY_LAYER = "conv3"
FAULTY_CHANNEL = 21


def classifier():
    generator = np.random.default_rng(0)
    nodes, weights = [], []

    def constant(name, values):
        weights.append(numpy_helper.from_array(values, name))
        return name

    def weight(name, spread, *shape):
        return constant(name, generator.normal(0, spread, shape).astype(np.float32))

    def node(operator, name, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def convolution(name, source, fed, made):
        kernel = weight(f"{name}.weight", (2 / (9 * fed)) ** 0.5, made, fed, 3, 3)
        return node("Conv", name, source, kernel, weight(f"{name}.bias", 0.1, made), pads=[1] * 4)

    last = "image"
    for layer in range(1, len(CHANNELS)):
        last = convolution(f"conv{layer}", last, *CHANNELS[layer - 1 : layer + 1])
        last = node("Relu", f"relu{layer}", last)
        if layer % 2 == 0:
            last = node("MaxPool", f"pool{layer}", last, kernel_shape=[2, 2], strides=[2, 2])
    last = node("Flatten", "features", node("GlobalAveragePool", "average", last))
    matrix = weight("logits.weight", 0.5, CHANNELS[-1], CLASSES)
    last = node("Gemm", "logits", last, matrix, weight("logits.bias", 0.1, CLASSES))
    node("Softmax", "scores", last)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, SIDE, SIDE])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(nodes, "classifier", [image], [scores], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def picture():
    """A disc, a square and stripes, one in each colour, which are easy to spot in heat maps."""
    y, x = np.mgrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j]
    disc = np.hypot(x - 0.35, y - 0.4) < 0.22
    square = np.maximum(abs(x - 0.68), abs(y - 0.65)) < 0.17
    return np.array([[disc + x / 2, square + y / 2, np.sin(12 * (x + y)) / 4 + 0.5]], np.float32)


class OneImage(CalibrationDataReader):
    def __init__(self, image):
        self.feeds = iter([{"image": image}])

    def get_next(self):
        return next(self.feeds, None)


def quantize(source, target, image):
    logging.disable(logging.WARNING)  # its advice is for larger models
    # Weights of 7 bits, since whole ones saturate on an x86 CPU without VNNI.
    options = {"per_channel": True, "reduce_range": True, "activation_type": QuantType.QUInt8}
    quantize_static(source, target, OneImage(image), **options)


def with_fault(model):
    """One channel is scaled wrongly, as by a kernel that reads the wrong entry of a table."""
    name = f"{FAULTY_LAYER}.weight_scale"
    [stored] = [tensor for tensor in model.graph.initializer if tensor.name == name]
    scales = numpy_helper.to_array(stored).copy()
    scales[FAULTY_CHANNEL] *= 1.25
    stored.CopyFrom(numpy_helper.from_array(scales, name))
    return model


if __name__ == "__main__":
    model, image = classifier(), picture()
    onnx.save(model, "model.onnx")
    quantize("model.onnx", "int8.onnx", image)
    onnx.save(with_fault(onnx.load("int8.onnx")), "faulty.onnx")
    np.save("image.npy", image)
    # ONNX's reference evaluator is plain NumPy, and shares no code with ONNX Runtime.
    np.save("scores.npy", ReferenceEvaluator(model).run(None, {"image": image})[0])
