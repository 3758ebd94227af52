"""Which of a series' turns are still taken once a run has failed or asked to be skipped."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.metrics.series import Series, Turn, Variant
from mlbench.plan.case import Case
from mlbench.runner.verdict.rules import expected_failure_of

Outcome = Literal["sound", "red", "skipped", "set-aside"]


class Turns:
    """A coin orders each pair, so no outcome may depend on which variant came first."""

    def __init__(self, case: Case, series: Series) -> None:
        self._case, self._series = case, series
        self._last: dict[Variant | None, Outcome] = {"base": "red"} if case.missing_base else {}
        self._samples: Counter[Variant | None] = Counter()
        self._set_aside: list[str] = []

    def __iter__(self) -> Iterator[Turn]:
        for turn in self._series.runs():
            if self._are_enough():
                return
            if not self._has_ended(turn.variant):
                yield turn
                while self._set_aside:
                    self._refuse_another_retake()
                    yield turn

    def report(self, turn: Turn, outcome: Outcome, why: str = "") -> None:
        """Call it after each turn."""
        self._last[turn.variant] = outcome
        self._samples[turn.variant] += outcome == "sound" and not turn.warmup
        self._set_aside = [*self._set_aside, why] if outcome == "set-aside" else []

    def _has_ended(self, variant: Variant | None) -> bool:
        return self._last.get(variant) in ("red", "skipped")

    def _are_enough(self) -> bool:
        if self._has_ended("candidate"):  # unless that is red for good, the base must be heard
            final = self._last["candidate"] == "red" and not expected_failure_of(self._case)
            return final or "base" in self._last
        if self._has_ended("base"):  # the candidate's checks and budgets still judge
            return self._samples["candidate"] >= self._case.spec.repeat
        return self._has_ended(None)

    def _refuse_another_retake(self) -> None:
        if len(self._set_aside) >= limits.SET_ASIDE_RUNS:
            raise LabFault(
                "set-aside",
                f"{len(self._set_aside)} runs in a row were set aside: {self._set_aside[-1]}",
                "Remove what disturbs the device, or loosen the monitor's settings.",
            )
