"""The `benchmark-train` check: the verdict of MindSpore Lite's `benchmark_train`."""

import math
import re
from dataclasses import dataclass, field
from typing import ClassVar

from mlbench.base.output import Output
from mlbench.base.search.windows import lines_with
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext
from mlbench.checks.ending import ending
from mlbench.checks.log_markers import first_lines
from mlbench.results.check import CheckResult

NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"

_BIAS = re.compile(rf"Mean bias of all nodes/tensors: ({NUMBER})%(?: threshold is: ?({NUMBER}))?")
_TOO_BIG = re.compile(rf"is too big: ({NUMBER})%")
_SUCCESS = re.compile(r"Run NetTrain .{0,1000} Success\.")
_FORGIVEN = "Accuracy Error is big but not enforced"
_REFERENCE = "Data of Ref output"
_CUES = ("Mean bias", "is too big", "Run NetTrain", "AvgRunTime", _FORGIVEN, _REFERENCE)
_CAUSES = {
    "unified api was not tested": "this release of benchmark_train cannot run `expression` models",
    "has nan or inf data": "an output holds NaN or infinity",
    "Input binary file size error": "an input file does not have the size of its tensor",
    "differ by size": "an expected output file does not have the size of its tensor",
    "ReadFile return nullptr": "an input or expected output file is missing",
    "is not a valid flag": "this release of benchmark_train does not know a flag",
    "NetTrain init Error": "benchmark_train refused its flags",
    "usage:": "benchmark_train refused its flags",
    "CreateSession failed": "the model does not load",
    "create model for train session failed": "the model does not load",
    "Inference error": "running the graph failed",
    "Failed : ": "benchmark_train failed",
}
_MOST_COMPARISONS = 1000
_WIDTH = 300


@dataclass(frozen=True)
class _Bias:
    percent: float
    limit: float | None

    @property
    def too_big(self) -> bool:
        # The tool lets NaN through, since NaN is not greater than any limit.
        return not 0 <= self.percent < math.inf or not (
            self.limit is None or self.percent <= self.limit
        )


@dataclass
class _Report:
    biases: list[_Bias] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    """The figure in each `is too big` line."""
    forgiven: int = 0
    trained: bool = False
    """False with no epochs, and for a model whose file name lacks `train`."""
    success: bool = False
    bad_reference: bool = False


class BenchmarkTrainCheck(Check):
    """Passes when `benchmark_train` compared the outputs and printed its success line."""

    explains_exit: ClassVar[bool] = True
    lists_files: ClassVar[bool] = False

    warning: str = ""
    """Text to show with the result."""

    def run(self, context: CheckContext) -> CheckResult:
        report = _read(context.log)
        warnings = [self.warning] if self.warning else []
        if report.forgiven:
            copies = plural(report.forgiven, "quantized export")
            warnings.append(f"{copies} missed the limit, which benchmark_train does not enforce.")
        if fault := _missed_limit(report, context.exit_code) or _other_fault(report, context):
            judged = bool(report.biases or report.complaints) and not report.bad_reference
            return CheckResult(status="failed", message=fault, warnings=warnings, judged=judged)
        first = report.biases[0]
        did = "trained" if report.trained else "ran without training"
        message = f"{did}; mean bias {first.percent:g}%{_limit(first)}"
        return CheckResult(status="passed", message=message, warnings=warnings)


def _read(log: Output) -> _Report:
    report = _Report()
    for line in lines_with(_CUES, log.blocks()):
        if found := _BIAS.search(line):
            bias = _Bias(float(found[1]), float(found[2]) if found[2] else None)
            if len(report.biases) < _MOST_COMPARISONS * (2 if bias.too_big else 1):
                report.biases.append(bias)
        elif "[ERROR]" not in line and (complaint := _TOO_BIG.search(line)):
            report.complaints = [*report.complaints[-_MOST_COMPARISONS:], complaint[1]]
        elif line.startswith(_REFERENCE):
            report.bad_reference |= "nan" in line or "inf" in line
        report.forgiven += _FORGIVEN in line and "[INFO]" not in line
        report.trained |= "AvgRunTime" in line
        report.success |= bool(_SUCCESS.search(line))
    return report


def _missed_limit(report: _Report, exit_code: int) -> str:
    """Counts lines instead of pairing them: the two streams can arrive in any order."""
    missed = [(number, bias) for number, bias in enumerate(report.biases) if bias.too_big]
    # Only an export is ever forgiven, never the model itself, which is compared first.
    if len(missed) > report.forgiven or (missed and missed[0][0] == 0):
        number, bias = missed[-1 if len(missed) > report.forgiven else 0]
        which = " once the model was saved and loaded again" if number else ""
        return f"accuracy limit missed: mean bias {bias.percent:g}%{_limit(bias)}{which}"
    if exit_code and len(report.complaints) > report.forgiven:
        return f"accuracy limit missed: mean bias {one_line(report.complaints[-1], 20)}%"
    return ""


def _other_fault(report: _Report, context: CheckContext) -> str:
    if context.exit_code or not report.success or not report.biases:
        seen = first_lines(context.log, _CAUSES)
        for sign, cause in _CAUSES.items():
            if sign in seen:
                return f"{cause}: {one_line(seen[sign], _WIDTH)}"
        if context.exit_code:
            return f"benchmark_train {ending(context.exit_code)}"
        if not report.success:
            return "benchmark_train exited with code 0 but printed no success line"
        return "benchmark_train compared no output, so nothing shows that the model is right"
    if report.bad_reference:
        return "an expected output holds NaN or infinity, which benchmark_train does not compare"
    return ""


def _limit(bias: _Bias) -> str:
    return "" if bias.limit is None else f" (limit {bias.limit:g}%)"
