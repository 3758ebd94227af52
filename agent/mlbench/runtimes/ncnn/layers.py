"""`ncnn/layers`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.text import plural, read_text
from mlbench.runtimes.layers.runner import RunnerRecipe
from mlbench.runtimes.layers.tool import ToolArguments

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array

_MAGIC = "7767517"
_MOST_AXES = 4


class NcnnLayers(RunnerRecipe):
    """Runs an ncnn model through mlbench's runner, judges each layer, and times the model."""

    runtime = "ncnn"
    program = "ncnn_runner"
    backends = ("cpu", "vulkan")
    default_precision = "fp16"  # even on x86, where only some kernels keep their weights in it

    drop_batch: bool = True
    """Leave out the first axis of each input that has several, as ncnn's converters do."""

    def companions(self, model: str, root: Path) -> dict[str, str]:
        weights = _weights_of(model)
        return {weights: os.path.basename(weights)}

    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        names = self._input_blobs()
        if len(names) != len(inputs):
            raise InputError(
                f"{self.model.name} has {plural(len(names), 'input')}, "
                f"and the reference has {len(inputs)}.",
                "Give `reference` the model that it was converted from.",
            )
        # pnnx numbers the inputs in their order, and onnx2ncnn keeps their names.
        blobs = list(inputs) if set(names) == set(inputs) else names
        mats = {blob: self._as_mat(*one) for blob, one in zip(blobs, inputs.items(), strict=True)}
        weights = ["--set", f"weights={self._weights()}"]
        dump, time, _ = self.arguments(mats, folder)
        return ToolArguments([*dump, *weights], [*time, *weights])

    def _input_blobs(self) -> list[str]:
        with open(self.model_path, "rb") as file:
            is_text = _MAGIC.encode() in file.read(16).replace(b"\0", b"")
        if not is_text:
            raise InputError(
                f"{self.model.name} is not an ncnn .param file in text form.",
                "Give the .param file as `model`, with its .bin beside it.",
            )
        layers = map(str.split, read_text(Path(self.model_path), limits.JSON_BYTES).splitlines())
        names = [words[4] for words in layers if words[:1] == ["Input"] and len(words) > 4]
        numbered = [f"in{number}" for number in range(len(names))]
        return numbered if set(names) == set(numbered) else names

    def _weights(self) -> str:
        model = Path(self.model_path)
        others = [str(path) for path in model.parent.iterdir() if path != model]
        weights = others[0] if len(others) == 1 else _weights_of(self.model_path)
        if weights not in others:
            raise InputError(
                f"{self.model.name} has no {os.path.basename(weights)} beside it.",
                "Put the weights there, or give their file as `model_files`.",
            )
        return weights

    def _as_mat(self, name: str, values: "Array") -> "Array":
        if self.drop_batch and values.ndim > 1:
            if len(values) != 1:
                raise InputError(
                    f'the input "{name}" is a batch of {len(values)}, and the runner takes one.',
                    "Give one sample, or set `drop_batch: false` if the first axis is no batch.",
                )
            values = values[0]
        if values.ndim > _MOST_AXES:
            raise InputError(f'the input "{name}" has more axes than the {_MOST_AXES} of ncnn.')
        # Its layers take indices as int32, and all else as float32.
        return values.astype("i4" if values.dtype.kind == "i" and values.itemsize > 1 else "f4")


def _weights_of(model: str) -> str:
    return f"{os.path.splitext(model)[0]}.bin"
