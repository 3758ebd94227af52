"""`llama-bench` of llama.cpp, as Markdown, JSON, JSON lines or CSV."""

import csv
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mlbench.metrics.fallback import CPU_BY_CHOICE, Fallback, Placement
from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.numbers import finite, scaled
from mlbench.metrics.runtime import Measurement
from mlbench.metrics.tokens import setting, speed_in, table_rows, token_speed

_NOT_SETTINGS = ("avg_", "stddev_", "samples_", "build_", "test_time", "cpu_info", "gpu_info")
_FIGURES = ("avg_", "stddev_")
_GPUS = ("CUDA", "ROCm", "Vulkan", "OpenCL", "SYCL")
_SEPARATORS = ",;\t"
_CSV_COLUMNS = {"avg_ts", "n_gen"}
_RENAMED = ("model_type", "backends", "n_prompt", "n_gen", "n_depth", "model_size")


def parse(log: Log) -> Iterator[Measurement]:
    if log.has(" t/s", "|t/s"):
        yield from (_of_cells(log, cells) for cells in table_rows(log, _is_mine))
    for record in (*log.objects("avg_ts"), *_csv(log)):
        yield _of_record(record)


def _is_mine(columns: set[str]) -> bool:
    """MNN prints a table like it, with `modelSize`."""
    return {"test", "t/s"} <= columns and "modelSize" not in columns


def _of_cells(log: Log, cells: dict[str, str]) -> Measurement:
    figures = speed_in(log, cells.pop("t/s"))
    name = cells.pop("model")
    settings = {"test": cells["test"]} | {
        key: setting(value) for key, value in cells.items() if key not in ("size", "params")
    }
    result = token_speed(figures, name, settings)
    on_cpu = _is_for_cpu(cells.get("ngl"), cells.get("dev"))
    return replace(result, placement=CPU_BY_CHOICE) if on_cpu else result


def _is_for_cpu(gpu_layers: object, devices: object) -> bool:
    return str(gpu_layers) == "0" or devices == "none"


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
        key: setting(str(value))
        for key, value in record.items()
        if not key.startswith(_NOT_SETTINGS) and key not in _RENAMED
    }
    name = str(record.get("model_type", ""))
    result = token_speed(figures, name, settings)
    return replace(result, samples_ms=samples, placement=_placement(record))


def _placement(record: Mapping[str, Any]) -> Placement:
    """`llama-bench` reports the layers that were asked for, also when it found no GPU for them."""
    if _is_for_cpu(record.get("n_gpu_layers"), record.get("devices")):
        return CPU_BY_CHOICE
    backend = next((name for name in _GPUS if name in str(record.get("backends"))), "")
    if backend and record.get("gpu_info") == "":
        message = f"{backend} finds no GPU on this device, so the model ran on the CPU"
        return Placement(Fallback("missing", message), 0)
    return Placement()


def _test_name(record: Mapping[str, Any]) -> str:
    """As the Markdown table has it, so that a metric keeps its name in every format."""
    prompt, generated, depth = (
        int(finite(record.get(key, 0))) for key in ("n_prompt", "n_gen", "n_depth")
    )
    parts = [f"{kind}{tokens}" for kind, tokens in (("pp", prompt), ("tg", generated)) if tokens]
    return "+".join(parts) + (f" @ d{depth}" if depth else "")
