"""`megengine/compare-dumps`: one model on two devices or builds, compared layer by layer."""

from typing import Annotated

from pydantic import Field, StringConstraints, model_validator

from mlbench.base.spec import OneOrMore, Spec
from mlbench.lab.selector import Selector
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.runtimes.megengine.inputs import checked_suffix
from mlbench.runtimes.megengine.runner import load_and_run_step
from mlbench.tensors.options import CompareOptions

_DUMP = "dump"
_DUMP_ONCE = ("--bin-io-dump", _DUMP, "--iter", "1", "--warmup-iter", "0")

InputName = Annotated[str, StringConstraints(pattern=r"^[^:;]+$")]


class DumpRun(Spec):
    """One of the two runs."""

    device: Selector | None = None
    """Where it runs. The default is the stage's device."""
    load_and_run: str | None = None
    """Its own build of `load_and_run`."""
    args: OneOrMore[str] = []
    """Arguments for this run alone, such as `--fast-run`."""
    libraries: OneOrMore[str] = []
    """Shared libraries that its build needs, as paths or globs."""


class CompareDumps(Recipe):
    """Runs MegEngine models twice with --bin-io-dump, and finds the first layer that differs."""

    model: OneOrMore[str] = Field(min_length=1)
    """The model files, as paths or globs."""
    load_and_run: str | None = None
    """The build for a side that names none."""
    expected: DumpRun = Field(default_factory=DumpRun)
    """The run that is taken to be right."""
    actual: DumpRun = Field(default_factory=DumpRun)
    """The run under test."""
    inputs: dict[InputName, str] = {}
    """A .npy, .ppm, .pgm or .json file for each input, by its name in the model. A model packed
    with its data needs none."""
    args: OneOrMore[str] = []
    """More arguments for both runs."""
    compare: CompareOptions = Field(default_factory=CompareOptions)
    """The options of the `tensors` check, such as `max_err`."""

    @model_validator(mode="after")
    def _two_different_runs(self) -> "CompareDumps":
        for name, side in (("expected", self.expected), ("actual", self.actual)):
            if not (side.load_and_run or self.load_and_run):
                raise ValueError(f"`{name}` has no `load_and_run`. Give one there, or for both.")
        if self.expected == self.actual:
            raise ValueError(
                "`expected` and `actual` are the same run. "
                "Give one of them its own `device`, `load_and_run` or `args`."
            )
        return self

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        expected, actual = (self._step(side, context) for side in (self.expected, self.actual))
        expected["pull"] = [_DUMP]
        expected["checks"].append({"files": {"glob": f"{_DUMP}/*", "min": 1}})
        actual["needs"] = "expected"
        folders = {"expected": f"${{{{ needs.expected.dir }}}}/{_DUMP}", "actual": _DUMP}
        actual["checks"].append({"tensors": self.compare.model_dump(exclude_unset=True) | folders})
        return {"expected": expected, "actual": actual}

    def _step(self, side: DumpRun, context: RecipeContext) -> Step:
        # load_and_run splits the list at ; and :.
        files = {
            name: f"input{number}{checked_suffix(context.root, path)}"
            for number, (name, path) in enumerate(self.inputs.items())
        }
        feed = ["--input", ";".join(f"{name}:{file}" for name, file in files.items())]
        step = load_and_run_step(
            context.root,
            self.model,
            side.load_and_run or self.load_and_run or "",
            args=[*_DUMP_ONCE, *(feed if files else []), *self.args, *side.args],
            libraries=side.libraries,
            before=f"mkdir {_DUMP}",
        )
        step["vars"]["inputs"] = [{"from": self.inputs[name], "to": files[name]} for name in files]
        step["push"].append("${{ vars.inputs }}")
        step["checks"] = [{"load-and-run": {"expect": "finished"}}]
        if side.device:
            step["device"] = side.device.model_dump(exclude_defaults=True)
        return step
