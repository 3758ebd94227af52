"""The `converter-lite` check: what MindSpore Lite's converter said, and what it left."""

from typing import ClassVar

from mlbench.base.globs import WorkPath
from mlbench.base.spec import OneOrMore
from mlbench.base.text import format_size, one_line
from mlbench.checks.check import Check, CheckContext, failed, passed
from mlbench.checks.ending import ending
from mlbench.checks.log_markers import first_lines
from mlbench.results.check import CheckResult

_SUCCESS = ("CONVERT RESULT SUCCESS", "CONVERTER RESULT SUCCESS")
_FAILURES = (
    "CONVERT RESULT FAILED",
    "SAVE GRAPH FAILED",
    "FLAGS INIT FAILED",
    "Flags Init failed",
    "Flags PreInit failed",
    "Convert failed. Ret",
    "encounter an unknown error",
)
_ERROR = "[ERROR]"
_WIDTH = 300


class ConverterLiteCheck(Check):
    """Passes when `converter_lite` printed its success line and wrote the models."""

    explains_exit: ClassVar[bool] = True

    models: OneOrMore[WorkPath] = []
    """The `.ms` files that it must have written."""

    def run(self, context: CheckContext) -> CheckResult:
        seen = first_lines(context.log, (*_SUCCESS, *_FAILURES, _ERROR))
        verdicts = [seen[sign] for sign in _FAILURES if sign in seen]
        if verdicts or context.exit_code or not any(sign in seen for sign in _SUCCESS):
            # The first error is the cause. Those after it are its callers giving up.
            reasons = verdicts[:1] + ([_without_origin(seen[_ERROR])] if _ERROR in seen else [])
            silent = ending(context.exit_code) if context.exit_code else "printed no success line"
            reason = "; ".join(one_line(reason.removesuffix("."), _WIDTH) for reason in reasons)
            return failed(f"conversion failed: {reason or f'converter_lite {silent}'}")
        sizes = {entry.path: entry.size for entry in context.entries if entry.kind == "file"}
        if missing := [model for model in self.models if not sizes.get(model)]:
            return failed(f"conversion failed: {missing[0]} is missing or empty")
        written = ", ".join(f"{model} ({format_size(sizes[model])})" for model in self.models)
        return passed(f"converted to {written}" if written else "converted")


def _without_origin(line: str) -> str:
    """The text of `[ERROR] LITE(pid,thread,program):time [file:line] Function] text`."""
    return line.partition(_ERROR)[2].split("] ", 2)[-1].strip()
