"""PyTorch and ExecuTorch take a gigabyte, so the heavy tests keep them in a Python of their own."""

import fcntl
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.runtimes.layers.subjects import TOOLS

PACKAGES = ("torch==2.13.0", "executorch==1.5.1", "onnx")
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "OMP_NUM_THREADS": "1"}


@cache
def torch_python():
    """`MLBENCH_TORCH_PYTHON` may name one that has the packages already."""
    if ready := os.environ.get("MLBENCH_TORCH_PYTHON"):
        return Path(ready)
    folder = TOOLS / "torch"
    python, stamp = folder / "bin/python", folder / "packages.txt"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / "torch.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text().split() != list(PACKAGES):
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
            stamp.write_text("\n".join(PACKAGES))
    return python


def run_with_torch(*arguments):
    command = [torch_python(), "-B", *arguments]
    done = subprocess.run(command, env=os.environ | QUIET, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
