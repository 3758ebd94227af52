"""How often the paired gate goes red on a real ONNX Runtime model, through a real adb device.

Run: scripts/lab -n 1 python benchmarks/paired_onnx.py [--trials 20]

Each trial is one `mlbench run` at the default settings. The base is a network of ten equal
convolution blocks. The candidate is a copy of it, or has an eleventh block: 10% more work.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHAPE = [1, 32, 56, 56]
BASE_BLOCKS = 10
CANDIDATES = {"the same model": BASE_BLOCKS, "10% more work": BASE_BLOCKS + 1}

MANIFEST = r"""
version: 1
stages:
  infer:
    device: {kind: adb}
    push: [time_model.py, base.onnx, candidate.onnx]
    env: {OPENBLAS_NUM_THREADS: 1}
    paired:
      base: {model: base.onnx}
      candidate: {model: candidate.onnx}
    run: python3 time_model.py ${{ variant.model }}
    metrics:
      latency_ms: {pattern: 'median ([\d.]+) ms'}
"""
TIME_MODEL = """
import os, sys, time
import numpy, onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
image = numpy.ones(session.get_inputs()[0].shape, "float32")
times = []
for _ in range(6):
    start = time.perf_counter()
    session.run(None, {"x0": image})
    times.append(time.perf_counter() - start)
print(f"median {sorted(times[1:])[2] * 1000:.4f} ms", flush=True)
os._exit(0)  # an orderly shutdown takes longer than the measurement
"""


def save_model(path, blocks):
    rng, channels = np.random.default_rng(0), SHAPE[1]
    nodes, weights = [], []
    for block in range(blocks):
        kernel = rng.normal(0, (2 / 9 / channels) ** 0.5, (channels, channels, 3, 3))
        weights.append(numpy_helper.from_array(kernel.astype("float32"), f"w{block}"))
        nodes += [
            helper.make_node("Conv", [f"x{block}", f"w{block}"], [f"c{block}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{block}"], [f"x{block + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{end}", onnx.TensorProto.FLOAT, SHAPE)
        for end in (0, blocks)
    )
    graph = helper.make_graph(nodes, "blocks", [first], [last], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def trial(folder):
    done = subprocess.run(
        [sys.executable, "-m", "mlbench", "run"], cwd=folder, capture_output=True, text=True
    )
    if done.returncode in (0, 1):
        (case,) = json.loads((folder / "mlbench-results/results.json").read_bytes())["cases"]
        # Only a verdict counts as red: a crash must not pass for a slowdown that was caught.
        if case["metrics"] and case["metrics"][0]["status"] == case["status"]:
            return case["metrics"][0]
    sys.exit(f"A trial ended without a verdict:\n{done.stdout}{done.stderr}")


def table_row(title, metrics, seconds):
    changes = [metric["change"] for metric in metrics]
    ratios = [change["ratio"] - 1 for change in changes]
    verdicts = Counter(change["verdict"] for change in changes).most_common()
    cells = (
        title,
        f"{sum(metric['status'] == 'failed' for metric in metrics)} of {len(metrics)}",
        ", ".join(f"{count} {verdict}" for verdict, count in verdicts),
        f"{statistics.median(ratios):+.1%} ({min(ratios):+.1%} to {max(ratios):+.1%})",
        f"{statistics.fmean(len(metric['samples']) for metric in metrics):.1f}",
        f"{seconds / len(metrics):.1f} s",
    )
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=20, help="for each candidate")
    trials = range(parser.parse_args().trials)
    if "LAB_RUN" not in os.environ:
        sys.exit("This needs the test lab: scripts/lab -n 1 python benchmarks/paired_onnx.py")
    print("| candidate | red | verdicts | median change (range) | mean pairs | time a trial |")
    print("|---|--:|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "mlbench.yml").write_text(MANIFEST)
        (folder / "time_model.py").write_text(TIME_MODEL)
        save_model(folder / "base.onnx", BASE_BLOCKS)
        for title, blocks in CANDIDATES.items():
            save_model(folder / "candidate.onnx", blocks)
            start = time.monotonic()
            metrics = [trial(folder) for _ in trials]
            print(table_row(title, metrics, time.monotonic() - start), flush=True)


if __name__ == "__main__":
    main()
