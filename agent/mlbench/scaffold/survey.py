"""Finds the models and the benchmark tools in a repository."""

import os
import platform
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

_MOST_FILES = 200_000
_MOST_MODELS = 10
_NOT_SOURCES = ("mlbench-results", "node_modules", "site-packages", "third_party", "__pycache__")
_ELF_MACHINES = {3: "x86", 40: "armeabi-v7a", 62: "x86_64", 183: "arm64-v8a", 243: "riscv64"}
_HOST_ABIS = {"aarch64": "arm64-v8a", "arm64": "arm64-v8a", "armv7l": "armeabi-v7a"}


@dataclass(frozen=True)
class Tool:
    """A runtime's benchmark program."""

    program: str
    suffix: str
    arguments: str
    """With `MODEL` for the model's file."""
    runtime: str


TOOLS = (
    Tool("benchmark_model", ".tflite", "--graph=MODEL", "litert"),
    Tool("onnxruntime_perf_test", ".onnx", "-I -m times -r 20 MODEL", "onnxruntime"),
    Tool("llama-bench", ".gguf", "-m MODEL -o json", "llama-bench"),
    Tool("executor_runner", ".pte", "--model_path=MODEL", "executorch"),
    Tool("load_and_run", ".mge", "MODEL --iter 10", "megengine"),
    Tool("benchmark", ".ms", "--modelFile=MODEL", "mindspore-lite"),
)
MODEL_SUFFIXES = (*(tool.suffix for tool in TOOLS), ".mnn", ".mindir", ".safetensors")


@dataclass(frozen=True)
class Build:
    tool: Tool
    path: str
    abi: str
    on_host: bool
    on_android: bool


@dataclass(frozen=True)
class Survey:
    models: dict[str, list[str]]
    """By suffix, the smallest few."""
    builds: list[Build]
    has_onnxruntime: bool
    """`python3` on the host can import it."""

    @property
    def without_tool(self) -> dict[str, list[str]]:
        covered = {build.tool.suffix for build in self.builds}
        return {suffix: paths for suffix, paths in self.models.items() if suffix not in covered}

    @property
    def without_runner(self) -> list[str]:
        return [
            path
            for suffix, paths in self.without_tool.items()
            if not (suffix == ".onnx" and self.has_onnxruntime)
            for path in paths
        ]


def survey(root: Path) -> Survey:
    tools = {tool.program: tool for tool in TOOLS}
    models: dict[str, list[Path]] = {}
    builds = []
    for path in islice(_files(root), _MOST_FILES):
        if path.suffix in MODEL_SUFFIXES and path.is_file() and path.stat().st_size:
            models.setdefault(path.suffix, []).append(path)
        elif path.name in tools and path.is_file() and os.access(path, os.X_OK):
            builds.append(_build(tools[path.name], path, root))
    smallest = {
        suffix: sorted(
            str(path.relative_to(root))
            for path in sorted(paths, key=lambda path: path.stat().st_size)[:_MOST_MODELS]
        )
        for suffix, paths in sorted(models.items())
    }
    builds = [build for build in builds if build.tool.suffix in models]
    return Survey(smallest, builds, ".onnx" in models and _imports_onnxruntime())


def _files(root: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(root):
        children[:] = sorted(
            name for name in children if not name.startswith(".") and name not in _NOT_SOURCES
        )
        yield from (Path(folder, name) for name in sorted(names) if name.isprintable())


def _build(tool: Tool, path: Path, root: Path) -> Build:
    with path.open("rb") as file:
        head = file.read(4096)
    host_abi = _HOST_ABIS.get(platform.machine(), platform.machine())
    abi = host_abi
    if head.startswith(b"\x7fELF"):
        abi = _ELF_MACHINES.get(int.from_bytes(head[18:20], "little"), "unknown")
    android = b"/system/bin/linker" in head or b"Android\0" in head
    return Build(tool, str(path.relative_to(root)), abi, abi == host_abi and not android, android)


def _imports_onnxruntime() -> bool:
    try:
        command = ["python3", "-I", "-c", "import onnxruntime"]
        return subprocess.run(command, capture_output=True, timeout=30).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
