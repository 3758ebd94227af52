"""Joins profiling runs into records, and matches the records of two builds."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from mlbench.base.secrets import masked
from mlbench.base.text import one_line
from mlbench.metrics.operators.profile import Operator, numbered
from mlbench.results.operators import ProfiledOperator

Pair = tuple[ProfiledOperator | None, ProfiledOperator | None]
"""The base's and the candidate's."""

_LONGEST_NAME = 500
_SAME_TIME = 1.25


def joined(runs: Sequence[Sequence[Operator]]) -> list[ProfiledOperator]:
    """A run gives the median of its inferences where it can, which no warm-up moves."""
    keyed = [dict(numbered(run)) for run in runs]
    every = {key: each for run in keyed for key, each in run.items()}
    totals, seen = Counter(each.name for each in every.values()), Counter[str]()
    records = []
    for key, each in every.items():
        seen[each.name] += 1
        name = f"{each.name} #{seen[each.name]}" if totals[each.name] > 1 else each.name
        records.append(
            ProfiledOperator(
                name=one_line(masked(name), _LONGEST_NAME),
                type=one_line(masked(each.type), _LONGEST_NAME),
                device=one_line(masked(each.device), _LONGEST_NAME),
                samples_ms=[_typical(run[key]) if key in run else 0 for run in keyed],
            )
        )
    return records


def _typical(operator: Operator) -> float:
    return float(f"{operator.ms if operator.median_ms is None else operator.median_ms:.6g}")


def matched(base: Sequence[ProfiledOperator], candidate: Sequence[ProfiledOperator]) -> list[Pair]:
    """By name. Converters number their names, so the rest match by name without its numbers,
    where the time is about the same too.
    """
    pairs: list[Pair] = []
    keys: tuple[tuple[Callable[[ProfiledOperator], Hashable], bool], ...] = (
        (lambda each: (each.name, each.type), False),
        (lambda each: (re.sub(r"\d+", "", each.name), each.type), True),
        (lambda each: each.name, False),
    )
    for key, same_time in keys:
        waiting: defaultdict[Hashable, deque[ProfiledOperator]] = defaultdict(deque)
        for each in base:
            waiting[key(each)].append(each)
        left = []
        for each in candidate:
            queue = waiting[key(each)]
            if queue and (not same_time or _take_as_long(queue[0], each)):
                pairs.append((queue.popleft(), each))
            else:
                left.append(each)
        base, candidate = [each for queue in waiting.values() for each in queue], left
    return [*pairs, *((each, None) for each in base), *((None, each) for each in candidate)]


def _take_as_long(one: ProfiledOperator, other: ProfiledOperator) -> bool:
    return max(one.ms, other.ms) <= _SAME_TIME * min(one.ms, other.ms)
