"""`pytorch/reference`: a PyTorch model's layers, for other runtimes to be judged against."""

from pydantic import Field, model_validator

from mlbench.lab.selector import HOST
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.runtimes.layers import tool
from mlbench.runtimes.layers.parameters import Inputs


class PyTorchReference(Recipe):
    """Runs a PyTorch model on the host, and keeps `layers` and `inputs.npz` for later stages."""

    model: str
    """An exported program as .pt2, or `FILE.py:NAME`, a function that returns the module."""
    inputs: Inputs = {}
    """A file of inputs, or a file or a shape for each by name. The default is the model's own
    example."""
    seed: int = Field(default=0, ge=0)
    """The seed of random inputs, and of PyTorch's generator."""
    python: str | None = None
    """The interpreter that has torch. The default is mlbench's own, or else `python3`."""

    @property
    def parts(self) -> tuple[str, str]:
        """The model's file, and its function."""
        path, _, function = self.model.rpartition(".py:")
        return (f"{path}.py", function) if path else (self.model, "")

    @model_validator(mode="after")
    def _is_a_model(self) -> "PyTorchReference":
        if not (self.parts[1] or self.model.endswith(".pt2")):
            raise ValueError(
                "`model` is neither a .pt2 file of torch.export.save nor FILE.py:NAME. "
                "For saved weights, name a function that builds the module and loads them."
            )
        for name, given in self.inputs.items():
            if not given.file and given.shape is None:
                raise ValueError(f'the input "{name}" needs a `file` or a `shape`.')
        return self

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        files = [self.parts[0], *(given.file for given in self.inputs.values() if given.file)]
        program = ["${{ python }}", "-m", "mlbench.runtimes.pytorch.launch"]
        step = {
            "device": HOST,
            "vars": {"job": self.model_dump_json(exclude_unset=True), "reads": files},
            "run": [*program, "${{ vars.job }}", "${{ root }}"],
            "checks": [{"layer-inputs": {"files": "${{ vars.reads }}"}}],
            "pull": ["layers", tool.INPUTS],
        }
        return {"dump": step}
