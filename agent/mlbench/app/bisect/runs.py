"""Runs cases for a bisection, until the lab has let each of them be judged."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlbench.app.bisect.request import BisectRequest, Follower
from mlbench.app.inputs import lab_for
from mlbench.app.request import Request
from mlbench.app.run import options_for
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled
from mlbench.base.secrets import masker
from mlbench.checkout.trees import Trees
from mlbench.plan.case import Case, Plan
from mlbench.plan.selection import Selection
from mlbench.results.folder import claimed
from mlbench.results.run import CaseResult, RunResult
from mlbench.results.secrets import masked_results
from mlbench.runner.run import execute

_TRIES = 3  # each of which has the runner's own retries


class ModelChanged(Exception):
    """No device of the first model is left, and what was seen there need not hold on another."""


@dataclass(frozen=True)
class Setting:
    """Where some cases run."""

    commit: str
    root: Path
    out: Path
    trees: Trees


@dataclass
class Runs:
    request: BisectRequest
    follower: Follower
    device: str = ""
    model: str | None = None
    """Of the device that ran the sought case last. Only a lab fault moves it to another."""

    def of_needs(self, cases: Sequence[Case], setting: Setting) -> list[CaseResult]:
        for _ in range(_TRIES):
            results = self._execute(cases, setting)
            if not (errors := [case for case in results if case.status == "error"]):
                return results
            self.follower.say(f"lab error in {errors[0].id}: {errors[0].message}")
        raise _given_up(errors[0])

    def of_sought(self, case: Case, setting: Setting) -> CaseResult:
        for tried in range(_TRIES):
            results = self._execute([self._placed(case, tried)], setting)
            result = min(results, key=lambda each: (each.status != "failed", each.red))
            if result.status != "error":
                before, self.device = self.model, result.device or self.device
                self.model = result.facts.model if result.facts else before
                if before not in (None, self.model):
                    raise ModelChanged
                return result
            self.follower.say(f"lab error on {result.device or 'every device'}: {result.message}")
        raise _given_up(result)

    def _placed(self, case: Case, tried: int) -> Case:
        """The same device first, then one of its model, and then any, unless one was asked for."""
        update: dict[str, object] = {"optional": False}
        if self.device and not (tried and self.model is not None):
            update |= {"name": self.device, "each": None}
        if self.model and (tried < _TRIES - 1 or self.request.device or case.spec.device.each):
            update |= {"model": glob.escape(self.model), "each": None}
        selector = case.spec.device.model_copy(update=update)
        return replace(case, spec=case.spec.model_copy(update={"device": selector}))

    def _execute(self, cases: Sequence[Case], setting: Setting) -> list[CaseResult]:
        follower, selection = self.follower, Selection("bisect", cases, {})
        asked = Request(out=setting.out, lab=self.request.lab, command="mlbench bisect")
        options = options_for(asked, Plan("bisect", setting.root, tuple(cases)), selection, None)
        options = replace(options, trees=setting.trees)
        lab = lab_for(self.request.lab, selection, options.jobs)
        head = RunResult(name="bisect", status="error", commit=setting.commit)
        if follower.cancelled:
            raise _cancelled()
        with claimed(setting.out) as folder:
            inbox, tell = follower.inbox, follower.finished
            result = execute(head, selection, lab, options, folder, follower, inbox, tell)
            folder.end(result := masked_results(result, masker()))
        if result.cancelled:
            raise _cancelled()
        return result.cases


def _cancelled() -> Cancelled:
    return Cancelled("the bisection was stopped.", "The same command takes it up again.")


def _given_up(case: CaseResult) -> LabFault:
    remedy = (
        f"{case.cause.remedy if case.cause else ''} The same command takes the search up again."
    )
    return LabFault("bisect", f"the lab cannot run {case.id}: {case.message}", remedy.strip())
