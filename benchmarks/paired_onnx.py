"""How often the paired gate goes red on a real ONNX Runtime model, through a real adb device.

Run: scripts/lab -n 1 python benchmarks/paired_onnx.py [--trials 20] [--clock cpu]

Each trial is one `mlbench run` at the default settings. The base is a network of ten equal
convolution blocks. The candidate is a copy of it, or has an eleventh block: 10% more work.
A process run costs about 0.1 s, so the 40 trials take about five minutes on an idle machine.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHAPE = [1, 32, 56, 56]
BASE_BLOCKS = 10
CANDIDATES = {"the same model": BASE_BLOCKS, "10% more work": BASE_BLOCKS + 1}

MANIFEST = r"""
version: 1
vars: {clock: wall}
stages:
  infer:
    device: {kind: adb}
    push: [time_onnx.py, libonnxruntime.so, "${{ variant.model }}"]
    paired:
      base: {model: base.onnx}
      candidate: {model: candidate.onnx}
    run: >-
      python3 -S time_onnx.py ${{ vars.clock }} ./libonnxruntime.so ${{ variant.model }} 1 32 56 56
    metrics:
      latency_ms: {pattern: 'median ([\d.]+) ms'}
"""


def save_model(path, blocks):
    rng, channels = np.random.default_rng(0), SHAPE[1]
    names = ["image", *(f"x{block}" for block in range(1, blocks)), "features"]
    nodes, weights = [], []
    for block in range(blocks):
        kernel = rng.normal(0, (2 / 9 / channels) ** 0.5, (channels, channels, 3, 3))
        weights.append(numpy_helper.from_array(kernel.astype("float32"), f"w{block}"))
        nodes += [
            helper.make_node("Conv", [names[block], f"w{block}"], [f"c{block}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{block}"], [names[block + 1]]),
        ]
    first, last = (
        helper.make_tensor_value_info(names[end], onnx.TensorProto.FLOAT, SHAPE) for end in (0, -1)
    )
    graph = helper.make_graph(nodes, "blocks", [first], [last], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def trial(folder, clock):
    command = [sys.executable, "-m", "mlbench", "run", "--set", f"clock={clock}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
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
    parser.add_argument(
        "--clock", choices=["wall", "cpu"], default="wall", help="cpu is for a busy machine"
    )
    options = parser.parse_args()
    if "LAB_RUN" not in os.environ:
        sys.exit("This needs the test lab: scripts/lab -n 1 python benchmarks/paired_onnx.py")
    print("| candidate | red | verdicts | median change (range) | mean pairs | time a trial |")
    print("|---|--:|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "mlbench.yml").write_text(MANIFEST)
        shutil.copy(Path(__file__).with_name("time_onnx.py"), folder)
        package = Path(find_spec("onnxruntime").origin).parent
        shutil.copy(next(package.glob("capi/libonnxruntime.so.*")), folder / "libonnxruntime.so")
        save_model(folder / "base.onnx", BASE_BLOCKS)
        for title, blocks in CANDIDATES.items():
            save_model(folder / "candidate.onnx", blocks)
            start = time.monotonic()
            metrics = [trial(folder, options.clock) for _ in range(options.trials)]
            print(table_row(title, metrics, time.monotonic() - start), flush=True)


if __name__ == "__main__":
    main()
