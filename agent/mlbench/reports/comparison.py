"""Lets a lone comparison use the reports of a run."""

from mlbench import __version__
from mlbench.base.cause import Cause
from mlbench.results.check import CheckResult
from mlbench.results.run import CaseResult, RunResult
from mlbench.tensors.result import Comparison


def as_run(comparison: Comparison, name: str) -> RunResult:
    """A run of one case, whose one check is the comparison."""
    status, message = comparison.status, comparison.message
    check = CheckResult(
        kind="tensors",
        status=status,
        message=message,
        details=comparison.details,
        warnings=comparison.warnings,
        comparison=comparison,
    )
    cause = Cause(code="tensors", blame="model", message=message) if status == "failed" else None
    case = CaseResult(
        id=name, stage="compare", status=status, message=message, checks=[check], cause=cause
    )
    return RunResult(name=name, status=status, mlbench_version=__version__, cases=[case])
