"""Reshapes the case and what it needs, so that it runs at one commit or compares two."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mlbench.manifest.model import Stage
from mlbench.metrics.spec import PairedSpec
from mlbench.plan.broken_base import without_base
from mlbench.plan.case import Case, Group
from mlbench.plan.selection import with_needs

_NO_GATE = {"max": None, "min": None, "max_regression": None, "advisory": True}


def for_one_commit(
    cases: Sequence[Case], out: Path, change: Callable[[Stage], Stage]
) -> list[Case]:
    """The last is the sought case, less the base of its pairs. `change` applies to the others."""
    *needed, case = cases
    if case.spec.paired:
        of_base = [each.folder for each in needed if each.of_base]
        alone = without_base(case, of_base, out, "")
        if alone and alone.spec.checks == case.spec.checks:  # so the base need not be built
            needs = (Group(g.stage, tuple(c for c in g.cases if not c.of_base)) for g in case.needs)
            case = replace(alone, needs=tuple(needs))
    case = replace(case, base=None, spec=case.spec.model_copy(update={"retries": 0}))
    changed: dict[Case, Case] = {}

    def anew(group: Group) -> Group:
        return Group(group.stage, tuple(changed[each] for each in group.cases if each in changed))

    for each in with_needs([case], [*needed, case]):
        changed[each] = replace(
            each,
            spec=each.spec if each is case else change(each.spec),
            base=each.base and change(each.base),
            needs=tuple(map(anew, each.needs)),
            gathered={folder: anew(group) for folder, group in each.gathered.items()},
        )
    return list(changed.values())


def alone(case: Case, *, once: bool, checks: bool) -> Case:
    update: dict[str, object] = {"paired": None, "cache": False, "operators": None}
    update |= {"repeat": 1} if once else {}
    update |= {} if checks else {"checks": []}
    return replace(case, spec=case.spec.model_copy(update=update))


def in_turns(old: Case, new: Case, count: int, *, profiled: bool = False) -> Case:
    """So many pairs, with no check and no gate. If `profiled`, as many as show a slowdown."""
    paired = new.spec.paired or PairedSpec(base={}, candidate={})
    metrics = {name: spec.model_copy(update=_NO_GATE) for name, spec in new.spec.metrics.items()}
    update: dict[str, object] = {
        "paired": paired.model_copy(update={"max_pairs": None if profiled else count}),
        "repeat": count,
        "metrics": metrics,
        "checks": [],
        "pull": [],
        "cache": False,
        "expect_failure": None,
    }
    update |= {} if profiled else {"operators": None}
    return replace(
        new, spec=new.spec.model_copy(update=update), base=old.spec.model_copy(update=update)
    )
