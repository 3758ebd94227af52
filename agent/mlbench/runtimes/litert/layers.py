"""`litert/layers`: a .tflite model through `benchmark_model`."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import model_validator

from mlbench.metrics.fallback import Fallback
from mlbench.runtimes.layers.recipe import LayerRecipe
from mlbench.runtimes.layers.tool import OUTPUTS, ToolArguments, ToolRun
from mlbench.runtimes.litert.tool_flags import input_flags

if TYPE_CHECKING:
    from mlbench.runtimes.litert.model import Model, ModelTensor
    from mlbench.tensors.tensor import Array

_VALUES, _ALL_OUTPUTS = "values.bin", "layers.tflite"
_ONCE = ("--warmup_runs=0", "--warmup_min_secs=0", "--num_runs=1", "--min_secs=0")
"""A model with a state gives other values from its second inference on."""
_PRECISION_FLAGS = {
    ("gpu", "fp32"): "--gpu_precision_loss_allowed=false",
    ("gpu", "fp16"): "--gpu_precision_loss_allowed=true",
    ("nnapi", "fp16"): "--nnapi_allow_fp16=true",
    ("xnnpack", "fp16"): "--xnnpack_force_fp16=true",
}
_APPLIED = re.compile(r"Explicitly applied (\w+) delegate")


class LiteRtLayers(LayerRecipe):
    """Tests a .tflite model layer by layer with LiteRT's `benchmark_model`, and times it."""

    program = "benchmark_model"
    runtime = "litert"
    latency_source = {"runtime": "litert", "figure": "latency_ms"}
    backends = ("cpu", "xnnpack", "gpu", "nnapi", "hexagon", "coreml", "external")
    dump_undoes_fusions = True

    @property
    def pairs_by_name(self) -> bool:
        return self.reference_path.lower().endswith(".tflite")

    @model_validator(mode="after")
    def _has_the_precision(self) -> "LiteRtLayers":
        asked = self.backend, self.precision
        if self.precision not in ("auto", "fp32") and asked not in _PRECISION_FLAGS:
            raise ValueError(
                f"benchmark_model cannot ask {self.backend} for {self.precision}. Use `auto`, "
                "and `replay: {precision: …}` if the backend uses it by itself."
            )
        return self

    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        from mlbench.runtimes.litert import all_outputs
        from mlbench.runtimes.litert.feeding import model_inputs
        from mlbench.runtimes.litert.model import Model

        model = Model(self.model_path)
        fed, layers = model_inputs(model, inputs), all_outputs.layers_of(model)
        content = all_outputs.with_outputs(model, layers)
        (folder / _ALL_OUTPUTS).write_bytes(content)
        shapes = dict(zip(layers, all_outputs.shapes_of(model, content, layers, fed), strict=True))
        outputs_too = shapes.keys() >= set(model.outputs)
        integers = self._kept_as_integers()
        for dump, tensors in ((self.dump, layers), (OUTPUTS, model.outputs * outputs_too)):
            index = [
                all_outputs.index_entry(
                    one, shapes[one], _VALUES, as_floats=one.name not in integers
                )
                for one in tensors
            ]
            (folder / dump).mkdir()
            (folder / dump / "tensor-index.json").write_text(json.dumps(index), "utf-8")
        words = [*self._write_inputs(fed, folder), *self._backend_flags()]
        unchanged = [*self._unchanged(model), *words]
        return ToolArguments(
            dump=[f"--graph={_ALL_OUTPUTS}", *words, *_ONCE, _saving(self.dump)],
            time=[*unchanged, f"--num_runs={self.runs}", "--min_secs=0"],
            outputs=[*unchanged, *_ONCE, _saving(OUTPUTS)] * outputs_too,
        )

    def _kept_as_integers(self) -> set[str]:
        """Replay takes the integers of the tensors that the reference quantizes too."""
        from mlbench.runtimes.litert.model import Model

        if not self.pairs_by_name:
            return set()
        reference = Model(str(self.root / self.reference_path))
        return {tensor.name for tensor in reference.tensors if "int" in tensor.dtype}

    def _write_inputs(self, fed: Mapping["ModelTensor", "Array"], folder: Path) -> list[str]:
        files = {}
        for number, (tensor, values) in enumerate(fed.items()):
            (folder / f"input_{number}.bin").write_bytes(values.tobytes())
            files[f"input_{number}.bin"] = tensor.name, values.shape
        return input_flags(files)

    def _unchanged(self, model: "Model") -> list[str]:
        chosen = [f"--signature_to_run_for={model.signature.key}"]
        return [f"--graph={self.model_path}", *chosen * model.signature.is_one_of_several]

    def _backend_flags(self) -> list[str]:
        flags = [] if self.backend in ("cpu", "external") else [f"--use_{self.backend}=true"]
        flags += [f"--num_threads={self.threads}"] if self.threads else []
        return [*flags, *filter(None, [_PRECISION_FLAGS.get((self.backend, self.precision))])]

    def doubt(self, run: ToolRun) -> str:
        if not any("timings in us:" in line for line in run.log.lines()):
            return "it did not report an inference. The recipe needs the interpreter's tool."
        if run.dumps and not (run.folder / self.dump / _VALUES).is_file():
            return "it saved no output. It needs a build that has --output_filepath."
        return ""

    def unlogged_fallback(self, run: ToolRun) -> Fallback | None:
        """A build without the delegate may pass over its flag in silence."""
        applied = (found[1] for found in map(_APPLIED.search, run.log.lines()) if found)
        if any(self.backend in name.lower() for name in applied) or self.doubt(run):
            return None
        return Fallback("total", f"benchmark_model applied no {self.backend} delegate")


def _saving(dump: str) -> str:
    return f"--output_filepath={dump}/{_VALUES}"
