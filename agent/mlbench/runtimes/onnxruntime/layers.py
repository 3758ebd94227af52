"""`onnxruntime/layers`: an ONNX model on a device that has no Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import model_validator

from mlbench.base.errors import InputError
from mlbench.runtimes.layers.runner import RunnerRecipe
from mlbench.runtimes.layers.tool import ToolArguments
from mlbench.runtimes.onnxruntime.dump_layers import fusion
from mlbench.runtimes.onnxruntime.dump_layers.model_file import (
    Graph,
    read_graph,
    write_with_outputs,
)
from mlbench.runtimes.onnxruntime.dump_layers.refusal import Refusal
from mlbench.runtimes.onnxruntime.external_data import weight_files

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array


class OnnxRuntimeLayers(RunnerRecipe):
    """Runs an ONNX model through mlbench's runner, judges each layer, and times the model."""

    runtime = "onnxruntime"
    program = "onnxruntime_runner"
    keeps_names = True
    dump_undoes_fusions = True

    @model_validator(mode="after")
    def _precision_has_an_effect(self) -> "OnnxRuntimeLayers":
        if self.precision not in ("auto", "fp32", self.backend == "nnapi" and "fp16"):
            raise ValueError(
                f"{self.backend} cannot be told to use {self.precision}. Convert the model, or "
                "give the provider's own option as `args: [--set, KEY=VALUE]`."
            )
        return self

    def companions(self, model: str, root: Path) -> dict[str, str]:
        return weight_files(model, root)

    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        try:
            graph = read_graph(self.model_path)
        except Refusal as refusal:
            raise InputError(f"{self.model.name}: {refusal.args[0]}", refusal.args[1]) from None
        opened = f"{self.model_path}.layers.onnx"  # beside the files that hold its weights
        (folder / opened).parent.mkdir()
        layers = _layers(graph, floats_only=self._has_float_reference(graph))
        write_with_outputs(self.model_path, str(folder / opened), layers, {}, {})
        arguments = self.arguments(inputs, folder, opened)
        return arguments._replace(dump=[*arguments.dump, "--own-outputs", str(len(graph.outputs))])

    def _has_float_reference(self, graph: Graph) -> bool:
        """Of a quantized model, whose integers then have no partner."""
        if not fusion.is_quantized(graph) or not self.reference_path.lower().endswith(".onnx"):
            return False
        return not fusion.is_quantized(read_graph(str(self.root / self.reference_path)))


def _layers(graph: Graph, *, floats_only: bool) -> list[str]:
    """An output inside an integer kernel would make ONNX Runtime run floats in its place."""
    left_out = {*graph.outputs, *graph.constants()}
    if fusion.is_quantized(graph):
        left_out |= fusion.inside_kernels(graph)
    if floats_only:
        left_out.update(
            node.inputs[0] for node in graph.nodes if node.operator == "DequantizeLinear"
        )
    return [name for name in graph.computed() if name not in left_out]
