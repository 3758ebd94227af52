"""Lets a lone comparison or replay use the reports of a run."""

from typing import Any

from mlbench import __version__
from mlbench.base.cause import Cause
from mlbench.results.check import CheckResult
from mlbench.results.run import CaseResult, RunResult
from mlbench.tensors.replay.result import Replay
from mlbench.tensors.result import Comparison


def as_run(comparison: Comparison, name: str) -> RunResult:
    """A run of one case, whose one check is the comparison."""
    return _run(name, "compare", _check("tensors", comparison, comparison=comparison))


def replay_as_run(replay: Replay, name: str) -> RunResult:
    return _run(name, "replay", _check("replay", replay, replay=replay))


def _check(kind: str, result: Comparison | Replay, **whole: Any) -> CheckResult:
    said = result.model_dump(include={"status", "message", "details", "warnings"})
    return CheckResult(kind=kind, **said, **whole)


def _run(name: str, stage: str, check: CheckResult) -> RunResult:
    status, message = check.status, check.message
    cause = Cause(code=check.kind, blame="model", message=message) if status == "failed" else None
    case = CaseResult(
        id=name, stage=stage, status=status, message=message, checks=[check], cause=cause
    )
    return RunResult(name=name, status=status, mlbench_version=__version__, cases=[case])
