"""The ncnn wheel holds no library to link, so its Python package stands behind the runner.

pip refuses ncnn's source package, which takes its version from the day's date. So the runner itself
is tested only where MLBENCH_NCNN names an installed ncnn.
"""

import os
import subprocess
from pathlib import Path

from tests.runtimes.layers.subjects import Subject, built_runner, package_folder, python_tool


def convert(onnx):
    command = [package_folder("pnnx") / "pnnx", onnx.name, "fp16=0"]
    subprocess.run(command, cwd=onnx.parent, check=True, capture_output=True)
    return onnx.with_suffix(".ncnn.param")


def tool(folder):
    package_folder("ncnn")
    return {"tool": python_tool(Path(__file__).with_name("runner_on_wheel.py"), folder)}


def native_tool(folder):
    ncnn = Path(os.environ["MLBENCH_NCNN"])
    flags = ["-isystem", ncnn / "include/ncnn", "-L", ncnn / "lib", "-lncnn", "-fopenmp"]
    return {"tool": built_runner("ncnn", *flags)}


SUBJECT = Subject("ncnn/layers", convert, tool, absent_backend="vulkan")
if os.environ.get("MLBENCH_NCNN"):
    SUBJECT_NATIVE = Subject("ncnn/layers", convert, native_tool, "vulkan", native=True)
