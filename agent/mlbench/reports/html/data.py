"""The JSON that the page draws: an index of all cases, and as many details as fit."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from mlbench.base.secrets import masked
from mlbench.base.text import printable
from mlbench.reports import findings, grid, verdict
from mlbench.reports.causes import GROUP_TITLES, RedCause, shared_by_failures
from mlbench.reports.findings import Finding
from mlbench.reports.html.details import Part, parts
from mlbench.reports.html.trends import Earlier, Trends
from mlbench.reports.wording import safe_line
from mlbench.results.run import CaseResult, RunResult

DATA_BYTES = 9_000_000  # with the style and the script, the page stays under 10 MB
_MESSAGE_WIDTH = 300
_REMARKS = 200
_FULL = 2000  # with less room than this, no further part is worth building
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def page_data(result: RunResult, causes: list[RedCause], history: Earlier) -> str:
    trends = Trends(result, history)
    index = _json(_index(result, causes) | {"trend": trends.runs()})
    fitting = _fitting(parts(result, causes, trends), DATA_BYTES - _size(index))
    return masked(f'{{"run":{index},"parts":{{{",".join(fitting)}}}}}')


def _fitting(candidates: Iterator[Part], room: int) -> Iterator[str]:
    patience = 2 * DATA_BYTES  # bounds the time spent on parts that turn out too large
    for key, value in candidates:
        member = f'"{key}":{_json(value)}'
        if (size := _size(member) + 1) <= room:
            room -= size
            yield member
        elif room < _FULL or (patience := patience - size) < 0:
            return


def _size(text: str) -> int:
    return len(text.encode()) + 5 * text.count("<")  # which the page spells \u003c


def _json(value: Any) -> str:
    with suppress(ValueError):  # a NaN or an infinity
        text = _encode(value)
        if text.isprintable() and "\\u" not in text and "\\r" not in text:
            return text
    return _encode(_plain(value))


def _plain(value: Any) -> Any:
    """Printable text, and numbers that JSON can hold and JavaScript's `Number` can read."""
    kind = type(value)
    if kind is str:
        return value if value.isprintable() else printable(value)
    if kind is float:
        return value if math.isfinite(value) else json.dumps(value)
    if kind is dict:
        return {_plain(key): _plain(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return [_plain(item) for item in value]
    return value


def _index(result: RunResult, causes: list[RedCause]) -> dict[str, Any]:
    """Cases are referred to by their position in `cases`."""
    position = {id(case): number for number, case in enumerate(result.cases)}
    devices = grid.devices_of(result.cases)
    column = {name: number for number, name in enumerate(devices)}
    models = {case.device: case.facts.model for case in result.cases if case.facts}
    rows = grid.case_rows(result.cases)
    tags = {id(case): row.tag(case) for row in rows for case in row.cases}

    def members(cases: Sequence[CaseResult]) -> list[int]:
        return [position[id(case)] for case in cases]

    def listed(found: list[Finding]) -> list[list[Any]]:
        return [[_short(each.message), members(each.cases)] for each in found]

    return {
        **result.model_dump(exclude={"cases", "shard", "message", "warnings", "quarantined"}),
        "status": verdict.run_status(result),
        "headline": verdict.headline(result),
        "note": _short(verdict.run_note(result), 4000),
        "shard": result.shard and f"{result.shard.index} of {result.shard.count}",
        "mostRemarks": _REMARKS,
        "words": verdict.OUTCOME_WORDS,
        "devices": devices,
        "noDevice": column.get(grid.NO_DEVICE),
        "models": [models.get(name, "") for name in devices],
        "cases": [
            [
                c.id,
                verdict.outcome(c),
                column[grid.device_of(c)],
                round(c.duration_s, 3),
                tags[id(c)],
            ]
            for c in result.cases
        ],
        # The label is null where it is the id of the row's first case.
        "rows": [[None if r.label == r.cases[0].id else r.label, members(r.cases)] for r in rows],
        "tagKeys": grid.tag_keys(rows),
        "groups": GROUP_TITLES,
        "causes": [
            [_short(c.message), members(c.cases), c.group, c.first.since, _short(c.shared)]
            for c in causes
        ],
        "shared": _short(shared_by_failures(result, causes)),
        "quarantines": list(map(_short, findings.quarantines(result)[:_REMARKS])),
        "flags": listed(findings.flags(result)[:_REMARKS]),
        "skips": listed(findings.skips(result)[:_REMARKS]),
        "noBaseline": listed(findings.missing_baselines(result)[:_REMARKS]),
        "warnings": listed(
            [Finding(line, []) for line in result.warnings[:_REMARKS]]
            + findings.warnings(result)[:_REMARKS]
        ),
    }


def _short(text: str, width: int = _MESSAGE_WIDTH) -> str:
    return text if len(text) <= width else safe_line(text, width)
