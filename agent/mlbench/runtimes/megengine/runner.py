"""The step that both recipes build on: `load_and_run` and one model, on one device."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlbench.base import globs
from mlbench.base.errors import InputError
from mlbench.manifest.recipe import Step
from mlbench.runtimes.script import script


def load_and_run_step(
    root: Path,
    models: Sequence[str],
    program: str,
    *,
    args: Sequence[str],
    libraries: Sequence[str],
    before: str,
) -> Step:
    """One case for each model. `before` is a line of script."""
    found = _find(root, models)
    lone = len(models) == 1 and [model["path"] for model in found] == list(models)
    holder = "vars.model" if lone else "matrix.model"
    arguments = f"${{{{ {holder}.file }}}} ${{{{ vars.args }}}}"
    run = script("megengine/load_and_run.sh", arguments, libraries="yes" if libraries else "")
    values = {"program": program, "args": list(args), "libraries": list(libraries)}
    step: Step = {
        "vars": values | ({"model": found[0]} if lone else {}),
        "push": [
            {"from": "${{ vars.program }}", "to": "load_and_run"},
            {"from": f"${{{{ {holder}.path }}}}", "to": f"${{{{ {holder}.file }}}}"},
            "${{ vars.libraries }}",
        ],
        "run": f"{before}\n{run}",
    }
    return step if lone else step | {"matrix": {"model": found}}


def _find(root: Path, patterns: Sequence[str]) -> list[dict[str, Any]]:
    paths: list[str] = []
    for pattern in patterns:
        # A plain path need not exist yet: an earlier stage may make it.
        if not glob.has_magic(pattern) or (root / pattern).exists():
            paths.append(pattern)
            continue
        if not (files := [path for path in globs.on_host(root / pattern) if path.is_file()]):
            raise InputError(
                f'no model matches "{pattern}".', "Paths start at the manifest's folder."
            )
        paths += [os.path.relpath(path, root) for path in files]
    paths = list(dict.fromkeys(paths))
    names = [os.path.basename(path) for path in paths]
    labels = names if len(set(names)) == len(names) else paths
    return [
        {"name": label, "path": path, "file": f"./{name}" if name.startswith("-") else name}
        for label, path, name in zip(labels, paths, names, strict=True)
    ]
