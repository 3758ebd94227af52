"""Small models in ONNX's text form, and their dumps from real ONNX Runtime kernels."""

import copy
import logging
import re

import numpy as np
import onnx
import onnxruntime
from mlbench.tensors.replay.api import replayed
from onnx import helper, numpy_helper, parser
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

onnxruntime.set_default_logger_severity(4)
logging.getLogger().setLevel(logging.ERROR)


def normal(*shape, scale=1.0, seed=0):
    return (np.random.default_rng([seed, *shape]).normal(size=shape) * scale).astype(np.float32)


class Net:
    """`y` is its output. Each node is named after its first result."""

    def __init__(self, body, inputs, opset=20, **weights):
        self.body, self.inputs, self.opset, self.weights = body, inputs, opset, weights

    def changed(self, old="", new="", **weights):
        assert old in self.body
        return Net(self.body.replace(old, new), self.inputs, self.opset, **self.weights | weights)

    def model(self):
        head = f'<ir_version: 10, opset_import: ["": {self.opset}, "com.microsoft": 1]>'
        model = parser.parse_model(f"{head} net () => () {{ {self.body} }}")
        for name, values in self.inputs.items():
            element = helper.np_dtype_to_tensor_dtype(values.dtype)
            shape = [f"batch_of_{name}", *values.shape[1:]] if values.ndim else []
            model.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        for name, values in self.weights.items():
            values = np.float32(values) if isinstance(values, float) else values
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
        for node in model.graph.node:
            node.name = node.output[0]
        model.graph.output.add(name="y")
        return onnx.shape_inference.infer_shapes(model)

    def save(self, folder, name="model.onnx", **options):
        onnx.save(self.model(), folder / name, **options)
        return folder / name

    def dump(self, precision="fp32", only=".*"):
        model = self.model()
        return dump(in_half(model) if precision == "fp16" else model, self.inputs, only)

    def replay(self, folder, actual, **options):
        return replayed(self.save(folder), actual, inputs=self.inputs, **options)


def in_half(model):
    return convert_float_to_float16(
        copy.deepcopy(model), 6e-8, 65504, keep_io_types=False, op_block_list=["Range", "Resize"]
    )


def dump(model, inputs, only=".*"):
    model = copy.deepcopy(model)
    nodes = (node for node in model.graph.node if node.op_type != "Constant")
    made = (name for node in nodes for name in node.output if "cast" not in name)
    names = [name for name in made if name and (re.fullmatch(only, name) or name == "y")]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = zip(names, run(model, inputs), strict=True)
    return {name: value for name, value in values if not isinstance(value, list)}


def run(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    halves = {one.name for one in session.get_inputs() if one.type == "tensor(float16)"}
    feeds = {
        name: one.astype(np.float16) if name in halves else one for name, one in inputs.items()
    }
    return session.run(None, feeds)


def quantized(net, folder, form="QDQ"):
    """Weights of 7 bits, since whole ones saturate on an x86 CPU without VNNI."""
    source, target = net.save(folder, "float.onnx"), folder / "model.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, reduce_range=True)
    else:
        samples = iter([net.inputs])
        reader = type("Reader", (), {"get_next": lambda self: next(samples, None)})()
        quantization.quantize_static(
            source,
            target,
            reader,
            quant_format=quantization.QuantFormat[form],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    return onnx.load(target)


def with_weight(model, name, change):
    model = copy.deepcopy(model)
    (tensor,) = (one for one in model.graph.initializer if one.name == name)
    values = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(values), values.dtype), name))
    return model


def scaled_channel(weights, index, factor, axis=0):
    changed = weights.copy()
    np.moveaxis(changed, axis, 0)[index] *= factor
    return changed


def culprits(result):
    return [culprit.tensor for culprit in result.culprits]


CNN = Net(
    """
    stem = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
    stem_relu = Relu (stem)
    depthwise = Conv <pads = [1, 1, 1, 1], group = 16> (stem_relu, w2)
    gate = Sigmoid (depthwise)
    gated = Mul (depthwise, gate)
    wide = Conv (gated, w3, b3)
    wide_relu = Relu (wide)
    pooled = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (wide_relu)
    narrow = Conv (pooled, w4)
    joined = Add (narrow, stem_relu)
    mean = GlobalAveragePool (joined)
    flat = Flatten (mean)
    logits = Gemm <transB = 1> (flat, w5, b5)
    y = Softmax (logits)
    """,
    {"x": normal(2, 3, 12, 12)},
    w1=normal(16, 3, 3, 3, scale=0.3),
    b1=normal(16, scale=0.2),
    w2=normal(16, 1, 3, 3, scale=0.4),
    w3=normal(200, 16, 1, 1, scale=0.3),
    b3=normal(200, scale=0.2),
    w4=normal(16, 200, 1, 1, scale=0.1),
    w5=normal(10, 16, scale=0.3),
    b5=normal(10, scale=0.2),
)

_MASK = np.where(np.arange(12) < 9, 0, -1e4) + np.where(np.arange(12) < 2, -1e4, 0)[:, None]
TRANSFORMER = Net(
    """
    normed = LayerNormalization <epsilon = 1e-5> (x, gain, shift)
    q = MatMul (normed, wq)
    k = MatMul (normed, wk)
    v = MatMul (normed, wv)
    turned = Transpose <perm = [0, 2, 1]> (k)
    scores = MatMul (q, turned)
    scaled = Mul (scores, root)
    masked = Add (scaled, mask)
    probs = Softmax <axis = -1> (masked)
    mixed = MatMul (probs, v)
    joined = Add (mixed, x)
    up = MatMul (joined, wu)
    active = Gelu (up)
    down = MatMul (active, wd)
    y = Add (down, bias)
    """,
    {"x": normal(2, 12, 64), "mask": _MASK[None].astype(np.float32)},
    gain=1 + normal(64, scale=0.1),
    shift=normal(64, scale=0.1, seed=1),
    **{f"w{name}": normal(64, 64, scale=0.125, seed=n) for n, name in enumerate("qkv")},
    root=0.125,
    wu=normal(64, 256, scale=0.1),
    wd=normal(256, 64, scale=0.1),
    bias=normal(64, scale=0.1, seed=2),
)
