"""The stored results that a run is compared with."""

import math
from dataclasses import dataclass
from functools import cached_property

from mlbench.results.device import Facts
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult


@dataclass(frozen=True)
class Baseline:
    result: RunResult | None
    absent: str = ""
    """Why there is none."""

    @cached_property
    def _cases(self) -> dict[str, CaseResult]:
        return {case.id: case for case in self.result.cases} if self.result else {}

    def case(self, case_id: str, facts: Facts) -> CaseResult | str:
        """The same case on the same device model, or why there is none."""
        if self.result is None:
            return self.absent or "there is no baseline"
        case = self._cases.get(case_id)
        if case is None:
            return "the baseline does not have this case"
        if case.facts is None or not ran_well(case):
            return "this case did not pass in the baseline"
        if _model(case.facts) != _model(facts):
            return f"the baseline ran on {_model(case.facts)}, and this case on {_model(facts)}"
        return case


def comparable(stored: MetricResult | None, metric: MetricResult) -> MetricResult | str:
    """The baseline's metric, or why it will not do."""
    if stored is None or not stored.samples:
        return "the baseline does not have this metric"
    if (stored.unit, stored.better) != (metric.unit, metric.better):
        return "the baseline has this metric in another unit or direction"
    if not all(0 < sample < math.inf for sample in stored.samples):
        return "the baseline has a sample that is not a number above zero"
    return stored


def ran_well(case: CaseResult) -> bool:
    """A case that only missed a gate has sound samples. One that broke may have been quick."""
    return case.cause.code == "metric" if case.cause else case.status == "passed"


def _model(facts: Facts) -> str:
    """A device that does not tell its model is comparable only with itself."""
    return facts.model or f"{facts.kind} {facts.address}".strip()
