"""What `init` offers for an ONNX model."""

import subprocess
from functools import cache
from pathlib import Path

from mlbench.manifest.recipe import Step


def first_stages(model: Path) -> dict[str, Step]:
    if not _host_has_onnxruntime():
        return {}
    load = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
    return {"onnx-loads": {"run": ["python3", "-c", load, "${{ root }}/${{ matrix.model }}"]}}


@cache
def _host_has_onnxruntime() -> bool:
    try:
        command = ["python3", "-I", "-c", "import onnxruntime"]
        return subprocess.run(command, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
