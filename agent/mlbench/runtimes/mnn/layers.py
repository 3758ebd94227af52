"""`mnn/layers`, through MNN's own `MNNV2Basic.out`, which exits with 0 whatever happens."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import model_validator

from mlbench.base.errors import InputError
from mlbench.metrics.fallback import FallbackSign
from mlbench.runtimes.layers.recipe import LayerRecipe
from mlbench.runtimes.layers.tool import ToolArguments, ToolRun

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array

# MNNForwardType, and BackendConfig::PrecisionMode.
_BACKENDS = {"cpu": 0, "metal": 1, "cuda": 2, "opencl": 3, "nn": 5, "opengl": 6, "vulkan": 7}
_PRECISIONS = {"auto": 0, "fp32": 1, "fp16": 2, "bf16": 3}
_DEFAULT_MODE = 4  # threads on the CPU, and a wide search for kernels on a GPU
_INPUT = "input_0.txt"


class MnnLayers(LayerRecipe):
    """Runs an MNN model through MNNV2Basic.out, judges each layer, and times the model."""

    runtime = "mnn"
    more_signs = (
        FallbackSign("backendType is ", "total", "the model ran on the CPU", r"is (?:0|13)\b"),
    )
    program = "MNNV2Basic.out"
    latency_source = {"pattern": r"Avg= (\S+) ms, OpSum"}
    dump = "output"
    beside_dump = (".order",)
    backends = tuple(_BACKENDS)

    @model_validator(mode="after")
    def _threads_are_the_cpus(self) -> "MnnLayers":
        if self.threads and self.backend != "cpu":
            raise ValueError(f"MNN has no `threads` on {self.backend}. Remove it.")
        return self

    def companions(self, model: str, root: Path) -> dict[str, str]:
        return {f"{model}.weight": f"{self.model.name}.weight"}

    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        import numpy as np

        if len(inputs) != 1:
            raise InputError(
                f"the model has {len(inputs)} inputs, and {self.program} feeds only one.",
                "Make the others constants in both models.",
            )
        ((name, values),) = inputs.items()
        numbers = values.astype(np.float32 if values.dtype.kind == "f" else np.int64).ravel()
        if not np.isfinite(numbers).all():
            raise InputError(
                f'the input "{name}" holds NaN or infinity, at which {self.program} stops reading.',
                "Give finite values.",
            )
        numbers.tofile(folder / _INPUT, "\n", "%.9g" if values.dtype.kind == "f" else "%d")
        mode = [_BACKENDS[self.backend], self.threads or _DEFAULT_MODE, _PRECISIONS[self.precision]]
        rest = [*map(str, mode), "x".join(map(str, values.shape)) or "1"]
        return ToolArguments(
            dump=[self.model_path, "0", "1", *rest],
            time=[self.model_path, str(self.runs), "0", *rest],
        )

    def doubt(self, run: ToolRun) -> str:
        (values,) = run.inputs.values()
        proofs = {
            "Session Info: ": "it could not load the model, or start its backend.",
            f"Input size:{values.size}\n": f"its input does not have {values.size:,} values.",
            f" ./{_INPUT} ": f"it did not read ./{_INPUT}, and so ran on zeros.",
            "\noutput: ": "it did not reach the model's outputs.",
        }
        for line in run.log.lines():
            proofs = {text: doubt for text, doubt in proofs.items() if text not in f"\n{line}\n"}
        return next(iter(proofs.values()), "")
