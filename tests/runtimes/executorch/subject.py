"""A native program, on the libraries in the executorch wheel."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.runtimes.layers.subjects import Subject
from tests.runtimes.pytorch.environment import run_with_torch
from tests.support import require

HERE = Path(__file__).parent
LIBRARIES = ("", "_kernels_optimized", "_backend_xnnpack", "_threadpool")


def convert(onnx):
    run_with_torch(HERE / "export.py", "onnx", onnx)
    return onnx.with_suffix(".pte")


@cache
def package():
    return Path(run_with_torch("-c", "import executorch; print(*executorch.__path__)").strip())


def tool(folder):
    require(shutil.which("c++"), "a C++ compiler")
    include, program = package() / "include", folder / "executor_runner"
    libraries = [package() / f"lib/libexecutorch{part}.so" for part in LIBRARIES]
    headers = [
        "-isystem",
        include,
        "-isystem",
        include / "executorch/runtime/core/portable_type/c10",
    ]
    compiler = ["c++", "-std=c++17", "-DC10_USING_CUSTOM_GENERATED_MACROS", *headers]
    source = HERE / "executor_runner_on_wheel.cpp"
    subprocess.run([*compiler, source, "-Wl,--no-as-needed", *libraries, "-o", program], check=True)
    return {"tool": program, "libraries": libraries}


SUBJECT = Subject(
    "executorch/layers",
    convert,
    tool,
    absent_backend="vulkan",
    native=True,
    marks=[pytest.mark.heavy, pytest.mark.timeout(3000)],
)
