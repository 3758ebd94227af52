"""The base of the recipes whose tool is one of the runners that mlbench ships as source."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mlbench.metrics.fallback import FallbackSign
from mlbench.runtimes.layers.recipe import LayerRecipe
from mlbench.runtimes.layers.tool import OUTPUTS, ToolArguments, ToolRun

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array

_DONE = "mlbench: done"


class RunnerRecipe(LayerRecipe):
    latency_source = {"pattern": r"mlbench: median (\S+) ms"}
    more_signs = (
        FallbackSign("mlbench: all on the CPU: ", "total", "the model ran on the CPU"),
        FallbackSign("mlbench: partly on the CPU: ", "partial", "a part ran on the CPU"),
    )

    def arguments(
        self, inputs: Mapping[str, "Array"], folder: Path, dumped_model: str = ""
    ) -> ToolArguments:
        """Writes the inputs, which go by the names that the runtime has for them."""
        words = ["--backend", self.backend, "--precision", self.precision]
        words += ["--threads", str(self.threads or 0)]
        for number, (name, values) in enumerate(inputs.items()):
            file = f"input_{number}.bin"
            values.tofile(folder / file)
            words += ["--input", name, values.dtype.name, "x".join(map(str, values.shape)), file]
        return ToolArguments(
            dump=[dumped_model or self.model_path, *words, "--dump", self.dump],
            time=[self.model_path, *words, "--runs", str(self.runs)],
            outputs=[self.model_path, *words, "--dump-outputs", OUTPUTS] * self.dump_undoes_fusions,
        )

    def doubt(self, run: ToolRun) -> str:
        if _DONE in run.log.lines():
            return ""
        return "it did not say that it ran the model. Build it from `mlbench runner-source`."
