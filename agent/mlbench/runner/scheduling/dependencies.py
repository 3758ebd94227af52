"""Tracks which jobs still wait for others."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mlbench.plan.case import Case, Group
from mlbench.results.run import CaseResult
from mlbench.runner.job import Job, outcome


class Dependencies:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._waiters: dict[Group, list[Job]] = defaultdict(list)
        self._groups_left: dict[Job, int] = {}
        for job in jobs:
            groups = {group for group in job.case.needs if group.cases}
            self._groups_left[job] = len(groups)
            for group in groups:
                self._waiters[group].append(job)
        parts = Counter(job.planned for job in jobs)
        self._groups_of: dict[Case, list[Group]] = defaultdict(list)
        self._jobs_left: Counter[Group] = Counter()
        for group in self._waiters:
            for case in group.cases:
                self._groups_of[case].append(group)
                self._jobs_left[group] += parts[case]

    def ready_at_start(self) -> list[Job]:
        return [job for job, left in self._groups_left.items() if not left]

    def settle(
        self, job: Job, result: CaseResult
    ) -> tuple[list[Job], list[tuple[Job, CaseResult]]]:
        """The jobs that can now run, and those that now never will, each with its result."""
        self._groups_left.pop(job, None)
        ready, skipped = [], []
        for group in self._groups_of.get(job.planned, ()):
            if result.status != "passed" or result.expected_failure:
                for waiter in self._waiters.pop(group, ()):
                    if self._groups_left.pop(waiter, None):
                        skipped.append((waiter, _skipped_for(waiter.case, result)))
                continue
            self._jobs_left[group] -= 1
            for waiter in () if self._jobs_left[group] else self._waiters.pop(group, ()):
                if waiter in self._groups_left:
                    self._groups_left[waiter] -= 1
                    if not self._groups_left[waiter]:
                        ready.append(waiter)
        return ready, skipped


def _skipped_for(case: Case, needed: CaseResult) -> CaseResult:
    fate = {
        "failed": "failed",
        "error": "hit a lab error",
        "skipped": "was skipped",
        "passed": "failed as expected",
    }[needed.status]
    reason = f"it needs {needed.id}, which {fate}."
    return outcome(case, "skipped", reason, blocked=needed.red or needed.blocked)
