"""Finds the models and the benchmark tools in a repository."""

import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mlbench.base.extensions.runtime import all_runtimes, model_suffixes, resolve
from mlbench.manifest.recipe import Step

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


@dataclass(frozen=True)
class Offer:
    """A stage that a runtime proposes for these models."""

    name: str
    stage: Step
    models: list[str]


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
    offers: list[Offer]

    @property
    def without_runner(self) -> list[str]:
        built = {build.tool.suffix for build in self.builds}
        offered = {model for offer in self.offers for model in offer.models}
        unbuilt = (
            path for suffix in self.models if suffix not in built for path in self.models[suffix]
        )
        return [path for path in unbuilt if path not in offered]


def survey(root: Path) -> Survey:
    tools = {tool.program: tool for tool in _tools()}
    suffixes = {*model_suffixes(all_runtimes()), ".safetensors"}
    models: dict[str, list[Path]] = {}
    builds = []
    for path in islice(_files(root), _MOST_FILES):
        if path.suffix in suffixes and path.is_file() and path.stat().st_size:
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
    return Survey(smallest, builds, _offers(root, smallest))


def _tools() -> Iterator[Tool]:
    for name, runtime in all_runtimes().items():
        if runtime.benchmark and runtime.model_suffixes:
            program, _, arguments = runtime.benchmark.partition(" ")
            yield Tool(program, runtime.model_suffixes[0], arguments, name)


def _offers(root: Path, models: dict[str, list[str]]) -> list[Offer]:
    """Models that are offered the same stage share it."""
    offers: list[Offer] = []
    for runtime in all_runtimes().values():
        has_offers = runtime.first_stages and runtime.model_suffixes
        for model in models.get(runtime.model_suffixes[0], []) if has_offers else ():
            for name, stage in resolve(runtime.first_stages)(root / model).items():
                offer = next((one for one in offers if one.stage == stage), None)
                if not offer:
                    taken = any(one.name == name for one in offers)
                    offers.append(
                        offer := Offer(f"{name}-{len(offers) + 1}" if taken else name, stage, [])
                    )
                offer.models.append(model)
    return offers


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
