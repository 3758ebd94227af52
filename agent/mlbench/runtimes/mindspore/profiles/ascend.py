"""The files of an Ascend profile that tell which operators ran, and for how long."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from heapq import nlargest
from typing import Any

from mlbench.base.text import one_line
from mlbench.results.check import OperatorTime
from mlbench.runtimes.mindspore import limits
from mlbench.runtimes.mindspore.profiles.reading import ProfileFile

_US_PER_MS = 1000
_GPU_KEYS = {"operator", "kernel"}


@dataclass(frozen=True, slots=True)
class OperatorRun:
    name: str
    ms: float
    dynamic: bool = False


@dataclass(frozen=True)
class Timeline:
    file: str
    runs: int
    operators: int
    total_ms: float
    slowest: list[OperatorTime]
    dynamic: bool
    """Whether it shows an operator with a dynamic shape."""


def timeline_runs(file: ProfileFile) -> Iterator[OperatorRun]:
    for line, row in file.table(("op_name", "start_time(ms)", "duration(ms)")):
        file.time(row["start_time(ms)"], "the start", line)
        yield OperatorRun(row["op_name"], file.time(row["duration(ms)"], "the duration", line))


def kernel_runs(file: ProfileFile) -> Iterator[OperatorRun]:
    for line, row in file.table(("Name", "Duration(us)")):
        text = row["Duration(us)"]
        microseconds = 0 if text == "N/A" else file.time(text, "the duration", line)
        yield OperatorRun(row["Name"], microseconds / _US_PER_MS, row.get("OP State") == "dynamic")


def trace_runs(file: ProfileFile) -> Iterator[OperatorRun]:
    """The complete events of a Chrome trace."""
    for number, event in enumerate(file.items(), start=1):
        if not isinstance(event, dict):
            raise file.fault(f"event {number} is not an object")
        if event.get("ph") == "X":
            microseconds = file.time(event.get("dur"), f"the duration of event {number}")
            yield OperatorRun(str(event.get("name")), microseconds / _US_PER_MS)


def dynamic_shape_runs(file: ProfileFile) -> Iterator[OperatorRun]:
    document = file.json()
    if not isinstance(document, dict):
        raise file.fault("the top level should be an object")
    if document.keys() >= _GPU_KEYS:
        raise file.fault("a GPU wrote this profile, not an Ascend card")
    for kind, operators in document.items():
        if kind == "op_type":
            continue
        try:
            named: list[tuple[str, Any]] = [
                (name, time)
                for operator in operators
                for name, record in operator.items()
                for time in record["op_exe_time"]
            ]
        except (AttributeError, KeyError, TypeError):
            raise file.fault(f'"{kind}" should list operators with their op_exe_time') from None
        for name, time in named:
            yield OperatorRun(name, file.time(time, f"a time of {name}"), dynamic=True)


# The best account of the device's time comes first.
_READERS = {
    "output_timeline_data_*.txt": timeline_runs,
    "kernel_details.csv": kernel_runs,
    "task_time*.json": trace_runs,
    "dynamic_shape_*.json": dynamic_shape_runs,
    "trace_view.json": trace_runs,
}


def read_timelines(files: Iterable[ProfileFile]) -> list[Timeline]:
    """Parses every file, and sums up those that time operators, the best first."""
    ranked = []
    for file in files:
        name = file.name.rpartition("/")[2]
        for rank, (pattern, reader) in enumerate(_READERS.items()):
            if fnmatchcase(name, pattern):
                ranked.append((rank, _sum_up(file, reader(file))))
                break
        else:
            _parse(file)
    return [timeline for _, timeline in sorted(ranked, key=lambda pair: pair[0])]


def _parse(file: ProfileFile) -> None:
    if file.name.endswith(".json"):
        parts: Iterable[Any] = file.items() if file.is_array() else [file.json()]
    else:
        parts = file.rows() if file.name.endswith(".csv") else file.lines()
    for _ in parts:
        pass


def _sum_up(file: ProfileFile, runs: Iterable[OperatorRun]) -> Timeline:
    totals: dict[str, tuple[float, int]] = {}
    dynamic = False
    for run in runs:
        total, count = totals.get(run.name, (0.0, 0))
        totals[run.name] = (total + run.ms, count + 1)
        dynamic |= run.dynamic
        if len(totals) > limits.PROFILE_OPERATORS:
            raise file.fault(f"more than the limit of {limits.PROFILE_OPERATORS:,} operator names")
    slowest = [
        OperatorTime(name=one_line(name, 300), total_ms=total, count=count)
        for name, (total, count) in nlargest(10, totals.items(), key=lambda item: item[1])
    ]
    return Timeline(
        file=file.name,
        runs=sum(count for _, count in totals.values()),
        operators=len(totals),
        total_ms=sum(total for total, _ in totals.values()),
        slowest=slowest,
        dynamic=dynamic,
    )
