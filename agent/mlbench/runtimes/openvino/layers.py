"""`openvino/layers`. Its runner makes the layers outputs, so the host needs no OpenVINO."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mlbench.runtimes.layers.runner import RunnerRecipe
from mlbench.runtimes.layers.tool import ToolArguments
from mlbench.runtimes.onnxruntime.external_data import weight_files

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array


class OpenVinoLayers(RunnerRecipe):
    """Runs a model on OpenVINO through mlbench's runner, judges each layer, and times the model."""

    runtime = "openvino"
    program = "openvino_runner"
    keeps_names = True
    dump_undoes_fusions = True

    def companions(self, model: str, root: Path) -> dict[str, str]:
        stem, suffix = os.path.splitext(model)
        if suffix.lower() == ".onnx":
            return weight_files(model, root)
        return {f"{stem}.bin": f"{os.path.basename(stem)}.bin"}

    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        return self.arguments(inputs, folder)
