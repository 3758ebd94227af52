"""The stored results that a run is compared with."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from mlbench.metrics.stats.spread import ENOUGH_SESSIONS
from mlbench.results.device import Facts
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

if TYPE_CHECKING:
    from mlbench.metrics.history.runs import History


@dataclass(frozen=True)
class Counterpart:
    """A metric as the baseline has it."""

    samples: list[float]
    commit: str = ""
    device: str = ""
    handset: str = ""
    """The device's name and address."""
    other_handset: bool = False
    earlier: Sequence[float] = ()
    """Its value in each run of the history, in order."""


@dataclass(frozen=True)
class Baseline:
    result: RunResult | None
    absent: str = ""
    """Why there is none."""
    history: "History | None" = None
    """Shows how much each metric varies between runs of mlbench."""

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

    def counterpart(
        self, case: CaseResult, stored: MetricResult | None, metric: MetricResult, facts: Facts
    ) -> Counterpart | str:
        """Or why the stored metric will not do."""
        if stored is None or not stored.samples:
            return "the baseline does not have this metric"
        if (stored.unit, stored.better) != (metric.unit, metric.better):
            return "the baseline has this metric in another unit or direction"
        if not all(0 < each < math.inf or (metric.exact and each == 0) for each in stored.samples):
            return "the baseline has a sample that is not a number above zero"
        address = case.facts.address if case.facts else ""
        return Counterpart(
            # It may have been stored before the metric was made exact.
            [statistics.median(stored.samples)] if metric.exact else stored.samples,
            commit=self.result.commit if self.result else "",
            device=case.device or "",
            handset=" at ".join(dict.fromkeys(filter(None, (case.device, address)))),
            other_handset=bool(address and facts.address and address != facts.address),
            earlier=self._earlier(case, stored, facts),
        )

    def _earlier(self, case: CaseResult, stored: MetricResult, facts: Facts) -> list[float]:
        """On this model. On this very handset, if the baseline is from it and it has enough."""
        if not (self.history and (metric := self.history.metric(case, stored))):
            return []
        model = facts.model or case.device
        points = [point for point in self.history.points(metric) if point.handset.model == model]
        same = case.facts and case.facts.address == facts.address
        own = [point for point in points if same and point.handset.address == facts.address]
        return [point.value for point in (own if len(own) >= ENOUGH_SESSIONS else points)]


def ran_well(case: CaseResult) -> bool:
    """A case that only missed a gate has sound samples. One that broke may have been quick."""
    return case.cause.code == "metric" if case.cause else case.status == "passed"


def _model(facts: Facts) -> str:
    """A device that does not tell its model is comparable only with itself."""
    return facts.model or f"{facts.kind} {facts.address}".strip()
