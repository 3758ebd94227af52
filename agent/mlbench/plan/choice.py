"""The options that pick cases, and what they come to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.plan.case import Case, Plan
from mlbench.plan.changes import changed_files, untouched
from mlbench.plan.selection import Selection, select
from mlbench.plan.shards import shard_of, shard_record
from mlbench.results.store import read_results


@dataclass(frozen=True)
class Choice:
    settings: Sequence[str] = ()
    texts: Sequence[str] = ()
    ids: Sequence[str] = ()
    tags: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    durations: Path | None = None
    changed_since: str | None = None


def only_red(plan: Plan, choice: Choice, out: Path) -> Choice | None:
    """The choice narrowed to what is red in the output folder, or None when that is green."""
    earlier = read_results(out)
    if not earlier.exit_code:
        return None
    red = {case.planned_id for case in earlier.cases if case.red or case.blocked}
    if not red:
        raise InputError(f"{out} is red, but none of its cases is: {earlier.message}")
    asked = select(plan.cases, choice.texts, choice.ids, choice.tags)
    if not (ids := [case.id for case in asked if case.id in red]):
        raise InputError(
            f"the red cases in {out} are not among those of this manifest and selection.",
            "Give the manifest and the options of that run.",
        )
    # The folder holds one shard already: to split it again would drop red cases.
    return replace(choice, ids=ids, texts=(), tags=(), shard=None, changed_since=None)


def chosen(plan: Plan, choice: Choice, manifest: Path | None) -> Selection:
    cases = select(plan.cases, choice.texts, choice.ids, choice.tags)
    left_out: dict[Case, str] = {}
    if choice.changed_since and any(case.spec.paths for case in cases):
        changed = changed_files(plan.root, choice.changed_since)
        idle = untouched(cases, plan.root, changed)
        if manifest is None or manifest.resolve() not in changed:
            reason = f"none of its `paths` changed since {choice.changed_since}."
            left_out = dict.fromkeys(idle, reason)
    if choice.shard is None:
        return Selection(plan.name, cases, left_out)
    durations: dict[str, float] = defaultdict(float)
    for case in read_results(choice.durations).cases if choice.durations else ():
        durations[case.planned_id] += case.duration_s
    mine = shard_of(cases, *choice.shard, durations)
    return Selection(plan.name, mine, left_out, shard_record(cases, *choice.shard))
