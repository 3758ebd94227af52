"""Google Benchmark, as JSON or as its console table. Repetitions make one result."""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from mlbench.metrics.log import Log
from mlbench.metrics.numbers import NUMBER, finite, unreadable
from mlbench.metrics.runtime import Measurement

_IN_MS = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}
_HEADER = re.compile(r"Benchmark\s+Time\s+CPU\s+Iterations")
_TIMES = re.compile(rf"\s({NUMBER}) ([num]?s) +({NUMBER}) \2 +\d+(?:\s|$)")
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv)")


@dataclass(frozen=True)
class _Row:
    name: str
    real_ms: float = 0
    cpu_ms: float = 0
    aggregate: str = ""
    error: str = ""


def parse(log: Log) -> Iterator[Measurement]:
    for name, rows in (_by_name(_json(log)) or _by_name(_console(log))).items():
        runs = [row for row in rows if not row.aggregate]
        # With --benchmark_report_aggregates_only, the mean is all that there is.
        basis = runs or [row for row in rows if row.aggregate == "mean"]
        if errors := [row.error for row in rows if row.error]:
            yield Measurement({}, name, error=errors[0])
        elif basis:
            figures = {
                "latency_ms": statistics.mean(row.real_ms for row in basis),
                "cpu_ms": statistics.mean(row.cpu_ms for row in basis),
            } | ({"count": len(runs)} if runs else {})
            yield Measurement(figures, name, samples_ms=[row.real_ms for row in runs])


def _by_name(rows: Iterable[_Row]) -> dict[str, list[_Row]]:
    grouped: dict[str, list[_Row]] = {}
    for row in rows:
        grouped.setdefault(row.name, []).append(row)
    return grouped


def _json(log: Log) -> Iterator[_Row]:
    for record in log.objects("real_time"):
        if "time_unit" not in record or record.get("skipped"):
            continue
        name = str(record.get("run_name", record.get("name", "")))
        aggregate = str(record.get("aggregate_name", ""))
        if record.get("error_occurred"):
            yield _Row(name, error=str(record.get("error_message") or "no reason given"))
        elif aggregate in ("", "mean"):
            scale = _IN_MS.get(str(record["time_unit"]))
            if scale is None:
                raise unreadable(f'the time unit of "{name}" is none of {", ".join(_IN_MS)}.')
            real, cpu = (finite(record.get(key)) * scale for key in ("real_time", "cpu_time"))
            yield _Row(name, real, cpu, aggregate)


def _console(log: Log) -> Iterator[_Row]:
    if not any(map(_HEADER.search, log.lines("Iterations"))):
        return
    rows = list(_console_rows(log))
    names = {row.name for row in rows}
    for row in rows:
        # A benchmark may itself be called reduce_mean, but then it has no reduce_stddev.
        parts = _AGGREGATE.fullmatch(row.name)
        repeated = parts and f"{parts[1]}_stddev" in names
        yield replace(row, name=parts[1], aggregate=parts[2]) if parts and repeated else row


def _console_rows(log: Log) -> Iterator[_Row]:
    for line in log.lines("s ", "ERROR OCCURRED"):
        name, failed, message = line.partition("ERROR OCCURRED:")
        if failed:
            yield _Row(name.strip(), error=message.strip(" '") or "no reason given")
        elif times := _TIMES.search(line):
            real, cpu = (log.number(times[group]) * _IN_MS[times[2]] for group in (1, 3))
            yield _Row(line[: times.start()].strip(), real, cpu)
