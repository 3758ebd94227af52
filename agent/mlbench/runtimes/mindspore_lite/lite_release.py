"""The `lite-release` check: the outcome of the train recipe's own unpack step."""

from typing import ClassVar

from mlbench.base import limits
from mlbench.base.text import one_line
from mlbench.checks.check import Check, CheckContext, failed, passed
from mlbench.checks.ending import ending
from mlbench.results.check import CheckResult


class LiteReleaseCheck(Check):
    """Makes the reason why a MindSpore Lite release did not unpack the cause of its case."""

    explains_exit: ClassVar[bool] = True
    lists_files: ClassVar[bool] = False

    def run(self, context: CheckContext) -> CheckResult:
        if not context.exit_code:
            return passed(one_line("; ".join(context.stdout.tail(limits.KIB).splitlines())))
        reason = context.stderr.tail(limits.KIB).strip().rpartition("\n")[2]
        return failed(one_line(reason) or f"unpacking {ending(context.exit_code)}")
