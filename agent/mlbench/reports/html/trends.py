"""Each metric's values over earlier runs, in the order of their commits."""

from collections.abc import Sequence
from typing import Any

from mlbench.reports.wording import short_commit
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

_RUNS = 100


class Trends:
    def __init__(self, result: RunResult, history: Sequence[RunResult]) -> None:
        now = (result.started, result.duration_s)  # the folder may hold this run too
        others = [run for run in history if (run.started, run.duration_s) != now]
        runs = _in_commit_order([*others, result])
        own = next(number for number, run in enumerate(runs) if run is result)
        first = max(0, min(own, len(runs) - _RUNS - 1))
        self._runs, self._own = runs[first : first + _RUNS + 1], own - first
        # By planned id, metric and unit, then by device: the position of a run, and its value.
        self._lines: dict[tuple[str, str, str], dict[str, list[tuple[int, float]]]] = {}
        # A runtime's result changes its name when the log gains another, but keeps its origin.
        names = {_origin(c, m): m.name for c in result.cases for m in c.metrics if m.origin}
        for number, run in enumerate(self._runs if others else ()):
            for case in run.cases:
                for metric in case.metrics:
                    name = names.get(_origin(case, metric), metric.name)
                    lines = self._lines.setdefault((case.planned_id, name, metric.unit), {})
                    lines.setdefault(_device_model(case), []).append((number, metric.value))

    def runs(self) -> dict[str, Any]:
        listed = [[run.started, short_commit(run.commit)] for run in self._runs]
        return {"runs": listed, "own": self._own}

    def of(self, case: CaseResult, metric: MetricResult) -> list[tuple[str, Any]]:
        """A line for each model of device, the case's own first. Empty if no other run has it."""
        lines = self._lines.get((case.planned_id, metric.name, metric.unit), {})
        if all(number == self._own for line in lines.values() for number, _ in line):
            return []
        return sorted(lines.items(), key=lambda pair: pair[0] != _device_model(case))


def _in_commit_order(runs: list[RunResult]) -> list[RunResult]:
    """Where a commit's time is unknown its first run stands in, so a rerun keeps its place."""
    times: dict[str, str] = {}
    for run in sorted(runs, key=lambda run: (not run.committed, run.started)):
        if run.commit:
            times.setdefault(run.commit, run.committed or run.started)
    return sorted(runs, key=lambda run: (times.get(run.commit, run.started), run.started))


def _origin(case: CaseResult, metric: MetricResult) -> tuple[str, str]:
    return case.planned_id, repr(metric.origin)


def _device_model(case: CaseResult) -> str:
    """Twins share a line, as they share a baseline."""
    return (case.facts and case.facts.model) or case.device or ""
