"""Small real ONNX models, and a way to dump them in this process."""

import json
import shutil

import numpy as np
import onnx
import onnx.parser
from mlbench.manifest.recipe import RecipeContext
from mlbench.runtimes.onnxruntime.compare_layers import CompareLayers
from mlbench.runtimes.onnxruntime.dump_layers import files
from mlbench.runtimes.onnxruntime.dump_layers.dump import dump
from onnxruntime import quantization

NET = """
net (float[batch, 3, 8, 8] image) => (float[batch, 5] logits) {
    conv = Conv <pads = [1, 1, 1, 1]> (image, kernel, bias)
    relu = Relu (conv)
    pool = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu)
    flat = Flatten (pool)
    product = MatMul (flat, matrix)
    logits = Add (product, shift)
}"""
# The kernel has as many filters as columns, so a scale on the wrong axis still broadcasts.
WEIGHTS = {"kernel": (3, 3, 3, 3), "bias": (3,), "matrix": (48, 5), "shift": (5,)}


def parsed(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')


def net(altered=None, text=NET):
    model, generator = parsed(text), np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        values = generator.normal(0, 0.3, shape).astype(np.float32)
        values.flat[0] += name == altered
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def dumped(folder, model, side=None, step="expected", **parameters):
    """The tensors and inputs of one step. `folder` is the current one."""
    given = {"model": "m.onnx", "expected": side or {}, "actual": {"threads": 1}} | parameters
    values = CompareLayers.model_validate(given).expand(RecipeContext(folder))[step]["vars"]
    for name in ("model", "given"):
        (folder / name).mkdir(exist_ok=True)
    (folder / files.MODEL).write_bytes(model if type(model) is bytes else model.SerializeToString())
    for push in values["files"]:
        if push["to"].startswith("given/"):
            shutil.copy(folder / push["from"], folder / push["to"])
    dump(json.loads(values["job"]))
    with np.load(files.LAYERS) as layers, np.load(files.INPUTS) as inputs:
        return dict(layers), dict(inputs)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed):
        self.feeds = iter([feed])

    def get_next(self):
        return next(self.feeds, None)
