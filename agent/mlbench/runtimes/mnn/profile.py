"""The times by operator that `timeProfile.out` and `MNNV2Basic.out` print."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.numbers import NUMBER
from mlbench.metrics.operators.profile import Operator, averaged, numbered

_AVERAGE = re.compile(rf"\[(?P<type>[^\[\]]*)\] run \d+ average cost (?P<ms>{NUMBER}) ms")
_COLUMNS = re.compile(rf"(?<=\S)\s+(?P<type>\S+)\s+(?P<ms>{NUMBER})(?:\s+{NUMBER}){{2}}$")
_TABLE_ENDS = ("Print <=", "Sort by time cost", "total time :")


def read(log: Log) -> list[Operator]:
    if log.has("Sort by node name"):
        return averaged(map(numbered, _tables(log)))
    return averaged(map(numbered, _lists(log))) if log.has(" average cost ") else []


def _operator(log: Log, line: str, match: re.Match[str] | None) -> Operator:
    if not match:
        raise broken_row(line)
    return Operator(line[: match.start()].strip(), log.number(match["ms"]), match["type"])


def _tables(log: Log) -> Iterator[list[Operator]]:
    rows: list[Operator] | None = None
    for line in map(str.strip, log.lines("Sort by", "Print <=", ".", ",")):
        if "Sort by node name" in line:
            rows = []
        elif "Node Name" in line:
            continue
        elif rows is not None and any(end in line for end in _TABLE_ENDS):
            yield rows
            rows = None
        elif rows is not None and ((match := _COLUMNS.search(line)) or "\t" in line):
            rows.append(_operator(log, line, match))
    if rows is not None:
        raise broken_row("Sort by node name…")


def _lists(log: Log) -> Iterator[list[Operator]]:
    rows: list[Operator] = []
    for line in log.lines(" average cost ", "Avg= "):
        if "Avg= " in line:
            yield rows
            rows = []
        elif "] run " in line:
            rows.append(_operator(log, line, _AVERAGE.search(line)))
    if rows and log.has("Session Resize"):  # the tool's own output, and no excerpt of it
        raise broken_row("… average cost …")
    yield rows
