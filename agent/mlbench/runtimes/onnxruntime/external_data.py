"""The files in which an ONNX model keeps its weights."""

import glob
import os
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.runtimes.onnxruntime.dump_layers.model_file import read_graph
from mlbench.runtimes.onnxruntime.dump_layers.refusal import Refusal


def weight_files(model: str, root: Path) -> dict[str, str]:
    """By host path, the path from the model's folder; that is empty for a glob."""
    try:
        named = read_graph(str(root / model)).external_files
    except (OSError, Refusal):
        named = []  # an earlier stage makes it, or the run will say what is wrong with it
    for file in named:
        if os.path.isabs(file) or file.startswith("../"):
            raise InputError(
                f'{model} keeps weights in "{file}", outside its folder, which ONNX forbids.',
                "Save the model again, with its data beside it.",
            )
    folder = os.path.dirname(model)
    found = {os.path.join(folder, file): file for file in named}
    # The usual names also serve a model that does not exist yet: model.onnx.data, model.onnx_data.
    return found or {f"{glob.escape(model)}[._]data*": ""}
