"""What a kind of check provides, and what it is given."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from mlbench.base.extensions.registry import Registry
from mlbench.base.output import Output
from mlbench.base.spec import Spec
from mlbench.devices.protocol import Entry
from mlbench.results.check import CheckResult


@dataclass(frozen=True)
class CheckContext:
    """One finished process run."""

    root: Path
    """The manifest's folder."""
    folder: Path
    """A host copy of those parts of the work folder that the checks' `reads` name."""
    entries: Sequence[Entry]
    """All that the work folder held."""
    log: Output
    """stdout and stderr together."""
    stdout: Output
    stderr: Output
    exit_code: int = 0
    update_expected: bool = False
    out: Path | None = None
    """The run's output folder, where the files of needed stages lie."""
    case_folder: Path | None = None
    """The case's own folder in `out`. Write there what a `FileLink` leads to."""


class Check(Spec):
    """Its fields are its keys in the manifest. Import heavy libraries inside `run`."""

    explains_exit: ClassVar[bool] = False
    """Also run after a bad exit code; if the check then fails, its message is the cause."""
    lists_files: ClassVar[bool] = True
    """False spares the device from listing the work folder, for a check of the log alone."""

    def reads(self) -> list[str]:
        """Globs in the work folder whose content it needs. A folder comes with all below it."""
        return []

    def host_paths(self) -> dict[str, str]:
        """By key, the paths from the manifest's folder that must exist for it to run."""
        return {}

    def extras(self) -> list[str]:
        """The optional extras that it needs, which the action installs before the run."""
        return []

    @abstractmethod
    def run(self, context: CheckContext) -> CheckResult:
        """An `MlbenchError` raised here fails the check with that message."""


def passed(message: str) -> CheckResult:
    return CheckResult(status="passed", message=message)


def failed(message: str, details: Sequence[str] = ()) -> CheckResult:
    return CheckResult(status="failed", message=message, details=list(details))


def unjudged(message: str, details: Sequence[str] = ()) -> CheckResult:
    """A failure that says nothing of the model, as of a report in which no test ran."""
    return CheckResult(status="failed", message=message, details=list(details), judged=False)


CHECKS: Registry[type[Check]] = Registry(
    "mlbench.checks",
    {
        "files": "mlbench.checks.files:FilesCheck",
        "json": "mlbench.checks.json:JsonCheck",
        "log": "mlbench.checks.log:LogCheck",
        "tensors": "mlbench.checks.tensors:TensorsCheck",
        "replay": "mlbench.checks.replay:ReplayCheck",
        "junit": "mlbench.checks.junit:JunitCheck",
        "fallback": "mlbench.checks.fallback:FallbackCheck",
        "valgrind": "mlbench.checks.valgrind:ValgrindCheck",
    },
    field="checks",
)
