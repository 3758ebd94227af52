"""The counters of `benchmark_app`: `-pc`, `-pcsort`, and its reports as CSV or JSON."""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.numbers import NUMBER, finite
from mlbench.metrics.operators.profile import Operator, averaged

_STATUS = r"(?:Status\.)?(?P<status>EXECUTED|NOT_RUN|OPTIMIZED_OUT)"
_PRINTED = re.compile(rf"{_STATUS}\s*layerType: (?P<type>.*?)\s*(?:execType|realTime)")
_TIME = re.compile(rf"realTime(?P<ms> \(ms\))?: (?P<time>{NUMBER})")
_LOG_LEVEL = re.compile(r"^\[ INFO \] ")
_COLUMNS = ("layerName", "execStatus", "layerType", "realTime (ms)")


class _Row(NamedTuple):
    name: str
    status: str
    type: str
    ms: float


_Rows = Iterator[_Row | None]
"""None ends the table of one infer request."""


def read(log: Log) -> list[Operator]:
    for cue, rows in (("layerType: ", _printed), ("execStatus", _csv), ('"real_time"', _json)):
        if log.has(cue):
            return averaged(_requests(rows(log)))
    return []


def _requests(rows: Iterable[_Row | None]) -> Iterator[list[tuple[Hashable, Operator]]]:
    """`-pc` cuts names short, so only their order tells some apart."""
    ran: list[tuple[Hashable, Operator]] = []
    seen = Counter[tuple[str, str]]()
    for row in rows:
        if row is None:
            yield ran
            ran, seen = [], Counter()
            continue
        seen[key := (row.name, row.type)] += 1
        if row.status.endswith("EXECUTED"):
            ran.append(((key, seen[key]), Operator(row.name, row.ms, row.type)))
    yield ran


def _printed(log: Log) -> _Rows:
    unended = ""
    for line in log.lines("layerType: ", "Total time:", "-th infer request"):
        if "layerType: " not in line:
            unended = "" if "Total time:" in line else line
            yield None
        elif (match := _PRINTED.search(line)) and (time := _TIME.search(line)):
            name = _LOG_LEVEL.sub("", line[: match.start()]).strip()
            ms = log.number(time["time"]) / (1 if time["ms"] else 1000)
            yield _Row(name, match["status"], match["type"], ms)
        else:
            raise broken_row(line)
    if unended:
        raise broken_row(unended)


def _csv(log: Log) -> _Rows:
    columns: list[str] = []
    separator = ";"
    for line in log.lines(";", ",", "\t"):
        if "execStatus" in line:
            separator = max(";,\t", key=line.count)
        read = csv.reader([line[: csv.field_size_limit()]], delimiter=separator)
        cells = [cell.strip() for cell in next(read)]
        if "execStatus" in cells:
            columns = cells if {*cells} >= {*_COLUMNS} else []
            yield None
        elif columns and any(cells):
            # The tool does not quote a name that holds the separator.
            parts = max(len(cells) - len(columns), 0) + 1
            if parts > 1 and not re.fullmatch(_STATUS, cells[1]):
                cells = [separator.join(cells[:parts]), *cells[parts:]]
            row = dict(zip(columns, cells, strict=False))
            name, status, kind, ms = (row.get(column, "") for column in _COLUMNS)
            if re.fullmatch(_STATUS, status):
                yield _Row(name, status, kind, log.number(ms))
            elif not status and name.startswith("Total"):
                columns = []
            else:
                raise broken_row(line)


def _json(log: Log) -> _Rows:
    names: set[str] = set()
    for node in log.objects("exec_type") if log.has('"node_type"') else ():
        if (name := str(node.get("name"))) in names:
            yield None
            names = set()
        names.add(name)
        status, kind = str(node.get("status")), str(node.get("node_type"))
        yield _Row(name, status, kind, finite(node.get("real_time")))
