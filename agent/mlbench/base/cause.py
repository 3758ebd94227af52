"""Why a case is red."""

from typing import Literal

from mlbench.base.errors import MlbenchError
from mlbench.base.spec import Record


class Cause(Record):
    code: str
    """A stable name, such as `missing-library`. docs/causes.md explains each."""
    blame: Literal["model", "lab"]
    """`model` makes the case `failed`, and `lab` makes it an `error`."""
    message: str
    """One line, in the user's words."""
    remedy: str = ""
    """What to do about it."""
    details: list[str] = []
    """Lines of evidence, such as a backtrace."""


class LabFault(MlbenchError):
    """The lab let a case down. A `transient` fault may go away, so it is worth a retry.

    `passing` is the first release's name for `transient`.
    """

    exit_code = 3

    def __init__(
        self,
        code: str,
        message: str,
        remedy: str = "",
        *,
        transient: bool = True,
        passing: bool = True,
    ) -> None:
        super().__init__(message, remedy)
        self.code = code
        self.transient = transient and passing

    @property
    def passing(self) -> bool:
        return self.transient

    @passing.setter
    def passing(self, value: bool) -> None:
        self.transient = value

    @property
    def cause(self) -> Cause:
        return Cause(code=self.code, blame="lab", message=self.message, remedy=self.remedy)


class CaseFault(MlbenchError):
    """The code under test let a case down in a way that no check covers."""

    exit_code = 1

    def __init__(self, code: str, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.code = code

    @property
    def cause(self) -> Cause:
        return Cause(code=self.code, blame="model", message=self.message, remedy=self.remedy)
