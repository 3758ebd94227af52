"""`llama-bench` of llama.cpp, as Markdown, JSON, JSON lines or CSV."""

import csv
from collections.abc import Iterator, Mapping
from typing import Any

from mlbench.base.cause import CaseFault
from mlbench.metrics.log import Log, row
from mlbench.metrics.numbers import finite, unreadable
from mlbench.metrics.runtime import Measurement

# The sign between the two is ±, in whatever a terminal's encoding made of it.
_SPEED = row(r"^<tokens_per_s>(?:\s[^\s\d]{1,6}\s+<stddev_tokens_per_s>)?$")
_NOT_SETTINGS = ("avg_", "stddev_", "samples_", "build_", "test_time", "cpu_info", "gpu_info")
_RENAMED = ("model_type", "backends", "n_prompt", "n_gen", "n_depth", "model_size")


def parse(log: Log) -> Iterator[Measurement]:
    yield from _table(log)
    for record in (*log.objects("avg_ts"), *_csv(log)):
        yield _of_record(record)


def _table(log: Log) -> Iterator[Measurement]:
    if not log.has(" t/s |"):
        return
    columns: list[str] = []
    for line in log.lines("|"):
        cells = [cell.strip() for cell in line.strip().split("|")[1:-1]]
        if {"model", "test", "t/s"} <= set(cells):
            columns = cells
        elif columns and line.lstrip().startswith("|") and line.strip(" |-:"):
            if len(cells) != len(columns):
                raise _broken_row()
            yield _of_cells(log, dict(zip(columns, cells, strict=True)))


def _of_cells(log: Log, cells: dict[str, str]) -> Measurement:
    speed = cells.pop("t/s")
    figures = log.figures(_SPEED, speed) or {"tokens_per_s": log.number(speed)}
    name = cells.pop("model")
    settings = {"test": cells["test"]} | {
        key: _setting(value) for key, value in cells.items() if key not in ("size", "params")
    }
    return Measurement(_with_time_per_token(figures), name, settings, main="tokens_per_s")


def _csv(log: Log) -> Iterator[dict[str, str]]:
    for header in log.lines("build_commit,"):
        columns = header.strip().split(",")
        if "avg_ts" in columns:
            for line in (line for line in log.lines('","') if line.startswith('"')):
                cells = next(csv.reader([line[: csv.field_size_limit()]]))
                if len(cells) != len(columns):
                    raise _broken_row()
                yield dict(zip(columns, cells, strict=True))
            return


def _broken_row() -> CaseFault:
    return unreadable(
        "a row of llama-bench's table is cut off, or has other output inside it.",
        'Write the table to a file of its own, and name that in "file".',
    )


def _of_record(record: Mapping[str, Any]) -> Measurement:
    figures = {
        name: finite(record[key]) * scale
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
