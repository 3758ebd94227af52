"""The base of the recipes that test a model through its runtime's native tool."""

import json
import os
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, PrivateAttr, model_validator

from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.extensions.registry import Registry
from mlbench.base.extensions.runtime import resolve
from mlbench.base.spec import OneOrMore
from mlbench.lab.selector import HOST
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.metrics.fallback import AllowedFallback, Fallback, FallbackSign
from mlbench.runtimes.layers import tool
from mlbench.runtimes.layers.parameters import ALL, Inputs, PathOrUrl
from mlbench.runtimes.layers.tool import ToolArguments, ToolRun
from mlbench.runtimes.script import script
from mlbench.tensors.options import CompareOptions

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array

_MODEL_FOLDER = "model"
_REFERENCE = "${{ vars.reference }}"
_PREPARED = "${{ needs.prepare.dir }}/"


class LayerRecipe(Recipe):
    """Prepares inputs on the host, dumps the layers on the device, judges them, and times."""

    program: ClassVar[str]
    """The tool's name on the device."""
    latency_source: ClassVar[Mapping[str, str]]
    """The keys of a metric that reads the timed run's milliseconds, such as its `pattern`."""
    runtime: ClassVar[str] = ""
    """Its row, whose `fallback_signs` are looked for unless `backend` is `cpu`."""
    more_signs: ClassVar[tuple[FallbackSign, ...]] = ()
    """Those that only this tool prints."""
    dump: ClassVar[str] = "layers"
    """The folder that the tool fills, in a form that `compare` reads. It exists beforehand."""
    beside_dump: ClassVar[tuple[str, ...]] = ()
    """Other files that reading it takes. The tool's output is kept as `tool.log`."""
    keeps_names: ClassVar[bool] = False
    """A dumped tensor holds the values of the reference's tensor of the same name."""
    dump_undoes_fusions: ClassVar[bool] = False
    """The tool's arguments then include `outputs`, and those are judged too."""
    default_precision: ClassVar[str] = "auto"
    """What replay holds it to when it is told none, if it then mixes precisions."""
    backends: ClassVar[tuple[str, ...]] = ()
    """The values of `backend`. Empty admits any."""

    model: PathOrUrl
    """The model, in the runtime's format."""
    tool: PathOrUrl
    """The tool, built for the device."""
    reference: str | None = None
    """What is right: an .onnx or .tflite model, or saved tensors. The default is `model`."""
    model_files: OneOrMore[PathOrUrl] = []
    """Files that must lie beside the model, such as its weights, unless they do on the host."""
    libraries: OneOrMore[PathOrUrl] = []
    """Shared libraries that the tool needs. A path may be a glob."""
    inputs: Inputs = {}
    """An .npz of inputs, or a file or a range for each by name. The others are random."""
    seed: int = Field(default=0, ge=0)
    """The seed of the random inputs."""
    backend: str = Field(default="cpu", min_length=1)
    """What runs the model, in the runtime's words."""
    allow_fallback: AllowedFallback = "none"
    """How much may run on the CPU in place of `backend`: `none`, `partial` or `all`."""
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    """What the runtime is told to compute in. `auto` leaves that to it."""
    threads: Annotated[int, Field(ge=1)] | None = None
    """CPU threads. The default is the tool's."""
    args: OneOrMore[str] = []
    """More arguments for the tool."""
    runs: int = Field(default=20, ge=0)
    """The inferences that are timed. With 0 there is no `time` step."""
    latency: dict[str, Any] = {}
    """Gates on the metric `latency_ms`, such as `{max: 20}` or `{max_regression: 5%}`."""
    replay: dict[str, Any] = {}
    """Options of the `replay` check, which judges against a reference model."""
    compare: CompareOptions = Field(default_factory=CompareOptions)
    """Options of the `tensors` check, which judges against saved tensors."""

    _root: Path = PrivateAttr(default_factory=Path)

    @abstractmethod
    def prepare(self, inputs: Mapping[str, "Array"], folder: Path) -> ToolArguments:
        """Runs on the host, where the model lies at `model_path` as it will on the device.

        What it writes in `folder` starts the device's work folder. It may raise `InputError`.
        """

    def doubt(self, run: ToolRun) -> str:
        """Why the run does not prove that the model ran on its inputs; empty if it does."""
        return ""

    def unlogged_fallback(self, run: ToolRun) -> Fallback | None:
        """Is asked unless `backend` is `cpu`, when no sign is in the log."""
        return None

    def companions(self, model: str, root: Path) -> dict[str, str]:
        """By host path, the names of the files that go with the model where they exist."""
        return {}

    @property
    def model_path(self) -> str:
        return f"{_MODEL_FOLDER}/{self.model.name}"

    @property
    def reference_path(self) -> str:
        return self.reference or self.model.path or ""

    @property
    def pairs_by_name(self) -> bool:
        """For a runtime where `keeps_names` depends on the parameters."""
        return self.keeps_names

    @property
    def root(self) -> Path:
        """The manifest's folder, while `prepare` runs."""
        return self._root

    @property
    def replays(self) -> bool:
        return os.path.splitext(self.reference_path)[1].lower() in Registry[Any](field="references")

    @model_validator(mode="after")
    def _fits_together(self) -> "LayerRecipe":
        if self.backends and self.backend not in self.backends:
            hint = did_you_mean(self.backend, self.backends)
            raise ValueError(f'unknown backend "{self.backend}". {hint}')
        if ALL in self.inputs and not self.inputs[ALL].file:
            raise ValueError('"*" in `inputs` stands for an .npz of inputs. Give its file.')
        if self.latency and not self.runs:
            raise ValueError("`latency` gates the timed runs, and `runs` is 0. Remove either.")
        if keys := sorted({"model", "inputs", "actual"}.intersection(self.replay)):
            raise ValueError(f"the recipe sets `{keys[0]}` of the `replay` check. Remove it.")
        return self

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        self._check_reference()
        job = self._job()
        model = self._model_pushes(context.root)
        steps = {"prepare": self._prepare_step(job, model)}
        steps["layers"] = layers = self._device_step(job, model, "dump")
        layers["vars"] |= {"reference": self.reference_path}
        layers["checks"] += self._judges()
        if self.runs:
            of_runtime = "runtime" in self.latency_source
            allowed = {"allow_fallback": self.allow_fallback} if of_runtime else {}
            steps["time"] = self._device_step(job, model, "time") | {
                "needs": ["prepare", "layers"],
                "metrics": {"latency_ms": {**self.latency_source, **allowed, **self.latency}},
            }
        return steps

    def _job(self) -> str:
        """It shows in logs, so it holds no URL and no header, which may carry a secret."""
        pushed = {"model", "tool", "model_files", "libraries"}
        given = self.model_dump(mode="json", exclude_unset=True, exclude=pushed)
        given |= {"model": self.model.name, "tool": self.program, "reference": self.reference_path}
        return json.dumps([f"{type(self).__module__}:{type(self).__qualname__}", given])

    def _check_reference(self) -> None:
        if self.replays and self.compare.model_fields_set:
            raise InputError(
                f"{self.reference_path} is replayed, which takes no `compare`.",
                "Move its criteria to `replay.end_to_end`.",
            )
        if self.replays:
            return
        if not self.reference:
            raise InputError(
                f"there is nothing to judge {self.model.name} against.",
                "Give `reference`: the path of the .onnx or .tflite model, or of saved tensors.",
            )
        if self.replay:
            raise InputError(f"{self.reference} is no model to replay.", "Use `compare` instead.")
        if not self.inputs or not all(given.file for given in self.inputs.values()):
            raise InputError(
                f"{self.reference} is no .onnx or .tflite model, so it is read as saved tensors.",
                "Give the files of the inputs that they were computed from, as `inputs`.",
            )

    def _model_pushes(self, root: Path) -> list[dict[str, Any]]:
        pushes = [self.model.push(self.model_path)]
        pushes += [file.push_into(_MODEL_FOLDER) for file in self.model_files]
        if self.model.path and not self.model_files:
            pushes += [
                {"from": path, "to": f"{_MODEL_FOLDER}/{name}", "optional": True}
                for path, name in self.companions(self.model.path, root).items()
            ]
        return pushes

    def _prepare_step(self, job: str, model: list[dict[str, Any]]) -> Step:
        files = [given.file for given in self.inputs.values() if given.file]
        program = ["${{ python }}", "-m", "mlbench.runtimes.layers.prepare"]
        return {
            "device": HOST,
            "vars": {"job": job, "files": model, "reads": [self.reference_path, *files]},
            "push": ["${{ vars.files }}"],
            "run": [*program, "${{ vars.job }}", "${{ root }}"],
            "checks": [{"layer-inputs": {"files": "${{ vars.reads }}"}}],
            "pull": [tool.MADE, tool.INPUTS],
        }

    def _device_step(self, job: str, model: list[dict[str, Any]], run: str) -> Step:
        files = [self.tool.push(self.program), *model]
        files += [library.push_into("lib") for library in self.libraries]
        proof = {"job": "${{ vars.job }}", "inputs": _PREPARED + tool.INPUTS}
        return {
            "needs": "prepare",
            "vars": {"job": job, "files": files, "program": self.program, "dump": self.dump},
            "push": ["${{ vars.files }}", {"from": _PREPARED + tool.MADE, "to": "."}],
            "run": script(
                "layers/run_tool.sh",
                program="${{ vars.program }}",
                dump="${{ vars.dump }}",
                runs="'dump outputs'" if run == "dump" else run,
                log=tool.LOG,
            ),
            "checks": [{"layer-tool": proof | {"dumps": run == "dump"}}],
        }

    def _judges(self) -> list[dict[str, Any]]:
        options: dict[str, Any] = {} if self.pairs_by_name else {"pair_by": "value"}
        if not self.replays:
            options |= self.compare.model_dump(exclude_unset=True)
            return [{"tensors": options | {"expected": _REFERENCE, "actual": self.dump}}]
        precision = self.default_precision if self.precision == "auto" else self.precision
        options |= {"precision": precision, "require_outputs": True} | self.replay
        options |= {"model": _REFERENCE, "inputs": _PREPARED + tool.INPUTS, "actual": self.dump}
        return [{"replay": options}] + [{"layer-outputs": options}] * self.dump_undoes_fusions


def recipe_of(job: str, root: Path = Path()) -> LayerRecipe:
    """The recipe that wrote this text into its steps."""
    path, parameters = json.loads(job)
    kind: type[LayerRecipe] = resolve(path)
    recipe = kind.model_validate(parameters)
    recipe._root = root
    return recipe
