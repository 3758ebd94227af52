"""How often each case was flaky, and each device at fault."""

from collections import defaultdict
from dataclasses import dataclass

from mlbench.base.text import plural
from mlbench.metrics.history.runs import FLAKY, History
from mlbench.results.run import BEST_TO_WORST

PASSED, ERROR, FAILED = map(BEST_TO_WORST.index, ("passed", "error", "failed"))


@dataclass(frozen=True)
class Flakiness:
    case: str
    flaky: int
    """Runs in which it passed only on a retry, or failed at a commit where it also passed."""
    runs: int
    """That judged it."""

    @property
    def rate(self) -> float:
        return self.flaky / max(self.runs, 1)

    def __str__(self) -> str:
        return f"flaky in {self.flaky:,} of {plural(self.runs, 'run')} ({self.rate:.1%})"


@dataclass(frozen=True)
class Sickness:
    device: str
    errors: int
    """Attempts that ended in a fault of the lab."""
    attempts: int
    quarantines: int

    @property
    def rate(self) -> float:
        return self.errors / max(self.attempts, 1)

    def __str__(self) -> str:
        text = (
            f"lab faults in {self.errors:,} of {plural(self.attempts, 'attempt')} ({self.rate:.1%})"
        )
        return text + (
            f", quarantined in {plural(self.quarantines, 'run')}" * bool(self.quarantines)
        )


def flakiness(history: History, case_id: str) -> Flakiness:
    stored = history.outcomes.get(case_id, ())
    outcomes = stored[1::2]
    flaky, failed = outcomes.count(FLAKY), outcomes.count(FAILED)
    runs = flaky + failed + outcomes.count(PASSED)
    if failed:
        by_commit = defaultdict(list)
        for number, outcome in zip(stored[::2], outcomes, strict=True):
            by_commit[history.runs[number].commit].append(outcome)
        by_commit.pop("", None)
        flaky += sum(each.count(FAILED) for each in by_commit.values() if {PASSED, FLAKY} & {*each})
    return Flakiness(case_id, flaky, runs)


def sickness(history: History, device: str) -> Sickness:
    counts = history.attempts
    attempts = sum(counts[device, status] for status in BEST_TO_WORST)
    return Sickness(device, counts[device, "error"], attempts, counts[device, "quarantined"])


def flaky_cases(history: History) -> list[Flakiness]:
    found = (flakiness(history, case_id) for case_id in history.outcomes)
    return sorted((each for each in found if each.flaky), key=lambda each: -each.rate)


def sick_devices(history: History) -> list[Sickness]:
    found = (sickness(history, name) for name in sorted({name for name, _ in history.attempts}))
    return sorted(
        (each for each in found if each.errors or each.quarantines), key=lambda e: -e.rate
    )
