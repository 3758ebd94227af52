"""The host's step of a layer recipe: `python -m … JOB ROOT`, in a folder that has the model."""

import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mlbench.base import shell
from mlbench.base.errors import MlbenchError
from mlbench.base.extensions.extras import MissingExtra
from mlbench.base.text import plural
from mlbench.results.check import CheckResult
from mlbench.runtimes.layers import tool
from mlbench.runtimes.layers.inputs import make_inputs
from mlbench.runtimes.layers.recipe import LayerRecipe, recipe_of
from mlbench.tensors.replay.api import open_reference
from mlbench.tensors.tensor import Array, shape_text


def prepare(recipe: LayerRecipe) -> CheckResult:
    root = recipe.root
    forms = open_reference(str(root / recipe.reference_path)).inputs if recipe.replays else None
    inputs = make_inputs(recipe.inputs, forms, root, recipe.seed)
    _save(inputs)
    folder = Path(tool.MADE)
    folder.mkdir()
    for run, words in recipe.prepare(inputs, folder)._asdict().items():
        if words:
            line = f"set -- {shell.join([*words, *recipe.args])}\n"
            (folder / f"{run}.sh").write_text(line, "utf-8")
    details = [f"{name}: {one.dtype} {shape_text(one.shape)}" for name, one in inputs.items()]
    return CheckResult(
        status="passed", message=f"prepared {plural(len(inputs), 'input')}", details=details
    )


def _save(inputs: Mapping[str, Array]) -> None:
    """numpy.savez would take an input named `file` for its own argument."""
    with zipfile.ZipFile(tool.INPUTS, "w") as archive:
        for name, values in inputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values if values.dtype.isbuiltin == 1 else values.astype("f4"))


def main(job: str, root: str) -> int:
    try:
        result = prepare(recipe_of(job, Path(root)))
    except MlbenchError as error:
        message, remedy = (text.replace(f"{root}/", "") for text in (error.message, error.remedy))
        result = CheckResult(
            status="error" if isinstance(error, MissingExtra) else "failed",
            message=message,
            details=[remedy] if remedy else [],
        )
    Path(tool.VERDICT).write_text(result.model_dump_json(), "utf-8")
    return int(result.status != "passed")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
