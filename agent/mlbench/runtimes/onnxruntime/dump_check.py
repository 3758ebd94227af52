"""How the program that `onnxruntime/compare-layers` pushes to a device ended."""

from mlbench.base.limits import MIB
from mlbench.base.text import one_line, read_text
from mlbench.checks.check import Check, CheckContext, unjudged
from mlbench.results.check import CheckResult

_MOST_LINES = 10
_WIDTH = 600


class DumpLayersCheck(Check):
    """Tells a model that ONNX Runtime refuses from a device that lacks Python or a provider."""

    explains_exit = True
    lists_files = False

    def reads(self) -> list[str]:
        return ["verdict.txt"]

    def run(self, context: CheckContext) -> CheckResult:
        path = context.folder / self.reads()[0]
        text = read_text(path, MIB) if path.is_file() else ""
        lines = [one_line(line, _WIDTH) for line in text.splitlines()[:_MOST_LINES]]
        match lines, context.exit_code:
            case (["passed" as status, message, *rest], 0):
                return CheckResult(status=status, message=message, warnings=rest)
            case (["failed" | "error" as status, message, *rest], _):
                return CheckResult(status=status, message=message, details=rest)
            case (_, 0):
                return unjudged("the layers were not dumped.", ["Check that `python` is a Python."])
        return CheckResult(status="skipped", message="the program did not run to its end")
