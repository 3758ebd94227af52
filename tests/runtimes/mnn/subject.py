"""No registry has MNNV2Basic.out or its source, so MNN's Python package stands behind it.

The tool itself is tested too where MLBENCH_MNN names it.
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.runtimes.layers.subjects import Subject, package_folder, python_tool

# The `mnnconvert` command would upload a log. The converter behind it does not.
CONVERT = "import sys, _tools; _tools.mnnconvert(sys.argv)"


def convert(onnx):
    package_folder("MNN")
    model = onnx.with_suffix(".mnn")
    words = ["-f", "ONNX", "--modelFile", onnx, "--MNNModel", model, "--bizCode", "test"]
    command = [sys.executable, "-c", CONVERT, *words]
    subprocess.run(command, cwd=onnx.parent, check=True, capture_output=True)
    return model


def tool(folder):
    return {"tool": python_tool(Path(__file__).with_name("v2basic_on_wheel.py"), folder)}


SUBJECT = Subject("mnn/layers", convert, tool, absent_backend="opencl")
if native := os.environ.get("MLBENCH_MNN"):
    SUBJECT_NATIVE = Subject("mnn/layers", convert, lambda _: {"tool": native}, "opencl")
