"""Reads how a script says that its device was not set up, which is no fault of the model."""

from mlbench.base.cause import Cause
from mlbench.base.text import one_line
from mlbench.lab.known_errors import last_lines

_LACKS = "the device lacks"
_EXIT_CODE = 78  # EX_CONFIG of sysexits.h


def lack(exit_code: int, log_tail: str) -> Cause | None:
    """It takes both the code and the line, since many tools have one of them."""
    lines = [line for line in last_lines(log_tail) if line.startswith(f"{_LACKS} ")]
    if exit_code != _EXIT_CODE or not lines:
        return None
    message, _, remedy = one_line(lines[-1], 400).partition(". ")
    return Cause(code="lacking", blame="lab", message=f"{message.rstrip('.')}.", remedy=remedy)
