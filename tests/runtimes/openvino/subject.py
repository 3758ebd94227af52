"""mlbench's runner, on the headers and libraries in the openvino wheel."""

import subprocess
import sys

from tests.runtimes.layers.subjects import Subject, built_runner, package_folder

CONVERT = """
import sys
sys.modules["openvino_telemetry"] = None  # so that it is never imported, even if it is installed
import openvino
openvino.save_model(openvino.Core().read_model(sys.argv[1]), sys.argv[2], compress_to_fp16=False)
"""
LIBRARIES = (
    "libopenvino.so*",
    "*_ir_frontend.so*",
    "*_cpu_plugin.so",
    "*_auto_plugin.so",
    "libtbb*",
    "libhwloc*",
)


def convert(onnx):
    package_folder("openvino")
    subprocess.run([sys.executable, "-c", CONVERT, onnx, onnx.with_suffix(".xml")], check=True)
    return onnx.with_suffix(".xml")


def tool(folder):
    package = package_folder("openvino")
    (library,) = package.glob("libs/libopenvino.so.*")
    runner = built_runner("openvino", "-isystem", package / "include", library)
    return {"tool": runner, "libraries": [package / "libs" / name for name in LIBRARIES]}


SUBJECT = Subject("openvino/layers", convert, tool, absent_backend="npu", native=True)
