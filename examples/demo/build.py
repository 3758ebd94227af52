"""Builds a small image classifier, a copy with a planted fault, an input and a reference output.

The weights are seeded random numbers, so nothing is downloaded.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

SIDE = 64
CLASSES = 10
CHANNELS = (3, 8, 8, 4, 12, 16)
FAULTY_LAYER = "conv3"


def classifier(faulty_layer=None):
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
        pads = [1, 1, 1, 1]
        if name == faulty_layer:
            # The planted fault: the edge pixels are repeated, where the model pads with zeros.
            widths = constant("widths", np.array([0, 0, 1, 1] * 2, np.int64))
            source, pads = node("Pad", "padded", source, widths, mode="edge"), [0, 0, 0, 0]
        kernel = weight(f"{name}.weight", (2 / (9 * fed)) ** 0.5, made, fed, 3, 3)
        return node("Conv", name, source, kernel, weight(f"{name}.bias", 0.1, made), pads=pads)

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


if __name__ == "__main__":
    model, image = classifier(), picture()
    onnx.save(model, "model.onnx")
    onnx.save(classifier(FAULTY_LAYER), "faulty.onnx")
    np.save("image.npy", image)
    # ONNX's reference evaluator is plain NumPy, and shares no code with ONNX Runtime.
    np.save("scores.npy", ReferenceEvaluator(model).run(None, {"image": image})[0])
