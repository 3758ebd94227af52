"""Orders stages by their `needs`, and joins cases on the matrix keys they share."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from mlbench.base.errors import did_you_mean
from mlbench.base.scalar import is_null
from mlbench.manifest.document import MistakeLog
from mlbench.manifest.expressions import AlreadyReported, ExpressionError, Lookup
from mlbench.plan.case import Case, Group
from mlbench.results.folder import CASES, FILES, NEEDS


def needed_names(stage: Any) -> list[str]:
    needs = stage.get("needs") or [] if isinstance(stage, dict) else []
    names = needs if isinstance(needs, list) else [needs]
    return list(
        dict.fromkeys(name for name in names if isinstance(name, str) and not is_null(name))
    )


def in_order(stages: Mapping[str, Any], mistakes: MistakeLog) -> list[str]:
    """As written, but with each stage after those it needs. Reports and ignores bad needs."""
    graph: dict[str, dict[str, str]] = {}
    for name, stage in stages.items():
        graph[name] = {}
        for needed in needed_names(stage):
            if (owner := needed.partition("/")[0]) in stages:
                graph[name][owner] = needed
            else:
                hint = did_you_mean(needed, (other for other in stages if other != name))
                mistakes.add(f'stage "{name}" needs the unknown stage "{needed}". {hint}', needed)
    while cycle := _a_cycle(graph):
        mistakes.add(
            f"these stages need each other in a cycle: {' → '.join(cycle)}. Remove one `needs`.",
            graph[cycle[0]].pop(cycle[1]),
        )
    ordered: dict[str, None] = {}
    pending = list(reversed(graph))
    while pending:
        if waiting := [needed for needed in graph[pending[-1]] if needed not in ordered]:
            pending += reversed(waiting)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def _a_cycle(graph: Mapping[str, Mapping[str, str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


class CaseIndex:
    """The cases of one stage, looked up by matrix values."""

    def __init__(self, stage: str, cases: Sequence[Case]) -> None:
        self.stage = stage
        self.cases = cases
        self._keys = {key for case in cases for key in case.cell}
        self._tables: dict[tuple[str, ...], Any] = {}
        self._groups: dict[Hashable, Group] = {}

    def agreeing(self, cell: Mapping[str, Hashable]) -> Group:
        shared = {key: value for key, value in cell.items() if key in self._keys}
        question = tuple(shared.items())
        if question not in self._groups:
            found = [
                position
                for keys, table in self._tables_for(tuple(shared)).items()
                for position in table.get(tuple(shared[key] for key in keys), ())
            ]
            cases = tuple(self.cases[position] for position in sorted(found))
            self._groups[question] = Group(self.stage, cases)
        return self._groups[question]

    def _tables_for(self, shared: tuple[str, ...]) -> Any:
        """One table for each set of keys, since `include` can give cells different keys."""
        if shared not in self._tables:
            tables: Any = defaultdict(lambda: defaultdict(list))
            for position, case in enumerate(self.cases):
                keys = tuple(key for key in shared if key in case.cell)
                tables[keys][tuple(case.cell[key] for key in keys)].append(position)
            self._tables[shared] = tables
        return self._tables[shared]


@dataclass(frozen=True)
class Needs(Lookup):
    """`needs` in expressions, for one cell."""

    indexes: Mapping[str, CaseIndex | None]
    """By the name that expressions use. None is a stage that has a mistake."""
    cell: Mapping[str, Hashable]
    out: Path
    gathered: dict[Path, Group] = field(default_factory=dict)

    def get(self, key: str) -> Lookup:
        if key not in self.indexes:
            hint = did_you_mean(key, self.indexes)
            raise ExpressionError(
                f'"{key}" is not in the `needs` of this stage. {hint or "Add it."}'
            )
        if (index := self.indexes[key]) is None:
            raise AlreadyReported
        return _Needed(index.agreeing(self.cell), self)


@dataclass(frozen=True)
class _Needed(Lookup):
    group: Group
    needs: Needs

    def get(self, key: str) -> str:
        stage, cases = self.group.stage, self.group.cases
        if key not in ("dir", "dirs"):
            raise ExpressionError(f'unknown variable "needs.{stage}.{key}". Use "dir" or "dirs".')
        if not cases:
            values = ", ".join(f"{name}={value}" for name, value in self.needs.cell.items())
            raise ExpressionError(
                f'no case of "{stage}" agrees with {values}. Add one, or exclude this cell.'
            )
        if key == "dirs":
            folder = self.needs.out / NEEDS / _digest(self.group) / stage.replace("/", "-")
            self.needs.gathered[folder] = self.group
            return str(folder)
        if len(cases) > 1 or cases[0].spec.device.each:
            raise ExpressionError(
                f'several cases of "{stage}" match, so needs.{stage}.dir is ambiguous. '
                f"Share its matrix keys, or use needs.{stage}.dirs."
            )
        return f"{self.needs.out}/{CASES}/{cases[0].folder}/{FILES}"


@lru_cache
def _digest(group: Group) -> str:
    folders = "/".join(case.folder for case in group.cases)
    return hashlib.sha256(folders.encode()).hexdigest()[:12]
