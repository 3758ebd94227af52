"""All that `mlbench history` reports."""

from dataclasses import dataclass

from mlbench.metrics.history.rates import Flakiness, Sickness, flaky_cases, sick_devices
from mlbench.metrics.history.runs import History
from mlbench.metrics.history.steps import FoundStep, StepFinder


@dataclass(frozen=True)
class Findings:
    history: History
    steps: list[FoundStep]
    """Oldest first."""
    flaky: list[Flakiness]
    sick: list[Sickness]


def findings_of(history: History) -> Findings:
    finder = StepFinder(history)
    steps = [step for metric in history.metrics for step in finder.steps(metric)]
    steps.sort(key=lambda step: step.position)
    return Findings(history, steps, flaky_cases(history), sick_devices(history))
