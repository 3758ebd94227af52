"""Each metric's values over earlier runs, in the order of their commits."""

from collections.abc import Sequence
from typing import Any

from mlbench.metrics.history.runs import History, handset_of, run_of
from mlbench.metrics.history.stored_run import as_stored
from mlbench.reports.wording import short_commit
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

Earlier = History | Sequence[RunResult]
"""It may hold the run that is reported on, too."""

_RUNS = 100


class Trends:
    def __init__(self, result: RunResult, history: Earlier) -> None:
        self._history = history if isinstance(history, History) else History(history)
        own = run_of(result)
        if self._history.runs and own not in self._history.runs:
            self._history.add(as_stored(result))
        runs = self._history.ordered or [own]
        self._own = runs.index(own)
        self._first = max(0, min(self._own, len(runs) - _RUNS - 1))
        self._runs = runs[self._first : self._first + _RUNS + 1]

    def runs(self) -> dict[str, Any]:
        listed = [[run.started, short_commit(run.commit)] for run in self._runs]
        return {"runs": listed, "own": self._own - self._first}

    def of(self, case: CaseResult, metric: MetricResult) -> list[tuple[str, Any]]:
        """A line for each model of device, the case's own first. Empty if no other run has it."""
        found = self._history.metric(case, metric)
        shown = range(self._first, self._first + len(self._runs))
        points = self._history.points(found, shown) if found else []
        if all(point.position == self._own for point in points):
            return []
        lines: dict[str, list[tuple[int, float]]] = {}
        for position, value, handset in points:
            lines.setdefault(handset.model, []).append((position - self._first, value))
        return sorted(lines.items(), key=lambda pair: pair[0] != handset_of(case).model)
