"""Lays cases out by device."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mlbench.base.text import all_of
from mlbench.reports.findings import grouped
from mlbench.reports.traits import value_name
from mlbench.results.run import CaseResult

NO_DEVICE = "no device"
_FEW_ROWS = 12
_CASES_IN_A_CELL = 8


@dataclass(frozen=True)
class Row:
    label: str
    cells: dict[str, list[CaseResult]]
    """By device."""
    hidden: frozenset[str] = frozenset()
    """The matrix keys that the label leaves out."""

    @property
    def cases(self) -> list[CaseResult]:
        return [case for cell in self.cells.values() for case in cell]

    @property
    def red(self) -> bool:
        return any(case.red for case in self.cases)

    def tag(self, case: CaseResult) -> str:
        """What neither the row nor the column says of a case, such as `int8`."""
        unsaid = (pair for pair in case.matrix.items() if pair[0] in self.hidden)
        return " ".join(value_name(key, value) for key, value in unsaid if value != case.device)


def tag_keys(rows: Sequence[Row]) -> str:
    """The matrix keys whose values the rows' tags give, such as `precision`."""
    keys = (
        key
        for row in rows
        for case in row.cases
        for key, value in case.matrix.items()
        if key in row.hidden and value != case.device
    )
    return all_of(list(dict.fromkeys(keys)))


def natural(name: str) -> list[str]:
    """A sort key by which `phone2` comes before `phone10`."""
    return [part.rjust(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]


def device_of(case: CaseResult) -> str:
    return case.device or NO_DEVICE


def devices_of(cases: Sequence[CaseResult]) -> list[str]:
    return sorted(dict.fromkeys(map(device_of, cases)), key=lambda n: (n == NO_DEVICE, natural(n)))


def stage_rows(cases: Sequence[CaseResult]) -> list[Row]:
    stages = grouped(cases, lambda case: case.stage)
    return [Row(stage, grouped(members, device_of)) for stage, members in stages.items()]


def case_rows(cases: Sequence[CaseResult]) -> list[Row]:
    """Cases that differ only in what chose their device share a row.

    A stage that would still have many rows gets one for each value of its widest key.
    """
    rows = []
    for members in grouped(cases, lambda case: case.stage).values():
        own = _rows(members, _keys_told_by_the_column(members))
        if len(own) > _FEW_ROWS and (keys := list(members[0].matrix)):
            widest = max(keys, key=lambda key: len({case.matrix.get(key) for case in members}))
            folded = _rows(members, set(keys) - {widest}, folding=True)
            if max(len(cell) for row in folded for cell in row.cells.values()) <= _CASES_IN_A_CELL:
                own = folded
        rows += own
    return rows


def _rows(cases: Sequence[CaseResult], hidden: set[str], folding: bool = False) -> list[Row]:
    def heading(case: CaseResult) -> tuple[str, frozenset[str]]:
        if not hidden or (not folding and (case.origin or not case.device)):
            return case.planned_id, frozenset()
        shown = ",".join(
            f"{key}={value}" for key, value in case.matrix.items() if key not in hidden
        )
        return f"{case.stage}[{shown}]" if shown else case.stage, frozenset(hidden)

    rows = [
        Row(label, grouped(members, device_of), unsaid)
        for (label, unsaid), members in grouped(cases, heading).items()
    ]
    return sorted(rows, key=lambda row: natural(row.label))


def _keys_told_by_the_column(cases: Sequence[CaseResult]) -> set[str]:
    placed = [case for case in cases if case.device]
    keys = set()
    for key in placed[0].matrix if placed else ():
        pairs = {(case.device, case.matrix.get(key)) for case in placed}
        devices = {device for device, _ in pairs}
        names_the_device = all(device == value for device, value in pairs)
        # With one case on each device, any key would seem to have chosen the device.
        one_value_each = len(placed) > len(pairs) == len(devices)
        if names_the_device or (one_value_each and len({value for _, value in pairs}) > 1):
            keys.add(key)
    return keys
