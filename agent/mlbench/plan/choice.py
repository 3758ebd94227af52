"""The options that pick cases, and what they come to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mlbench.plan.case import Case, Plan
from mlbench.plan.changes import changed_files, untouched
from mlbench.plan.selection import Selection, select
from mlbench.plan.shards import shard_of, shard_record
from mlbench.results.store import read_results

UNCHANGED = "none of its `paths` changed since"


@dataclass(frozen=True)
class Choice:
    settings: Sequence[str] = ()
    texts: Sequence[str] = ()
    ids: Sequence[str] = ()
    tags: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    durations: Path | None = None
    changed_since: str | None = None


def chosen(plan: Plan, choice: Choice, shared: Sequence[Path] = ()) -> Selection:
    """`shared` are the files on which every case depends: the manifests and the lab file."""
    cases = select(plan.cases, choice.texts, choice.ids, choice.tags)
    left_out: dict[Case, str] = {}
    if choice.changed_since and any(case.spec.paths for case in cases):
        changed = changed_files(plan.root, choice.changed_since)
        reason = f"{UNCHANGED} {choice.changed_since}."
        left_out = dict.fromkeys(untouched(cases, plan.root, changed, shared), reason)
    if choice.shard is None:
        return Selection(plan.name, cases, left_out)
    durations: dict[str, float] = defaultdict(float)
    for case in read_results(choice.durations).cases if choice.durations else ():
        durations[case.planned_id] += case.duration_s
    mine = shard_of(cases, *choice.shard, durations)
    return Selection(plan.name, mine, left_out, shard_record(cases, *choice.shard))
