"""`onnxruntime/compare-layers`: two runs of an ONNX model, compared node by node."""

import json
import os
import posixpath
import sys
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from mlbench.base.errors import InputError
from mlbench.base.spec import OneOrMore
from mlbench.lab.selector import HOST, Selector
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.runtimes.layers.parameters import Inputs
from mlbench.runtimes.onnxruntime.dump_layers import files
from mlbench.runtimes.onnxruntime.external_data import weight_files
from mlbench.runtimes.onnxruntime.parameters import Side
from mlbench.runtimes.script import script
from mlbench.runtimes.switch import or_switch
from mlbench.tensors.options import CompareOptions

_PROGRAM = Path(files.__file__).parent
_MODEL_FOLDER = posixpath.dirname(files.MODEL)
_FROM_EXPECTED = "${{ needs.expected.dir }}/"
_SESSION_KEYS = {"providers", "provider_options", "optimization", "threads", "session_config"}
_SCRIPT = script(
    "onnxruntime/dump_layers.sh",
    "${{ vars.pythons }}",
    job="${{ vars.job }}",
    tried="${{ vars.tried }}",
    verdict=files.VERDICT,
)


class CompareLayers(Recipe):
    """Runs an ONNX model twice on the same inputs, and finds the first layer that differs."""

    model: str | None = None
    """The .onnx file, for a side that names none."""
    external_data: OneOrMore[str] = []
    """The files that hold its weights, if an earlier stage makes them."""
    expected: Side = Field(default_factory=Side)
    """The run that is taken to be right."""
    actual: Side = Field(default_factory=Side)
    """The run under test."""
    inputs: Inputs = {}
    """An .npz of inputs, or a file or a range for each by name. The others are random."""
    dims: dict[str, Annotated[int, Field(ge=0)]] = {}
    """The sizes of symbolic dimensions, such as `{batch: 1}`."""
    seed: int = Field(default=0, ge=0)
    """The seed of the random inputs."""
    layers: OneOrMore[str] = ["*"]
    """Patterns of the tensors to save, besides the model's outputs. Fewer allow more fusion."""
    weights: bool | None = None
    """Compare the weights too. The default is to do so between two models."""
    dequantize: bool | None = None
    """Compare quantized tensors as floats. The default is to do so between two models."""
    compare: CompareOptions = Field(default_factory=CompareOptions)
    """The options of the `tensors` check, such as `max_err` and `per_tensor`."""
    replay: Annotated[dict[str, Any] | None, or_switch(dict[str, Any])] = None
    """Judge each operator of the actual run by replay, with no expected run and no tolerance:
    `true`, or the options of the `replay` check."""

    @model_validator(mode="after")
    def _each_side_has_a_model(self) -> "CompareLayers":
        for name, side in (("expected", self.expected), ("actual", self.actual)):
            if not (side.model or self.model):
                raise ValueError(f"`{name}` has no `model`. Give one there, or for both.")
        if "*" in self.inputs and not self.inputs["*"].file:
            raise ValueError('"*" in `inputs` stands for an .npz of inputs. Give its file.')
        if self.replay is not None:
            self._fits_replay()
        return self

    def _fits_replay(self) -> None:
        if self.compare.model_fields_set:
            raise ValueError("`replay` has no `compare`. Move its criteria to `replay.end_to_end`.")
        if keys := sorted(self.expected.model_fields_set - {"model"}):
            raise ValueError(f"`replay` has no expected run. Remove `{keys[0]}` from `expected`.")
        if keys := sorted({"model", "inputs", "actual"}.intersection(self.replay or ())):
            raise ValueError(f"the recipe sets `{keys[0]}` of the `replay` check. Remove it.")

    def _model_of(self, side: Side) -> str:
        return side.model or self.model or ""

    @property
    def _two_models(self) -> bool:
        return len({os.path.normpath(self._model_of(s)) for s in (self.expected, self.actual)}) > 1

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        if self.replay is not None:
            return {"actual": self._replay_step(context, self.replay)}
        if self.expected == self.actual and (self.actual.device or not context.device):
            raise InputError(
                "`expected` and `actual` are the same run.",
                "Give the stage a `device`, or `actual` its own `model`, `providers` or `python`.",
            )
        return {"expected": self._expected_step(context), "actual": self._actual_step(context)}

    def _expected_step(self, context: RecipeContext) -> Step:
        step = self._first_step(self.expected, Selector(name=HOST), context.root)
        return step | {"pull": [files.LAYERS, files.INPUTS, files.OUTLINE]}

    def _replay_step(self, context: RecipeContext, options: dict[str, Any]) -> Step:
        step = self._first_step(self.actual, context.device or Selector(name=HOST), context.root)
        step["vars"]["reference"] = self._model_of(self.expected)
        sides = {"model": "${{ vars.reference }}", "actual": files.SAMPLES}
        step["checks"].append({"replay": options | sides})
        return step

    def _first_step(self, side: Side, default: Selector, root: Path) -> Step:
        """The one that makes the inputs."""
        inputs, pushes = {}, []
        for number, (name, given) in enumerate(self.inputs.items()):
            inputs[name] = given.model_dump(exclude_none=True)
            if given.file:
                inputs[name] |= {"file": f"given/{number}", "source": os.path.basename(given.file)}
                pushes.append({"from": given.file, "to": inputs[name]["file"]})
        job = {"inputs": inputs, "is_actual": False}
        step = self._step(side, default, root, job)
        step["vars"]["files"] += pushes
        return step

    def _actual_step(self, context: RecipeContext) -> Step:
        job = {
            "inputs": {"*": {"file": files.INPUTS, "source": files.INPUTS}},
            "is_actual": True,
            "only": self.compare.only,
            "excused": [*self.compare.ignore, *self.compare.pairs],
        }
        step = self._step(self.actual, context.device or Selector(name=HOST), context.root, job)
        step["push"] += [_FROM_EXPECTED + files.INPUTS, _FROM_EXPECTED + files.OUTLINE]
        step["vars"]["graph"] = self._model_of(self.expected)
        defaults = {"graph": "${{ vars.graph }}", "only_common": self._two_models}
        sides = {"expected": _FROM_EXPECTED + files.LAYERS, "actual": files.LAYERS}
        options = self.compare.model_dump(exclude_unset=True)
        step["checks"].append({"tensors": defaults | options | sides})
        return step | {"needs": "expected"}

    def _step(self, side: Side, default: Selector, root: Path, job: dict[str, Any]) -> Step:
        device = side.device or default
        job = job | side.model_dump(include=_SESSION_KEYS)
        job |= self.model_dump(include={"dims", "seed", "layers"})
        job["replay"] = self.replay is not None
        for key, value in (("weights", self.weights), ("dequantize", self.dequantize)):
            job[key] = (self._two_models and not job["replay"]) if value is None else value
        pythons = _pythons(side.python, root, on_host=HOST in (device.name, device.kind))
        external = side.external_data or ([] if side.model else self.external_data)
        program = [
            {"from": str(path), "to": f"{_PROGRAM.name}/{path.name}"}
            for path in sorted(_PROGRAM.glob("*.py"))
        ]
        return {
            "device": device.model_dump(exclude_defaults=True),
            "vars": {
                "job": json.dumps(job),
                "pythons": pythons,
                "tried": " or ".join(pythons),
                "files": program + _model_files(self._model_of(side), external, root),
            },
            "push": ["${{ vars.files }}"],
            "run": _SCRIPT,
            "checks": [{"dump-layers": {}}],
        }


def _pythons(given: str | None, root: Path, *, on_host: bool) -> list[str]:
    if not given:
        return [*([sys.executable] if on_host else []), "python3", "python"]
    return [str(root / given) if on_host and "/" in given else given]


def _model_files(model: str, external: list[str], root: Path) -> list[dict[str, Any]]:
    found = dict.fromkeys(external, "") or weight_files(model, root)
    return [{"from": model, "to": files.MODEL}] + [
        {"from": path, "to": f"{_MODEL_FOLDER}/{name}", "optional": not external}
        for path, name in found.items()
    ]
