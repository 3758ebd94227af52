"""Tracks which jobs still wait for others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from mlbench.plan.broken_base import without_base
from mlbench.plan.case import Case, Group
from mlbench.results.run import CaseResult
from mlbench.runner.job import Job
from mlbench.runner.verdict.evidence import Evidence, NeedUnmet


class Dependencies:
    def __init__(self, jobs: Sequence[Job], out: Path) -> None:
        self._out = out
        self._broken_bases: dict[Group, dict[str, CaseResult]] = defaultdict(dict)
        self._waiters: dict[Group, list[Job]] = defaultdict(list)
        self._groups_left: dict[Job, int] = {}
        for job in jobs:
            groups = {group for group in job.case.needs if group.cases}
            self._groups_left[job] = len(groups)
            for group in groups:
                self._waiters[group].append(job)
        self._unmet: dict[Job, CaseResult] = {}
        self._not_passed: dict[Group, CaseResult] = {}
        parts = Counter(job.planned for job in jobs)
        self._groups_of: dict[Case, list[Group]] = defaultdict(list)
        self._jobs_left: Counter[Group] = Counter()
        for group in self._waiters:
            for case in group.cases:
                self._groups_of[case].append(group)
                self._jobs_left[group] += parts[case]

    def ready_at_start(self) -> list[Job]:
        return [job for job, left in self._groups_left.items() if not left]

    def settle(self, job: Job, result: CaseResult) -> tuple[list[Job], list[tuple[Job, NeedUnmet]]]:
        """The jobs that can now run, and those that now never will.

        A need that was skipped on purpose decides only once the others have ended, since one that
        is red outweighs it.
        """
        self._groups_left.pop(job, None)
        ready, unmet = [], []
        blocks = result.red or result.blocked
        for group in self._groups_of.get(job.planned, ()):
            self._jobs_left[group] -= 1
            if result.broken_base:
                self._broken_bases[group][job.case.folder] = result
            elif result.status != "passed" or result.expected_failure:
                self._not_passed[group] = result
            if self._jobs_left[group] and not blocks:
                continue
            for waiter in self._waiters.pop(group, ()):
                if waiter not in self._groups_left:
                    continue
                self._groups_left[waiter] -= 1
                if group in self._not_passed:
                    self._unmet[waiter] = self._not_passed[group]
                if blocks or not self._groups_left[waiter]:
                    del self._groups_left[waiter]
                    if needed := self._unmet.pop(waiter, None) or self._do_without_base(waiter):
                        unmet.append((waiter, NeedUnmet(needed)))
                    else:
                        ready.append(waiter)
        return ready, unmet

    def _do_without_base(self, job: Job) -> CaseResult | None:
        """Takes broken builds of the base out of the job, or gives one that it cannot spare."""
        groups = (self._broken_bases.get(group, {}) for group in job.case.needs)
        if not (broken := {folder: case for each in groups for folder, case in each.items()}):
            return None
        first = next(iter(broken.values()))
        why = f"the base is broken in {first.id}."
        if (left := without_base(job.case, broken, self._out, why)) is None:
            return first
        job.evidence = Evidence(left)
        return None
