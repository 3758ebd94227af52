"""The grid of cases by device, in the most detailed layout that fits a screen."""

from collections.abc import Sequence

from mlbench.base.text import plural
from mlbench.reports import grid, verdict
from mlbench.reports.findings import grouped
from mlbench.reports.markdown.markup import code, escape, size, table
from mlbench.reports.markdown.names import SIGNS
from mlbench.reports.wording import some_of
from mlbench.results.run import CaseResult

_WHOLE_GRID = 12  # past so many rows, those that simply passed are only counted
_ROWS = 30
_COLUMNS = 8
_TAGS = 4


def case_grid(cases: Sequence[CaseResult], room: int, join_alike: bool) -> str:
    """`join_alike` saves room for a long table of causes: rows that read the same become one."""
    legend = " · ".join(
        f"{SIGNS[name]} {verdict.OUTCOME_WORDS[name]}" for name, _ in verdict.counted(cases)
    )
    devices = grid.devices_of(cases)
    stages = grid.stage_rows(cases)
    if len(devices) <= _COLUMNS:
        for heading, rows in (("Case", _telling(grid.case_rows(cases))), ("Stage", stages)):
            lines = _lines(rows, devices, join_alike and len(rows) > _WHOLE_GRID)
            header = [heading, *(escape(device, 40) for device in devices)]
            if (
                0 < len(lines) <= _ROWS
                and size(text := table(header, "l" * len(header), lines)) <= room
            ):
                return f"{text}\n\n{legend}{_shorthand(rows)}"
    return f"{_by_stage(stages, room)}\n\n{legend}{_shorthand(stages)}"


def _shorthand(rows: list[grid.Row]) -> str:
    """Explains what follows a sign in a cell."""
    keys = grid.tag_keys([row for row in rows if row.red])
    named = [f"a name is the {keys} of a red case"] if keys else []
    several = any(len(cell) > 1 for row in rows for cell in row.cells.values())
    said = named + ["a number counts cases"] * several
    return f". After a sign, {escape(', and '.join(said), 200)}." if said else ""


def _telling(rows: list[grid.Row]) -> list[grid.Row]:
    """Empty for a large grid with nothing red, which is better counted by stage."""
    red, others = ([row for row in rows if row.red == wanted] for wanted in (True, False))
    if len(rows) <= _WHOLE_GRID or len(others) < 2:
        return rows
    rest = grouped((case for row in others for case in row.cases), grid.device_of)
    return [*red, grid.Row(f"{len(others):,} rows with nothing red", rest)] if red else []


def _lines(rows: list[grid.Row], devices: list[str], join_alike: bool) -> list[list[str]]:
    labels: dict[tuple[int, tuple[str, ...]], list[str]] = {}
    for number, row in enumerate(rows):
        cells = tuple(_cell(row, row.cells.get(device, [])) for device in devices)
        labels.setdefault((0 if join_alike else number, cells), []).append(row.label)
    return [[_label(first, len(alike)), *cells] for (_, cells), (first, *alike) in labels.items()]


def _label(first: str, alike: int) -> str:
    more = f" and {plural(alike, 'more row')} with the same cells" if alike else ""
    return code(first, in_table=True) + more


def _by_stage(stages: list[grid.Row], room: int) -> str:
    """For more devices than a page has columns: names only those with a red case."""
    rows = []
    for stage in sorted(stages, key=lambda row: not row.red)[:_ROWS]:
        red = escape(some_of(grid.devices_of([case for case in stage.cases if case.red]), 6), 200)
        row = [code(stage.label, in_table=True), str(len(stage.cells)), _cell(stage, stage.cases)]
        if (room := room - size(" | ".join([*row, red]))) < 0:
            break
        rows.append([*row, red])
    if left_out := len(stages) - len(rows):
        rows.append([f"… and {plural(left_out, 'more stage')}", "", "", ""])
    return table(["Stage", "Devices", "Result", "Red on"], "lrll", rows)


def _cell(row: grid.Row, cases: list[CaseResult]) -> str:
    """Names what is red, and counts the rest."""
    parts = []
    by_outcome = grouped(cases, verdict.outcome)
    for name, count in verdict.counted(cases):
        tags = [row.tag(case) for case in by_outcome[name] if case.red]
        if tags and all(tags):
            named = some_of(sorted(set(tags), key=grid.natural), _TAGS)
            parts.append(f"{SIGNS[name]}&nbsp;{escape(named, 100)}")
        else:
            parts.append(SIGNS[name] + (f"&nbsp;{count:,}" if len(cases) > 1 else ""))
    return " ".join(parts)
