"""`executorch/layers`: a .pte program through `executor_runner`."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import model_validator

from mlbench.base.errors import InputError
from mlbench.metrics.fallback import Fallback
from mlbench.runtimes.layers.recipe import LayerRecipe
from mlbench.runtimes.layers.tool import ToolArguments, ToolRun

if TYPE_CHECKING:
    from mlbench.runtimes.executorch.memory import Memory
    from mlbench.runtimes.executorch.program import Program, Value
    from mlbench.tensors.tensor import Array

_ALL_OUTPUTS, _DELEGATION = "layers.pte", "delegation.json"


class ExecuTorchLayers(LayerRecipe):
    """Tests a .pte program layer by layer with ExecuTorch's `executor_runner`, and times it."""

    program = "executor_runner"
    latency_source = {"runtime": "executorch", "figure": "latency_ms"}
    beside_dump = (_DELEGATION,)

    etrecord: str | None = None
    """The export's ETRecord, which ties each layer to its module and line."""

    @model_validator(mode="after")
    def _leaves_the_precision(self) -> "ExecuTorchLayers":
        if self.precision not in ("auto", "fp32"):
            raise ValueError("the export sets the precision. State it as `replay.precision`.")
        return self

    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        from mlbench.runtimes.executorch.memory import Memory
        from mlbench.runtimes.executorch.program import Program

        program = Program(self.model_path)
        files = _write_inputs(program, inputs, folder)
        memory = Memory(program)
        layers = self._layers(program, memory)
        (folder / _ALL_OUTPUTS).write_bytes(memory.with_outputs([value for value, _ in layers]))
        (folder / self.dump).mkdir()
        index = [entry | {"file": f"out-{at}.bin"} for at, (_, entry) in enumerate(layers)]
        (folder / self.dump / "tensor-index.json").write_text(json.dumps(index), "utf-8")
        (folder / _DELEGATION).write_text(json.dumps(self._planned_fallback(program)), "utf-8")
        words = [f"--inputs={','.join(files)}"]
        words += [f"--cpu_threads={self.threads}"] if self.threads else []
        return ToolArguments(
            dump=[f"--model_path={_ALL_OUTPUTS}", *words, f"--output_file={self.dump}/out"],
            time=[f"--model_path={self.model_path}", *words, f"--num_executions={self.runs}"],
        )

    def _layers(self, program: "Program", memory: "Memory") -> list[tuple["Value", dict[str, Any]]]:
        """With their entries in tensor-index.json. They have the names that an ETDump gives."""
        from mlbench.runtimes.executorch.etrecord import read_sources

        record = self.etrecord and self.root / self.etrecord
        if record and not record.is_file():
            raise InputError(f"{self.etrecord}: no such file.", "Check `etrecord`.")
        sources = read_sources(str(record), program.name) if record else {}
        layers = {}
        for call, results in memory.results():
            kind = "delegate_call" if call.is_delegate else call.operator.rpartition("::")[2]
            for at, value in enumerate(results):
                name = f"{call.instruction}:{kind}" + f".{at}" * bool(at)
                layers[value.number] = value, _entry(value, name, sources.get(call.instruction, ""))
        for at, output in enumerate(program.outputs):
            if output and output.number not in layers:
                layers[output.number] = output, _entry(output, "output" + f".{at}" * bool(at), "")
        return list(layers.values())

    def _planned_fallback(self, program: "Program") -> tuple[str, str] | None:
        """The export decides it, and no run says so."""
        delegates = sorted({call.operator for call in program.calls if call.is_delegate})
        others = [name for name in delegates if self.backend.lower() not in name.lower()]
        if others == delegates:
            has = f"is delegated to {' and '.join(delegates)}" if delegates else "has no delegate"
            return "total", f"the program {has}"
        left = Counter([*program.on_the_cpu(), *others])
        listed = ", ".join(f"{count} × {name}" for name, count in left.most_common(5))
        return ("partial", f"the export left {listed} to the CPU") if left else None

    def doubt(self, run: ToolRun) -> str:
        if not run.dumps:
            return ""  # the metric needs the line with the time
        index = json.loads((run.folder / self.dump / "tensor-index.json").read_bytes())
        if not all((run.folder / self.dump / entry["file"]).is_file() for entry in index):
            return "it did not save the layers. It needs a build that has --output_file."
        return ""

    def unlogged_fallback(self, run: ToolRun) -> Fallback | None:
        """The timed run has the same delegates, and starts only if the dump's run passed."""
        planned = json.loads((run.folder / _DELEGATION).read_bytes()) if run.dumps else None
        return Fallback(*planned) if planned else None


def _entry(value: "Value", name: str, source: str) -> dict[str, Any]:
    """The tool writes memory as it lies, and pairing by value finds the layout."""
    shape = [value.shape[axis] for axis in value.dim_order]
    return {"name": name, "dtype": value.dtype, "shape": shape, "source": source}


def _write_inputs(program: "Program", inputs: Mapping[str, "Array"], folder: Path) -> list[str]:
    from mlbench.tensors.dtypes import DTYPES
    from mlbench.tensors.tensor import shape_text

    if None in program.inputs or len(program.inputs) != len(inputs):
        tensors = len(list(filter(None, program.inputs)))
        raise InputError(
            f"the program has {len(program.inputs)} inputs, of which {tensors} are tensors, "
            f"and the reference has {len(inputs)}.",
            "Export it with the reference's inputs, in their order, and with no others.",
        )
    files: list[str] = []
    for value, (name, values) in zip(filter(None, program.inputs), inputs.items(), strict=True):
        if values.shape != value.shape:
            raise InputError(
                f'the input "{name}" has the shape {shape_text(values.shape)}, '
                f"and executor_runner feeds the program {shape_text(value.shape)}.",
                "Give that shape in `inputs`. Where a size is dynamic, it is the upper bound.",
            )
        files.append(f"input_{len(files)}.bin")
        stored = values.astype(DTYPES[value.dtype].numpy).transpose(value.dim_order)
        (folder / files[-1]).write_bytes(stored.tobytes())
    return files
