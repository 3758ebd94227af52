"""The small residual network that goes into every runtime."""

import numpy as np
import onnx

TEXT = """
<ir_version: 8, opset_import: ["": 17]>
net (float[1, 3, 16, 16] image) => (float[1, 10] scores) {
    stem = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(image, stem_w, stem_b)
    stem_relu = Relu(stem)
    pool = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(stem_relu)
    inner = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(pool, inner_w, inner_b)
    inner_relu = Relu(inner)
    middle = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(inner_relu, middle_w, middle_b)
    sum = Add(middle, pool)
    sum_relu = Relu(sum)
    wide = Conv<kernel_shape = [1, 1]>(sum_relu, wide_w, wide_b)
    mean = GlobalAveragePool(wide)
    flat = Flatten(mean)
    logits = Gemm<transB = 1>(flat, head_w, head_b)
    scores = Softmax<axis = 1>(logits)
}
"""
# 18 channels fill no block of 4, 8 or 16.
WEIGHTS = {
    "stem": (8, 3, 3, 3),
    "inner": (8, 8, 3, 3),
    "middle": (8, 8, 3, 3),
    "wide": (18, 8, 1, 1),
    "head": (10, 18),
}
ALTERED = "middle"


def save_network(path, altered=False, seed=0):
    """`altered` swaps the rows and columns of one convolution's kernel."""
    model, generator = onnx.parser.parse_model(TEXT), np.random.default_rng(seed)
    for layer, shape in WEIGHTS.items():
        weight = generator.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)
        weight = weight.swapaxes(2, 3) if altered and layer == ALTERED else weight
        for name, values in (("w", weight), ("b", generator.normal(0, 0.1, shape[0]))):
            tensor = onnx.numpy_helper.from_array(values.astype("f4"), f"{layer}_{name}")
            model.graph.initializer.append(tensor)
    for node in model.graph.node:
        node.name = f"/{node.output[0]}/{node.op_type}"
    onnx.save(model, path)
    return path
