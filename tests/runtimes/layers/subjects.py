"""A runtime joins the common suite with each `SUBJECT…` in tests/runtimes/NAME/subject.py."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import mlbench
from mlbench.runtimes.layers.cli import runner_source

from tests.runtimes.layers.network import ALTERED, save_network
from tests.support import PROJECT, require, write

TOOLS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "mlbench-runtime-tools"


@dataclass(frozen=True)
class Subject:
    recipe: str
    convert: Callable[[Path], Path]
    """From the path of healthy.onnx or altered.onnx to the runtime's model, beside it."""
    tool: Callable[[Path], dict]
    """Is given a folder, and returns `tool` and perhaps `libraries`."""
    absent_backend: str
    """One that no test machine has."""
    native: bool = False
    """The tool needs no Python."""
    reference: Callable[[Path], Path] = Path
    """From healthy.onnx to what the runtime is judged against."""
    culprit: str = ALTERED
    """Part of the reference's name for the altered layer's tensor."""
    marks: list = field(default_factory=list)


def all_subjects():
    folders = sorted(path.parent.name for path in PROJECT.glob("tests/runtimes/*/subject.py"))
    return {
        name + key.removeprefix("SUBJECT").lower(): subject
        for name in folders
        for key, subject in vars(import_module(f"tests.runtimes.{name}.subject")).items()
        if key.startswith("SUBJECT")
    }


def package_folder(name):
    """Without importing it."""
    found = find_spec(name)
    require(found, f"the package {name}")
    return Path(found.origin).parent


def built_runner(runtime, *flags):
    """From what `mlbench runner-source` prints. It is kept between runs, since C++ is slow."""
    require(shutil.which("c++"), "a C++ compiler")
    source, flags = runner_source(runtime), list(map(str, flags))
    program = TOOLS / f"{runtime}-{hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]}"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with (TOOLS / f"{runtime}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            compiler = ["c++", "-std=c++17", "-Wall", "-Werror", "-x", "c++", "-", "-x", "none"]
            command = [*compiler, *flags, "-o", f"{program}.part"]
            subprocess.run(command, input=source, text=True, check=True)
            os.rename(f"{program}.part", program)
    return program


def python_tool(source, folder):
    """A program that drives the runtime's Python package, behind the native tool's command line."""
    program = write(folder / source.stem, f"#!{sys.executable}\n{source.read_text('utf-8')}")
    program.chmod(0o755)
    return program


def parameters(subject, folder):
    """The keys of `with` for the healthy network, and the path of the altered one."""
    healthy = save_network(folder / "healthy.onnx")
    altered = save_network(folder / "altered.onnx", altered=True)
    given = {"model": subject.convert(healthy), "reference": subject.reference(healthy)}
    return given | subject.tool(folder), subject.convert(altered)


def run_stages(folder, stages, **options):
    text = json.dumps({"version": 1, "stages": stages}, indent=1, default=str)
    result = mlbench.run(write(folder / "mlbench.yml", text), out=folder / "out", **options)
    return {case.id: case for case in result.cases}
