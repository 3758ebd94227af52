"""A run's metrics in the forms that spreadsheets and benchmark trackers read."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256

from mlbench.base.text import one_line, plural
from mlbench.metrics.baseline import ran_well
from mlbench.results.metric import Better, MetricResult
from mlbench.results.run import CaseResult, RunResult

_COLUMNS = (
    *("case", "case_status", "device", "device_model", "metric", "unit", "better", "value"),
    *("min", "max", "runs", "status", "against", "verdict", "base_value", "ratio", "ratio_low"),
    *("ratio_high", "samples", "base_samples", "commit"),
)
# A spreadsheet runs the first kind as a formula, and turns the others into a number or a date.
_NOT_KEPT_AS_TEXT = re.compile(r"\s*[=+\-@＝＋－＠].*|[\d\s.,:/%e+-]*\d[\s%]*|true|false", re.I)
_BENCHER_NAME, _BENCHER_MEASURE = 1024, 64  # bytes


def _metrics(result: RunResult) -> Iterator[tuple[CaseResult, MetricResult]]:
    return ((case, metric) for case in result.cases for metric in case.metrics)


def _tracked(result: RunResult) -> Iterator[tuple[str, MetricResult]]:
    """Named by device model, so that a tracker never joins the figures of two models."""
    for case, metric in _metrics(result):
        if ran_well(case):
            model = case.facts.model if case.facts else ""
            yield (f"{case.id} on {model}" if model else case.id), metric


def _cell(value: str | float | None) -> str | float | None:
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return f"'{text}" if _NOT_KEPT_AS_TEXT.fullmatch(text) else text


def as_csv(result: RunResult) -> str:
    text = io.StringIO()
    # Quotes keep text in one cell where a spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for case, metric in _metrics(result):
        row: dict[str, str | float | None] = {
            "case": case.id,
            "case_status": case.status,
            "device": case.device,
            "device_model": case.facts.model if case.facts else None,
            "metric": metric.name,
            **metric.model_dump(include={"unit", "better", "value", "status"}),
            "min": min(metric.samples, default=None),
            "max": max(metric.samples, default=None),
            "runs": len(metric.samples),
            "samples": json.dumps(metric.samples),
            "commit": result.commit,
        }
        if change := metric.change:
            row |= change.model_dump(include={"against", "verdict", "base_value", "ratio"})
            row |= {"ratio_low": change.low, "ratio_high": change.high}
            row["base_samples"] = json.dumps(change.base_samples)
        writer.writerow(_cell(row.get(column)) for column in _COLUMNS)
    return text.getvalue()


def as_github_action_benchmark(better: Better, result: RunResult) -> str:
    """That action takes one direction for a whole file."""
    entries = [
        {
            "name": f"{name}: {metric.name}",
            "unit": metric.unit,
            "value": metric.value,
            "range": "{:g} to {:g}".format(*_range(metric)),
            "extra": f"median of {plural(len(metric.samples), 'run')}",
        }
        for name, metric in _tracked(result)
        if metric.better == better
    ]
    return json.dumps(entries, indent=2) + "\n"


def as_bencher(result: RunResult) -> str:
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for name, metric in _tracked(result):
        low, high = _range(metric)
        # With its unit, `latency` is not taken for Bencher's own measure, which is in nanoseconds.
        measure = f"{metric.name} ({metric.unit or 'no unit'})"
        measures = benchmarks.setdefault(_within(name, _BENCHER_NAME), {})
        measures[_within(measure, _BENCHER_MEASURE)] = {
            "value": metric.value,
            "lower_value": low,
            "upper_value": high,
        }
    return json.dumps(benchmarks, indent=2) + "\n"


def _range(metric: MetricResult) -> tuple[float, float]:
    return min(metric.samples, default=metric.value), max(metric.samples, default=metric.value)


def _within(name: str, size: int) -> str:
    data = name.encode(errors="replace")
    if len(data) <= size:
        return name
    return f"{data[: size - 9].decode(errors='ignore')} {sha256(data).hexdigest()[:8]}"


EXPORTS: dict[str, Callable[[RunResult], str]] = {
    "csv": as_csv,
    "github-action-benchmark": partial(as_github_action_benchmark, "lower"),
    "github-action-benchmark-bigger": partial(as_github_action_benchmark, "higher"),
    "bencher": as_bencher,
}
