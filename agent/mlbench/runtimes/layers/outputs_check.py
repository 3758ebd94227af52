"""Saving layers can undo a runtime's fusions, so the unchanged model's outputs are judged too."""

from dataclasses import replace

from mlbench.checks.check import CheckContext, passed, unjudged
from mlbench.checks.replay import ReplayCheck
from mlbench.results.check import CheckResult
from mlbench.runtimes.layers.tool import OUTPUTS

_AS_SHIPPED = "with all fusions, and no layers saved: "


class LayerOutputsCheck(ReplayCheck):
    """Judges the outputs of the model as it ships. `actual` is the dump of its layers."""

    def reads(self) -> list[str]:
        return [self.actual, OUTPUTS]

    def run(self, context: CheckContext) -> CheckResult:
        from mlbench.tensors.verdict.api import compare

        outputs, layers = context.folder / OUTPUTS, context.folder / self.actual
        if not all(folder.is_dir() and any(folder.iterdir()) for folder in (outputs, layers)):
            return unjudged("the run of the unchanged model saved no outputs.")
        if compare(outputs, layers, max_ulp=0, allow_nan=True).status == "passed":
            return passed("the unchanged model gives the same outputs, bit for bit")
        whole: dict[str, object] = {"actual": OUTPUTS, "min_compared": None}
        if self.precision == "auto":  # which the outputs alone cannot show
            found = super().run(replace(context, case_folder=None)).replay
            whole["precision"] = found.precision if found else "auto"
        result = ReplayCheck.run(self.model_copy(update=whole), context)
        if not result.replay or result.replay.judged:
            details = result.details if result.status != "passed" else []
            return CheckResult(
                status=result.status, message=_AS_SHIPPED + result.message, details=details
            )
        if gate := result.replay.end_to_end_gate:
            return CheckResult(status=gate.status, message=_AS_SHIPPED + gate.message)
        doubt = f"{_AS_SHIPPED}{result.message}; `replay.end_to_end` can gate the outputs"
        return CheckResult(status="passed", message="the unchanged model ran", warnings=[doubt])
