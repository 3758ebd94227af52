"""Plants seeded faults under real kernels, and counts what replay and Polygraphy name.

    pip install polygraphy huggingface_hub safetensors
    python benchmarks/planted_faults.py --arm-python 'qemu-aarch64 -cpu max -L SYSROOT PYTHON'

int8 runs on this machine's ONNX Runtime. float16 needs Arm's kernels: --arm-python is a command
that starts an aarch64 Python with numpy and onnxruntime, or plain `python` on an Arm machine.
Under QEMU, SYSROOT/proc/cpuinfo must describe an Arm processor. The models come from the hub.
"""

import argparse
import json
import logging
import os
import shlex
import subprocess
import sys
import tempfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import mlbench
import numpy as np
import onnx
from networks import MODELS
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from polygraphy.comparator import IterationResult, SimpleCompareFunc
from polygraphy.logger import G_LOGGER

# Each job is a run, with a weight replaced or with none.
DEVICE = """
import json, sys, numpy as np, onnxruntime as ort
ort.disable_telemetry_events()
model, side, optimise, jobs = json.loads(sys.argv[1])
healthy = None
for job, faulty in jobs:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, optimise)
    changed = dict(np.load(f"fault{job}.npz")) if faulty else {}
    held = {name: ort.OrtValue.ortvalue_from_numpy(one) for name, one in changed.items()}
    for name, value in held.items():
        options.add_initializer(name, value)
    session = (not faulty and healthy) or ort.InferenceSession(model, options)
    healthy = healthy if faulty else session
    names = [output.name for output in session.get_outputs()]
    values = session.run(None, dict(np.load(f"in{job}.npz")))
    np.savez(f"{side}{job}", **dict(zip(names, values)))
"""


def _put(weights, index, values):
    weights[index] = values
    return weights


# A weight is a matrix with a row for each output channel; `at` is a random row but the first.
FAULTS = {
    "all scaled by 0.95": lambda w, at: w * 0.95,
    "a channel is zero": lambda w, at: _put(w, at, 0),
    "a channel is negated": lambda w, at: _put(w, at, -w[at]),
    "two channels are swapped": lambda w, at: _put(w, [at - 1, at], w[[at, at - 1]]),
    "the last 3 channels are stale": lambda w, at: _put(w, np.s_[-3:], w[-6:-3]),
    "a sum lacks its last 16th": lambda w, at: _put(w, np.s_[:, -w.shape[1] // 16 :], 0),
    "the terms are shifted by one": lambda w, at: np.roll(w, 1, axis=1),
    "the terms are reversed": lambda w, at: w[:, ::-1],
    "weights have 4 bits": lambda w, at: np.rint(w / abs(w).max() * 7) * abs(w).max() / 7,
    "the zero point is off by 2": lambda w, at: w + 2 * abs(w).max(1, keepdims=True) / 127,
}


def quantized(model, samples):
    onnx.save(model, "float.onnx")
    reader = type("Reader", (), {"get_next": lambda self: next(samples, None)})()
    quantization.quantize_static(
        "float.onnx",
        "model.onnx",
        reader,
        op_types_to_quantize=["Conv", "MatMul", "Gemm"],
        activation_type=quantization.QuantType.QUInt8,
    )
    return onnx.load("model.onnx")


def save_with_outputs(model, names, path):
    kept = list(model.graph.output)
    model.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in names - {o.name for o in kept}
    )
    onnx.save(model, path)
    del model.graph.output[len(kept) :]


def plant(device, fault, random, path):
    """In a random product of an activation and a weight. Gives that operator's name."""
    stored = {one.name: one for one in device.graph.initializer}
    source = {n.output[0]: n.input[0] for n in device.graph.node if n.op_type == "DequantizeLinear"}
    products = [n for n in device.graph.node if n.op_type in ("Conv", "MatMul", "Gemm")]
    products = [n for n in products if source.get(n.input[1], n.input[1]) in stored]
    node = products[random.integers(len(products))]
    name = source.get(node.input[1], node.input[1])
    by_rows = node.op_type == "Conv" or any(one.name == "transB" for one in node.attribute)
    right = numpy_helper.to_array(stored[name])
    rows = (right if by_rows else right.T).astype(np.float32)
    wrong = fault(rows.reshape(len(rows), -1), random.integers(1, len(rows))).reshape(rows.shape)
    wrong = np.rint(wrong).clip(-127, 127) if right.dtype == np.int8 else wrong
    np.savez(path, **{name: np.ascontiguousarray(wrong if by_rows else wrong.T, right.dtype)})
    return node.name


def first_dumped(model, operator, dumped):
    reached = set()
    for node in model.graph.node:
        if node.name == operator or reached.intersection(node.input):
            reached.update(node.output)
            if node.output[0] in dumped:
                return node.output[0]
    return None


def trials(name, precision, size):
    """For each run: the right answer, replay's culprits, and the layers of both sides."""
    model, sample = MODELS[name](size)
    random = np.random.default_rng(size.seed)
    if precision == "int8":
        device = model = quantized(model, (sample(random) for _ in range(8)))
        python, nodes = (
            [sys.executable],
            [n for n in model.graph.node if n.op_type == "QuantizeLinear"],
        )
    else:
        onnx.save(model, "model.onnx")
        device = convert_float_to_float16(onnx.load("model.onnx"), 6e-8, 65504, keep_io_types=True)
        python, nodes = shlex.split(size.arm_python), model.graph.node
    made = {output for node in device.graph.node for output in node.output}
    dumped = [n.output[0] for n in nodes if n.op_type != "Constant" and n.output[0] in made]
    save_with_outputs(model, {*dumped}, "layers.onnx")
    save_with_outputs(device, {*dumped}, "device.onnx")
    kinds = [None] * size.healthy + [list(FAULTS)[n % len(FAULTS)] for n in range(size.faults)]
    answers = []
    for job, kind in enumerate(kinds):
        np.savez(f"in{job}", **sample(random))
        operator = kind and plant(device, FAULTS[kind], random, f"fault{job}")
        answers.append(operator and first_dumped(model, operator, {*dumped}))
    host, no_faults = [sys.executable], [None] * len(kinds)
    for command, *task in (
        (host, "layers.onnx", "right", "ORT_DISABLE_ALL", no_faults),
        *[(host, "device.onnx", "sound", "ORT_ENABLE_ALL", no_faults)] * (precision == "int8"),
        (python, "device.onnx", "dump", "ORT_ENABLE_ALL", kinds),
    ):
        task[-1] = list(enumerate(task[-1]))
        subprocess.run([*command, "-c", DEVICE, json.dumps(task)], check=True)
    stored = {one.name: one for one in model.graph.initializer}
    steps = {
        n.output[0]: numpy_helper.to_array(stored[n.input[1]]) for n in nodes if precision == "int8"
    }
    zeros = {
        n.output[0]: numpy_helper.to_array(stored[n.input[2]]) for n in nodes if precision == "int8"
    }
    for job, (kind, answer) in enumerate(zip(kinds, answers, strict=True)):
        run = f"{name} {precision} run {job}, {kind} at {answer}"
        both = (np.load(f"{side}{job}.npz")[answer] for side in ("sound", "dump"))
        if answer and precision == "int8" and np.array_equal(*both):
            print(f"{run}: left out, since it changes no value", file=sys.stderr)
            continue
        result = mlbench.replay("model.onnx", f"dump{job}.npz", inputs=f"in{job}.npz")
        found = [one["tensor"] for one in result["culprits"]]
        found = found or [result["message"]] * (result["status"] != "passed")
        if found != [answer] * bool(answer):
            own = [
                (one["error"], one["ratio"])
                for one in result["operators"]
                if one["tensor"] == answer
            ]
            print(f"{run}: error and ratio {own}, {result['details'][:3]}", file=sys.stderr)
        sides = (np.load(f"{side}{job}.npz") for side in ("dump", "right"))
        layers = [
            {k: (side[k].astype(np.float32) - zeros.get(k, 0)) * steps.get(k, 1) for k in dumped}
            for side in sides
        ]
        yield answer, found, layers


def least_tolerances(actual, expected):
    """Under which each layer passes Polygraphy's test, with the same `atol` and `rtol`."""
    apart = {k: np.abs(actual[k] - one) / (1 + np.abs(one)) for k, one in expected.items()}
    return {k: float(np.nan_to_num(one, nan=np.inf).max(initial=0)) for k, one in apart.items()}


def best_tolerance(runs):
    """Chosen with the answers known: it gets the most runs right."""
    least = [(answer, least_tolerances(*layers)) for answer, _, layers in runs]

    def right(limit):
        firsts = ((a, next((k for k in one if one[k] > limit), None)) for a, one in least)
        return sum(answer == first for answer, first in firsts)

    return max(np.logspace(-4, 2, 121), key=right)


def first_failing(layers, tolerance):
    test = SimpleCompareFunc(atol=tolerance, rtol=tolerance, fail_fast=True)
    verdicts = test(
        *(IterationResult({k: np.asarray(v) for k, v in side.items()}) for side in layers)
    )
    return [name for name, passed in verdicts.items() if not passed][:1]


def score(answers, found):
    both = list(zip(answers, found, strict=True))
    named = [names == [answer] for answer, names in both if answer]
    red = [bool(names) for answer, names in both if not answer]
    return f"{sum(named)} of {len(named)} | {sum(red)} of {len(red)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arm-python", help="without it, float16 is left out")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument(
        "--precisions", nargs="+", choices=["int8", "fp16"], default=["int8", "fp16"]
    )
    parser.add_argument("--faults", type=int, default=10, help="for each model and precision")
    parser.add_argument("--healthy", type=int, default=3, help="runs with no fault, likewise")
    parser.add_argument("--tokens", type=int, default=128, help="of a text")
    parser.add_argument("--side", type=int, default=224, help="of an image; a multiple of 4")
    parser.add_argument("--blocks", type=int, default=6, help="of DistilGPT2's 6")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", help="work in this folder, and leave the last files there")
    size = parser.parse_args()
    logging.getLogger().setLevel(logging.ERROR)
    G_LOGGER.module_severity = G_LOGGER.CRITICAL
    print("| model | kernels | replay names | false reds | Polygraphy names | false reds | at |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(size.keep or folder)
        for precision in (one for one in size.precisions if one == "int8" or size.arm_python):
            for name in size.models:
                runs = list(trials(name, precision, size))
                answers, ours, layers = zip(*runs, strict=True)
                tolerance = best_tolerance(runs)
                theirs = [first_failing(both, tolerance) for both in layers]
                scores = f"{score(answers, ours)} | {score(answers, theirs)}"
                print(f"| {name} | {precision} | {scores} | {tolerance:.2g} |", flush=True)


if __name__ == "__main__":
    main()
