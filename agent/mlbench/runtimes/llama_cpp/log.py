"""`llama-bench` of llama.cpp, as Markdown, JSON, JSON lines or CSV."""

import csv
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.numbers import finite, scaled
from mlbench.metrics.runtime import Measurement

# The sign between the two is ±, in whatever a terminal's encoding made of it.
_SPEED = row(r"^<tokens_per_s>(?:\s[^\s\d]{1,6}\s+<stddev_tokens_per_s>)?$")
_ENDS_IN_SPEED = re.compile(r"\d\s(?:[^\x00-\x7f]{1,6}|\?+|\+/?-)\s+\d[\d.,]*\s*\|?$")
_NOT_SETTINGS = ("avg_", "stddev_", "samples_", "build_", "test_time", "cpu_info", "gpu_info")
_FIGURES = ("avg_", "stddev_")
_SEPARATORS = ",;\t"
_CSV_COLUMNS = {"avg_ts", "n_gen"}
_RENAMED = ("model_type", "backends", "n_prompt", "n_gen", "n_depth", "model_size")


def parse(log: Log) -> Iterator[Measurement]:
    yield from _table(log)
    for record in (*log.objects("avg_ts"), *_csv(log)):
        yield _of_record(record)


def _table(log: Log) -> Iterator[Measurement]:
    if not log.has(" t/s", "|t/s"):
        return
    columns: list[str] = []
    for line in map(str.strip, log.lines("|")):
        # Markdown lets a row go without its outer bars, but then only its end shows it whole.
        cells = [cell.strip() for cell in line.removeprefix("|").removesuffix("|").split("|")]
        whole = _ENDS_IN_SPEED.search(line[-80:])
        if {"model", "test", "t/s"} <= set(cells):
            columns = cells
        elif columns and line.strip(" |-:") and (line.startswith("|") or whole):
            if len(cells) != len(columns) or not (whole or line.endswith("|")):
                raise broken_row(line)
            yield _of_cells(log, dict(zip(columns, cells, strict=True)))


def _of_cells(log: Log, cells: dict[str, str]) -> Measurement:
    speed = cells.pop("t/s")
    figures = log.figures(_SPEED, speed) or {"tokens_per_s": log.number(speed)}
    name = cells.pop("model")
    settings = {"test": cells["test"]} | {
        key: _setting(value) for key, value in cells.items() if key not in ("size", "params")
    }
    return Measurement(_with_time_per_token(figures), name, settings, main="tokens_per_s")


def _csv(log: Log) -> Iterator[dict[str, str | float]]:
    """As printed, or as a spreadsheet saves it: no quotes, and its locale's separator."""
    if not log.has("avg_ts"):
        return
    columns: list[str] = []
    separator, first = ",", None
    for line in log.lines(*_SEPARATORS):
        headers = {each: _cells(line, each) for each in _SEPARATORS if "avg_ts" in line}
        if found := [each for each, names in headers.items() if {*names} >= _CSV_COLUMNS]:
            separator, columns = found[0], headers[found[0]]
        elif columns and any(cells := _cells(line, separator)):
            if len(cells) == len(columns):
                first = cells[0]
                yield {
                    name: log.number(cell) if name.startswith(_FIGURES) and "," in cell else cell
                    for name, cell in zip(columns, cells, strict=True)
                }
            elif line[0] == '"' or cells[0] == first or 2 * len(cells) > len(columns):
                raise broken_row(line)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()].strip(" ")], delimiter=separator))


def _of_record(record: Mapping[str, Any]) -> Measurement:
    figures = {
        name: scaled(finite(record[key]), scale)
        for name, key, scale in (
            ("latency_ms", "avg_ns", 1e-6),
            ("stddev_ms", "stddev_ns", 1e-6),
            ("tokens_per_s", "avg_ts", 1),
            ("stddev_tokens_per_s", "stddev_ts", 1),
        )
        if key in record
    }
    listed = record.get("samples_ns")
    samples = [finite(sample) * 1e-6 for sample in listed] if isinstance(listed, list) else []
    if samples:
        figures["count"] = len(samples)
    settings = {"test": _test_name(record), "backend": str(record.get("backends", ""))} | {
        key: _setting(str(value))
        for key, value in record.items()
        if not key.startswith(_NOT_SETTINGS) and key not in _RENAMED
    }
    name = str(record.get("model_type", ""))
    return Measurement(_with_time_per_token(figures), name, settings, samples, "tokens_per_s")


def _test_name(record: Mapping[str, Any]) -> str:
    """As the Markdown table has it, so that a metric keeps its name in every format."""
    prompt, generated, depth = (
        int(finite(record.get(key, 0))) for key in ("n_prompt", "n_gen", "n_depth")
    )
    parts = [f"{kind}{tokens}" for kind, tokens in (("pp", prompt), ("tg", generated)) if tokens]
    return "+".join(parts) + (f" @ d{depth}" if depth else "")


def _setting(text: str) -> str | int:
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 19 else text


def _with_time_per_token(figures: dict[str, float]) -> dict[str, float]:
    speed = figures["tokens_per_s"]
    return figures | ({"ms_per_token": 1000 / speed} if speed > 0 else {})
