"""What `init` offers for an ONNX model."""

import subprocess
from functools import cache
from pathlib import Path

from mlbench.base.extensions import extras
from mlbench.manifest.recipe import Step
from mlbench.runtimes.onnxruntime.dump_layers.model_file import read_graph
from mlbench.runtimes.onnxruntime.dump_layers.refusal import Refusal

_LOAD = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"


def first_stages(model: Path) -> dict[str, Step]:
    stages = {}
    if _host_has_onnxruntime():
        stages["onnx-loads"] = {"run": ["python3", "-c", _LOAD, "${{ root }}/${{ matrix.model }}"]}
    try:
        return stages | {"onnx-layers": _replay(model)}
    except (OSError, Refusal):
        return stages


def _replay(model: Path) -> Step:
    """A batch of one suits any model. No other open size can be guessed."""
    graph = read_graph(str(model))
    shapes = [shape for name, shape in graph.inputs.items() if name not in graph.weights]
    dims = {size: 1 for shape in shapes for size in shape if size}
    given = {"model": "${{ matrix.model }}", "replay": True} | ({"dims": dims} if dims else {})
    stage = {"uses": "onnxruntime/compare-layers", "with": given}
    if any("" in shape or any(shape[1:]) for shape in shapes):
        return {
            "skip": "set the inputs' open sizes in `dims` or `inputs`, and remove this line"
        } | stage
    if not extras.is_installed("replay"):
        return {"skip": f"run {extras.install_command('replay')}, and remove this line"} | stage
    return stage


@cache
def _host_has_onnxruntime() -> bool:
    try:
        command = ["python3", "-I", "-c", "import onnxruntime"]
        return subprocess.run(command, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
