"""Lays cases out by device."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlbench.reports.findings import grouped
from mlbench.results.run import CaseResult

NO_DEVICE = "no device"


@dataclass(frozen=True)
class Row:
    label: str
    cells: dict[str, list[CaseResult]]
    """By device."""


def device_of(case: CaseResult) -> str:
    return case.device or NO_DEVICE


def devices_of(cases: Sequence[CaseResult]) -> list[str]:
    return sorted(dict.fromkeys(map(device_of, cases)), key=lambda name: name == NO_DEVICE)


def stage_rows(cases: Sequence[CaseResult]) -> list[Row]:
    stages = grouped(cases, lambda case: case.stage)
    return [Row(stage, grouped(members, device_of)) for stage, members in stages.items()]


def case_rows(cases: Sequence[CaseResult]) -> list[Row]:
    """Cases that differ only in what chose their device share a row."""
    rows = []
    for members in grouped(cases, lambda case: case.stage).values():
        hidden = _keys_told_by_the_column(members)
        labelled: dict[str, list[CaseResult]] = {}
        for case in members:
            labelled.setdefault(_label(case, hidden), []).append(case)
        rows += [Row(label, grouped(row, device_of)) for label, row in labelled.items()]
    return rows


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


def _label(case: CaseResult, hidden: set[str]) -> str:
    if case.origin or not hidden or not case.device:
        return case.planned_id
    shown = ",".join(f"{key}={value}" for key, value in case.matrix.items() if key not in hidden)
    return f"{case.stage}[{shown}]" if shown else case.stage
