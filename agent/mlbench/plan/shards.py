"""Splits cases between runners. The same plan and durations always give the same split."""

import hashlib
import heapq
import json
from collections.abc import Mapping, Sequence
from statistics import median

from mlbench.plan.case import Case
from mlbench.plan.selection import with_needs
from mlbench.results.run import Shard


def leaves(cases: Sequence[Case]) -> list[Case]:
    """The cases that nothing needs."""
    groups = {group for case in cases for group in case.needs}
    needed = {case for group in groups for case in group.cases}
    return [case for case in cases if case not in needed]


def shard_of(
    cases: Sequence[Case], index: int, count: int, durations: Mapping[str, float]
) -> list[Case]:
    """Gives the longest case to the least loaded shard, again and again."""
    split = leaves(cases)
    known = [durations[case.id] for case in split if durations.get(case.id)]
    usual = median(known) if known else 1.0
    weights = {case: 0 if case.spec.skip else durations.get(case.id) or usual for case in split}
    loads = [(0.0, 0, shard) for shard in range(1, min(count, len(split)) + 1)]
    mine = []
    for case in sorted(split, key=lambda case: -weights[case]):
        load, size, shard = loads[0]
        heapq.heapreplace(loads, (load + weights[case], size + 1, shard))
        if shard == index:
            mine.append(case)
    return with_needs(mine, cases)


def shard_record(cases: Sequence[Case], index: int, count: int) -> Shard:
    ids = [case.id for case in cases]
    digest = hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:16]
    return Shard(index=index, count=count, plan_digest=digest, planned=ids)
