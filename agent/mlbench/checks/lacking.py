"""How a recipe's script says that its device was not set up, which is no fault of the model."""

from mlbench.base.text import one_line
from mlbench.checks.check import CheckContext
from mlbench.checks.signs import first_lines
from mlbench.results.check import CheckResult

_LACKS = "the device lacks"
_EXIT_CODE = 78  # EX_CONFIG of sysexits.h


def give_up(thing: str, remedy: str) -> str:
    """Shell commands that end the script. Both texts stand inside double quotes."""
    return f'echo "{_LACKS} {thing}. {remedy}"; exit {_EXIT_CODE}'


def lab_error(context: CheckContext) -> CheckResult | None:
    if context.exit_code != _EXIT_CODE:
        return None
    if not (line := first_lines(context.log, [_LACKS]).get(_LACKS)):
        return None
    cause, _, remedy = one_line(line, 400).partition(". ")
    return CheckResult(status="error", message=cause, details=[remedy])
