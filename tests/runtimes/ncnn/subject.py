"""The ncnn wheel holds no library to link, so its Python package stands behind the runner."""

import subprocess
from pathlib import Path

from tests.runtimes.layers.subjects import Subject, package_folder, python_tool


def convert(onnx, fp16=False):
    command = [package_folder("pnnx") / "pnnx", onnx.name, f"fp16={fp16:d}"]
    subprocess.run(command, cwd=onnx.parent, check=True, capture_output=True)
    return onnx.with_suffix(".ncnn.param")


def tool(folder):
    package_folder("ncnn")
    return {"tool": python_tool(Path(__file__).with_name("runner_on_wheel.py"), folder)}


SUBJECT = Subject("ncnn/layers", convert, tool, absent_backend="vulkan")
