"""Takes the operators from one profiling run."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from mlbench.base.errors import InputError
from mlbench.base.output import Output
from mlbench.base.search.queries import answer
from mlbench.metrics.extract.pattern import matches, whole_number
from mlbench.metrics.extract.reading import Run, document, one_file
from mlbench.metrics.extract.sample import missing
from mlbench.metrics.log import Log, as_utf8
from mlbench.metrics.numbers import finite, unreadable
from mlbench.metrics.operators.profile import (
    CPU,
    Operator,
    averaged,
    checked,
    operators_in,
    operators_of,
)
from mlbench.metrics.operators.spec import OperatorsSpec

_MS = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}


def read_operators(spec: OperatorsSpec, run: Run) -> list[Operator]:
    """Raises `CaseFault` rather than give nothing."""
    try:
        found = _found(spec, run)
    except InputError as error:
        raise unreadable(error.message.replace(f"{run.folder}/", ""), error.remedy) from None
    if not found:
        raise missing(
            f"{spec.file or 'the log'} has no time for any operator.",
            "Turn on the profiler when MLBENCH_PROFILE is set.",
        )
    return found


def _found(spec: OperatorsSpec, run: Run) -> list[Operator]:
    if spec.query:
        return _of_rows(_queried(answer(spec.query, document(spec.file, run)).value), spec)
    path = one_file(spec.file, run.folder) if spec.file else None
    if spec.runtime:
        if path:
            return operators_of(path, spec.runtime, spec.decimal)
        # stdout comes first, because stderr can land in the middle of its table.
        logs = (Log(output, spec.decimal) for output in (run.stdout, run.log))
        return next(filter(None, (operators_in(log, spec.runtime) for log in logs)), [])
    if not path:
        return _of_rows(_matched(spec.pattern or "", run.log), spec)
    with as_utf8(path) as output:
        return _of_rows(_matched(spec.pattern or "", output), spec)


def _matched(pattern: str, output: Output) -> Iterator[Mapping[str, Any]]:
    return (each.groupdict() | {"value": whole_number(each)} for each in matches(pattern, output))


def _queried(value: Any) -> Iterator[Mapping[str, Any]]:
    items = value.items() if isinstance(value, dict) else value if isinstance(value, list) else []
    for item in items:
        if isinstance(item, list | tuple) and len(item) == 2:
            yield {"name": item[0], "value": item[1]}
        elif isinstance(item, dict) and "name" in item and item.keys() & {"value", "ms"}:
            yield item
        else:
            raise unreadable(
                "the query gives something other than operators.",
                "Shape its answer, as in [].{name: op, value: time}.",
            )


def _of_rows(rows: Iterable[Mapping[str, Any]], spec: OperatorsSpec) -> list[Operator]:
    return checked(averaged(_inferences(_operator(row, spec) for row in rows)))


def _operator(row: Mapping[str, Any], spec: OperatorsSpec) -> Operator:
    value, unit = (row["value"], spec.unit) if "value" in row else (row["ms"], "ms")
    kind, device = (str(row.get(key) or "") for key in ("type", "device"))
    ms = finite(value, spec.decimal) * _MS[unit]
    return Operator(str(row["name"]).strip(), ms, kind, CPU if device.upper() == CPU else device)


def _inferences(calls: Iterable[Operator]) -> Iterator[list[tuple[Hashable, Operator]]]:
    """The first operator's name starts each inference. Other names that repeat add up."""
    inference: list[tuple[Hashable, Operator]] = []
    for call in calls:
        if inference and call.name == inference[0][0]:
            yield inference
            inference = []
        inference.append((call.name, call))
    yield inference
