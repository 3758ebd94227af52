"""`megengine/static-check`: whether a model's whole kernel sequence can be recorded."""

from typing import Literal

from pydantic import Field

from mlbench.base.spec import OneOrMore
from mlbench.manifest.recipe import Recipe, RecipeContext, Step
from mlbench.runtimes.megengine.runner import load_and_run_step

_RECORD = ("--fast-run", "--record-comp-seq", "--iter", "1", "--warmup-iter", "1")
# Some releases print "finished test" at any log level, so a hidden refusal would pass for static.
_SHOW_ERRORS = "unset RUNTIME_OVERRIDE_LOG_LEVEL"
_ABORTED = 134  # how load_and_run ends when the final output is dynamic


class StaticCheck(Recipe):
    """Tells whether MegEngine models are static, and names the operator when one is not."""

    model: OneOrMore[str] = Field(min_length=1)
    """The model files, as paths or globs. Each is one case."""
    load_and_run: str = Field(min_length=1)
    """A `load_and_run` built for the device."""
    expect: Literal["static", "dynamic"] = "static"
    """The verdict that passes."""
    args: OneOrMore[str] = []
    """More arguments for `load_and_run`, such as `--cpu`."""
    libraries: OneOrMore[str] = []
    """Shared libraries that it needs, as paths or globs."""

    def expand(self, context: RecipeContext) -> dict[str, Step]:
        step = load_and_run_step(
            context.root,
            self.model,
            self.load_and_run,
            args=[*_RECORD, *self.args],
            libraries=self.libraries,
            before=_SHOW_ERRORS,
        )
        step["checks"] = [{"load-and-run": {"expect": self.expect}}]
        if self.expect == "dynamic":
            step["ok_exit_codes"] = [0, _ABORTED]
        return {"record": step}
