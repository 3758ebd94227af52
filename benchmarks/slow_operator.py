"""How often a slowdown planted in one operator of an ONNX model is named first.

Run: python benchmarks/slow_operator.py [--trials 20] [--seed 0]

The model is ten convolutions, each with a pooling. In each trial one seeded pooling gets a larger
window, which is real work in one operator. A trial is one paired `mlbench.run` on the host under
ONNX Runtime's own profiler. The same profiles of the base, held against others of the base, show
whether noise names an operator.
"""

import argparse
import os
import random
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path

import mlbench
import numpy as np
import onnx
from mlbench.metrics.operators.attribution import explained
from onnx import helper, numpy_helper

SHAPE, BLOCKS = [1, 32, 40, 40], 10
MANIFEST = r"""
version: 1
stages:
  infer:
    push: [time_onnx.py, libonnxruntime.so, "${{ variant.model }}"]
    paired:
      base: {model: base.onnx}
      candidate: {model: candidate.onnx}
    run: ${{ python }} -S time_onnx.py cpu ./libonnxruntime.so ${{ variant.model }} 1 32 40 40
    metrics:
      latency_ms: {pattern: 'median ([\d.]+) ms'}
    operators: {runtime: onnxruntime, file: "profile*.json"}
"""
UNCHANGED = r"""
version: 1
stages:
  infer:
    push: [time_onnx.py, libonnxruntime.so, base.onnx]
    run: ${{ python }} -S time_onnx.py cpu ./libonnxruntime.so base.onnx 1 32 40 40
    metrics:
      latency_ms: {pattern: 'median ([\d.]+) ms'}
    operators: {runtime: onnxruntime, file: "profile*.json"}
"""


def save_model(path, slow=None):
    rng, nodes, weights, last = np.random.default_rng(0), [], [], "image"
    for block in range(BLOCKS):
        kernel = rng.normal(0, 0.06, (SHAPE[1], SHAPE[1], 3, 3)).astype("float32")
        weights.append(numpy_helper.from_array(kernel, f"w{block}"))
        window, conv, pool = 11 if block == slow else 3, f"conv{block}", f"pool{block}"
        sizes = {"kernel_shape": [window] * 2, "pads": [window // 2] * 4}
        nodes += [
            helper.make_node("Conv", [last, f"w{block}"], [conv], conv, pads=[1] * 4),
            helper.make_node("MaxPool", [conv], [pool], pool, **sizes),
        ]
        last = pool
    nodes.append(helper.make_node("Identity", [last], ["features"]))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, SHAPE)]
        for name in ("image", "features")
    ]
    graph = helper.make_graph(nodes, "net", *ends, weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def run(folder, manifest):
    (folder / "mlbench.yml").write_text(manifest)
    return mlbench.run(folder / "mlbench.yml", out=folder / "out").cases[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    rng, right, noisy = random.Random(options.seed), 0, 0
    with tempfile.TemporaryDirectory() as name:
        folder, package = Path(name), Path(find_spec("onnxruntime").origin).parent
        shutil.copy(next(package.glob("capi/libonnxruntime.so*")), folder / "libonnxruntime.so")
        shutil.copy(Path(__file__).with_name("time_onnx.py"), folder)
        save_model(folder / "base.onnx")
        before = run(folder, UNCHANGED).operators
        for trial in range(1, options.trials + 1):
            save_model(folder / "candidate.onnx", slow := rng.randrange(BLOCKS - 1))
            metric = run(folder, MANIFEST).metrics[0]
            right += any(
                each.name.startswith(f"pool{slow}") for each in metric.change.operators[:1]
            )
            after = run(folder, UNCHANGED).operators
            bare = metric.change.model_copy(update={"operators": []})
            alone = explained(metric.model_copy(update={"change": bare}), before, after)
            noisy, before = noisy + bool(alone.change.operators), after
            print(f"pool{slow}: {metric.message}")
            print(f"  of {trial}: named first in {right}; noise named one in {noisy}", flush=True)


if __name__ == "__main__":
    main()
