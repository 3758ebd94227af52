"""`mlbench replay` beside one ONNX Runtime run that dumps every layer, as whole processes.

    python benchmarks/replay.py            the speed table of docs/figures.md, in about a minute
    python benchmarks/replay.py --sizes    the smallest faults that it sees

It fetches ResNet-18 and MiniLM from the model hub.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mlbench
import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from safetensors.numpy import load_file

# The leanest peer: its model already has every layer as an output.
DUMP = """
import sys, numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 4
session = onnxruntime.InferenceSession(sys.argv[1], options)
names = [output.name for output in session.get_outputs()]
np.savez(sys.argv[3], **dict(zip(names, session.run(None, dict(np.load(sys.argv[2]))))))
"""


def save_with_layers(model, path):
    nodes = (node for node in model.graph.node if node.op_type != "Constant")
    names = [name for node in nodes for name in node.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, path)


def resnet18():
    """With its batch normalizations folded into the convolutions, as exporters do."""
    trained = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    nodes, weights = [], {}

    def node(operator, name, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def conv(x, name, norm, stride=1):
        gain = trained[f"{norm}.weight"] / np.sqrt(trained[f"{norm}.running_var"] + 1e-5)
        weights[f"{name}.w"] = kernel = trained[f"{name}.weight"] * gain[:, None, None, None]
        weights[f"{name}.b"] = trained[f"{norm}.bias"] - trained[f"{norm}.running_mean"] * gain
        pads, strides = [kernel.shape[-1] // 2] * 4, [stride] * 2
        return node("Conv", name, x, f"{name}.w", f"{name}.b", pads=pads, strides=strides)

    x = node("Relu", "relu", conv("image", "conv1", "bn1", 2))
    x = node("MaxPool", "pool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{number}" for layer in "1234" for number in "01"):
        stride = 2 if f"{block}.downsample.0.weight" in trained else 1
        y = node("Relu", f"{block}.relu1", conv(x, f"{block}.conv1", f"{block}.bn1", stride))
        y = conv(y, f"{block}.conv2", f"{block}.bn2")
        if stride == 2:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = node("Relu", f"{block}.relu2", node("Add", f"{block}.add", x, y))
    x = node("Flatten", "flat", node("GlobalAveragePool", "mean", x))
    weights |= {name: trained[name] for name in ("fc.weight", "fc.bias")}
    node("Gemm", "logits", x, "fc.weight", "fc.bias", transB=1)
    image = np.random.default_rng(0).normal(size=(1, 3, 56, 56)).repeat(4, 2).repeat(4, 3)
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, image.shape)],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model, {"image": image.astype(np.float32)}


def minilm():
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    mask = (np.arange(128) < 100).astype(np.int64)[None]
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128)) * mask
    return model, {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask}


def seconds(*command):
    """CPU time and wall time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), time.perf_counter() - start


def speed(rounds):
    print("| model | dump | reference run, CPU s | replay, CPU s | ratio | ratio of wall times |")
    print("|---|---|--:|--:|--:|--:|")
    for name, make in (("ResNet-18", resnet18), ("MiniLM", minilm)):
        model, inputs = make()
        onnx.save(model, "model.onnx")
        np.savez("in", **inputs)
        save_with_layers(onnx.load("model.onnx"), "layers.onnx")
        half = convert_float_to_float16(model, max_finite_val=65504, keep_io_types=True)
        save_with_layers(half, "half.onnx")
        seconds("-c", DUMP, "half.onnx", "in.npz", "float16")
        for dump in ("float32", "float16"):
            replay = ["-m", "mlbench", "replay", "model.onnx", f"{dump}.npz", "--inputs", "in.npz"]
            runs = [
                (*seconds("-c", DUMP, "layers.onnx", "in.npz", "float32"), *seconds(*replay))
                for _ in range(rounds)
            ]
            cpu, wall, ours, our_wall = map(statistics.median, zip(*runs, strict=True))
            figures = f"{cpu:.2f} | {ours:.2f} | {ours / cpu:.1f} | {our_wall / wall:.1f}"
            print(f"| {name} | {dump} | {figures} |", flush=True)


def sizes():
    """Of one matrix product, [128, 512] by [512, 256], by bisection."""
    import ml_dtypes

    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype(np.float32) for shape in ((128, 512), (512, 256)))
    w /= np.sqrt(np.float32(512))
    noise = random.normal(size=(128, 256)).astype(np.float32)

    def stored(dtype):
        def kernel(fault):
            left, right = (one.astype(dtype).astype(np.float32) for one in (x, w))
            return fault(left @ right).astype(dtype)

        return kernel

    running = np.zeros((128, 256), np.float16)
    for left, right in zip(x.T.astype(np.float16), w.astype(np.float16), strict=True):
        running = (running + np.outer(left.astype(np.float32), right)).astype(np.float16)
    step = np.float32(4.5 / 127)
    kernels = {
        "float32": ("fp32", stored(np.float32)),
        "float16 storage": ("fp16", stored(np.float16)),
        "float16 sums": ("fp16", lambda fault: fault(np.float32(running)).astype(np.float16)),
        "bfloat16": ("bf16", stored(ml_dtypes.bfloat16)),
        "int8": ("int8", lambda fault: np.rint(fault(x @ w) / step).clip(-128, 127).astype("i1")),
    }
    faults = {
        "a scale": lambda y, size: y * (1 + size),
        "an offset": lambda y, size: y + size,
        "a scale of one channel": lambda y, size: y * (1 + size * (np.arange(256) == 7)),
        "random error": lambda y, size: y + size * noise,
    }
    print(f"| kernel | {' | '.join(faults)} |\n|---|{'--:|' * len(faults)}")
    for name, (precision, kernel) in kernels.items():
        _save_product(w, step if precision == "int8" else None)
        cells = [_smallest(x, precision, kernel, fault) for fault in faults.values()]
        print(f"| {name} | {' | '.join(f'{100 * size:.2g}%' for size in cells)} |", flush=True)


def _save_product(weights, step):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y" if step is None else "sum"])]
    stored = [numpy_helper.from_array(weights, "w")]
    if step is not None:
        nodes.append(helper.make_node("QuantizeLinear", ["sum", "step", "zero"], ["y"]))
        stored += map(numpy_helper.from_array, (step, np.int8(0)), ("step", "zero"))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "product", [x], [onnx.ValueInfoProto(name="y")], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")


def _smallest(x, precision, kernel, fault):
    passes, fails = 1e-7, 1.0
    while fails > 1.03 * passes:
        size = (passes * fails) ** 0.5
        actual = {"y": kernel(lambda y, size=size: fault(y, size))}
        result = mlbench.replay("model.onnx", actual, inputs={"x": x}, precision=precision)
        passes, fails = (passes, size) if result["culprits"] else (size, fails)
    return fails


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the files there")
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime.disable_telemetry_events()
    folder = arguments.keep or tempfile.mkdtemp()
    os.chdir(folder)
    try:
        sizes() if arguments.sizes else speed(arguments.rounds)
    finally:
        if not arguments.keep:
            shutil.rmtree(folder)
