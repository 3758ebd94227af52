"""The step of `pytorch/reference`: reads the inputs, and hands over to the Python with torch."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from mlbench.base.errors import MlbenchError
from mlbench.base.extensions.extras import MissingExtra
from mlbench.results.check import CheckResult
from mlbench.runtimes.layers import tool
from mlbench.runtimes.layers.inputs import make_inputs
from mlbench.runtimes.pytorch.reference import PyTorchReference
from mlbench.tensors.replay.reference import Input as Form

_PROGRAM = Path(__file__).with_name("dump_layers.py")
_HAS_TORCH = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
_NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


def _python(recipe: PyTorchReference, root: Path) -> str:
    python = recipe.python or (sys.executable if find_spec("torch") else "python3")
    python = str(root / python) if "/" in python else python
    try:
        subprocess.run([python, "-c", _HAS_TORCH, "torch", "numpy"], check=True)
    except (OSError, subprocess.CalledProcessError):
        raise MissingExtra(
            f"{python} is not a Python that has torch and numpy.",
            "Install them, or give the path of such an interpreter as `python`.",
        ) from None
    return python


def _save_inputs(recipe: PyTorchReference, root: Path) -> dict[str, str]:
    files: dict[str, str] = {}
    for key, wish in recipe.inputs.items():
        forms = None if wish.file else {key: Form(np.dtype(np.float32), None)}
        for name, values in make_inputs({key: wish}, forms, root, recipe.seed).items():
            files[name] = os.path.abspath(f"given-{len(files)}.npy")
            np.save(files[name], values if values.dtype.isbuiltin == 1 else values.astype("f4"))
    return files


def launch(recipe: PyTorchReference, root: Path) -> int:
    path, function = recipe.parts
    job = {"path": str(root / path), "function": function, "root": str(root), "seed": recipe.seed}
    text = json.dumps(job | {"inputs": _save_inputs(recipe, root)})
    command = [_python(recipe, root), "-B", str(_PROGRAM), text]
    return subprocess.run(command, env=_NO_TELEMETRY | dict(os.environ), check=False).returncode


def main(job: str, root: str) -> int:
    try:
        return launch(PyTorchReference.model_validate_json(job), Path(root))
    except MlbenchError as error:
        result = CheckResult(
            status="error" if isinstance(error, MissingExtra) else "failed",
            message=error.message.replace(f"{root}/", ""),
            details=[error.remedy] if error.remedy else [],
        )
    Path(tool.VERDICT).write_text(result.model_dump_json(), "utf-8")
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
