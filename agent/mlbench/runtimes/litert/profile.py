"""The `Run Order` table of `--enable_op_profiling`, as text or CSV, and of `--use_profiler`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.operators.profile import CPU, Operator, averaged, numbered

_CUES = ("%", "=====", "Profiling Info", "nodes observed")
_NUMBER = r"-?(?:\d[\d.]*(?:,\d+)?(?:e[-+]?\d+)?|nan|inf)"
_GAP = r"(?:,? |\t)\s*"
_ROW = re.compile(
    rf"(?<=\S)(?:{_GAP}{_NUMBER}){{1,2}}{_GAP}(?P<ms>{_NUMBER})(?:{_GAP}{_NUMBER}%){{2}}"
    rf"{_GAP}{_NUMBER}{_GAP}(?P<calls>\d{{1,12}})(?:{_GAP}|,?$)"
)
_LAST_ROW = re.compile(r"%,?\s+100(?:[.,]0+)?%")  # by its cumulative share
_SETUP = ("AllocateTensors", "ModifyGraphWithDelegate")
_CONTROL_FLOW = ("WHILE", "IF", "CALL_ONCE", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE")
_ON_CPU = re.compile(r"(?i:[xy]nnpack|flex)|\((?:N[CDWH]|ND?HWC|NCHW)\w*[,)]")
_DELEGATE = re.compile(r"(?i:delegate)|^LITERT_[A-Z]|DISPATCH_OP")


def read(log: Log) -> list[Operator]:
    if not log.has("= Run Order ="):
        return []
    return averaged(map(numbered, _inferences(log)))


def _inferences(log: Log) -> Iterator[list[Operator]]:
    """One for each profile in the log, which has a table for each subgraph."""
    tables: list[list[tuple[Operator, int]]] = []
    reading = titled = starting = whole = False
    for line in log.lines(*_CUES):
        if "Profiling Info" in line:
            yield _joined(tables, titled)
            tables, titled, starting = [], True, "Initialization" in line
        elif "=====" in line:
            reading = "= Run Order =" in line and not starting
            tables += [[]] if reading else []
        elif "nodes observed" in line and not titled:
            yield _joined(tables, titled)
            tables = []
        elif reading and "%" in line and "cdf%" not in line:
            tables[-1].append(_of_row(log, line))
            whole = bool(_LAST_ROW.search(line))
    if reading and not whole:
        raise broken_row("the Run Order table")
    yield _joined(tables, titled)


def _of_row(log: Log, line: str) -> tuple[Operator, int]:
    if not (match := _ROW.search(line := line.strip())):
        raise broken_row(line)
    kind = line[: match.start()]
    name = line[match.end() :].replace("\t", ",")  # which the CSV form makes of a comma
    device = CPU
    if not _ON_CPU.search(kind):
        inner = name.startswith("Delegate/") or kind.startswith("Delegate/")
        device = "" if inner else kind if _DELEGATE.search(kind) else CPU
    return Operator(name, log.number(match["ms"]), kind, device), int(match["calls"])


def _without_enclosing_delegate(rows: list[tuple[Operator, int]]) -> list[tuple[Operator, int]]:
    """An accelerator that times its own operators has their sum as a row too."""
    delegates = {each.device for each, _ in rows} - {CPU, ""}
    if len(delegates) != 1 or all(each.device for each, _ in rows):
        return rows
    (name,) = delegates
    return [(replace(o, device=o.device or name), calls) for o, calls in rows if o.device != name]


def _joined(tables: list[list[tuple[Operator, int]]], titled: bool) -> list[Operator]:
    rows = [row for table in tables for row in table if row[0].type not in _SETUP]
    if sum(map(bool, tables)) > 1:  # the subgraphs' own tables hold the time of what calls them
        rows = [row for row in rows if row[0].type not in _CONTROL_FLOW]
    if any(each.name.startswith("Delegate/") or "Delegate/" in each.type for each, _ in rows):
        rows = [row for row in rows if row[0].type != "TfLiteXNNPackDelegate"]
    rows = _without_enclosing_delegate(rows)
    # `benchmark_model` counts the calls in one inference, and the newer profiler those of all.
    runs = 1 if titled else min((calls for _, calls in rows if calls), default=1)
    return [replace(each, ms=each.ms * calls / runs) for each, calls in rows]
