"""The checks by which a layer recipe's steps prove that they did their work."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from mlbench.base.extensions.extras import extra_for_model
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext, unjudged
from mlbench.checks.tensors import refuse_actual
from mlbench.lab.known_errors import last_lines
from mlbench.metrics.fallback import SIGNS, Fallback, judge_fallback, placement_of
from mlbench.results.check import CheckResult
from mlbench.runtimes.layers import tool
from mlbench.runtimes.layers.recipe import LayerRecipe, recipe_of
from mlbench.runtimes.layers.tool import ToolRun

if TYPE_CHECKING:
    from mlbench.tensors.tensor import Array, Tensor

_WIDTH = 300
_TAIL_BYTES = 4096


class LayerInputsCheck(Check):
    """Gives the outcome of a layer recipe's `prepare` step."""

    explains_exit = True
    lists_files = False

    files: list[str]
    """The reference and the inputs, on the host."""

    def reads(self) -> list[str]:
        return [tool.VERDICT]

    def host_paths(self) -> dict[str, str]:
        inputs = {f"inputs[{number}]": path for number, path in enumerate(self.files[1:])}
        return {"reference": self.files[0]} | inputs

    def extras(self) -> list[str]:
        return extra_for_model(self.files[0])

    def run(self, context: CheckContext) -> CheckResult:
        path = context.folder / tool.VERDICT
        if not path.is_file():
            return CheckResult(status="error", message="the inputs were not prepared; see the log.")
        return CheckResult.model_validate_json(path.read_bytes())


class LayerToolCheck(Check):
    """Holds a runtime's tool to having run the model, on its inputs and on the backend."""

    job: str
    """The recipe and its parameters, as the recipe writes them."""
    inputs: str
    """What the `prepare` step gave the tool, on the host."""
    dumps: bool
    """Whether this run saves the layers."""

    def reads(self) -> list[str]:
        recipe = recipe_of(self.job)
        return [recipe.dump, tool.LOG, *recipe.beside_dump] if self.dumps else []

    def run(self, context: CheckContext) -> CheckResult:
        import numpy as np

        recipe = recipe_of(self.job)
        with np.load(context.root / self.inputs) as inputs:
            run = ToolRun(context.log, context.folder, self.dumps, inputs)
            fallback = _fallback(recipe, run)
            warnings = judge_fallback(fallback, recipe.allow_fallback, f"{recipe.backend}: ")
            doubt, count = recipe.doubt(run), 0
            if self.dumps and not doubt:
                doubt, count = _doubt_of_dump(recipe, run, context)
        if doubt:
            ending = [one_line(line, _WIDTH) for line in last_lines(context.log.tail(_TAIL_BYTES))]
            return unjudged(
                f"{recipe.program} exited with 0, but {one_line(doubt, _WIDTH)}", ending
            )
        places = {"partial": f"{recipe.backend} and the CPU", "doubt": recipe.backend}
        where = places.get(fallback.kind, "the CPU") if fallback else recipe.backend
        saved = f", and saved {plural(count, 'tensor')}" if self.dumps else ""
        message = f"{recipe.program} ran the model on {where}{saved}"
        return CheckResult(status="passed", message=message, warnings=warnings)


def _fallback(recipe: LayerRecipe, run: ToolRun) -> Fallback | None:
    if recipe.backend.lower() == "cpu":
        return None
    signs = list(recipe.more_signs)
    if recipe.runtime in SIGNS:
        signs += SIGNS[recipe.runtime]
    return placement_of(run.log.lines(), signs).fallback or recipe.unlogged_fallback(run)


def _doubt_of_dump(recipe: LayerRecipe, run: ToolRun, context: CheckContext) -> tuple[str, int]:
    """With the number of its tensors."""
    from mlbench.tensors.rules import Settings
    from mlbench.tensors.sides import list_side

    dump = run.folder / recipe.dump
    if refuse_actual(recipe.dump, context) or (dump.is_dir() and not any(dump.iterdir())):
        return f"it saved no layer in {recipe.dump}/.", 0
    tensors = list_side(dump, "actual", Settings.of({})).tensors
    for tensor in tensors:
        # Replay trusts a dump's copy of an input, so a run on zeros would pass.
        if tensor.name in run.inputs and _differs(tensor, run.inputs[tensor.name]):
            return f'it ran on other values of "{tensor.name}" than it was given.', 0
    return "", len(tensors)


def _differs(copy: "Tensor", given: "Array") -> bool:
    """In any layout, and in any float type."""
    import numpy as np

    from mlbench.tensors.compare.operands import open_alone

    if copy.error or copy.dtype is None or copy.shape is None:
        return False
    with ExitStack() as resources:
        operand = open_alone(copy, resources)
        if operand.size != given.size:
            return False
        ours, theirs = (
            np.sort(one.astype(np.float64), axis=None)
            for one in (given, operand.values.read(0, operand.size))
        )
    return not np.allclose(theirs, ours, rtol=2**-7, atol=2**-14, equal_nan=True)
