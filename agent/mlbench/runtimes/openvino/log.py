"""`benchmark_app` of OpenVINO, in C++ or Python."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.numbers import NUMBER, scaled
from mlbench.metrics.runtime import Measurement

_STATISTICS = {
    "Median": "p50_ms",
    "Average": "latency_ms",
    "AVG": "latency_ms",
    "Avg": "latency_ms",
    "Min": "min_ms",
    "MIN": "min_ms",
    "Max": "max_ms",
    "MAX": "max_ms",
    "Latency": "latency_ms",  # before 2022, the median alone
}
_STATISTIC = re.compile(
    rf"\b(?P<label>{'|'.join(_STATISTICS)}|\d+ percentile):\s*(?P<time>{NUMBER})\s*(?P<unit>[mu]s)"
)
_COUNT = row(r"\bCount: <count> iterations")
_BEFORE = (
    row(r"(?:Compile model|Load network|Import model) took <load_ms> ms"),
    row(r"First inference took <first_ms> ms"),
)
_DEVICES = re.compile(r"Execution Devices:(.*)")
_CUES = ("Count:", " took ", "percentile:", "Execution Devices:", "Throughput:", "shape group")


def parse(log: Log) -> Iterator[Measurement]:
    if not (log.has(" iterations") and log.has("Count:") and log.has("Latency:")):
        return
    before: dict[str, float] = {}
    settings: dict[str, str | int] = {}
    results: list[tuple[dict[str, float], dict[str, str | int]]] = []
    figures: dict[str, float] | None = None
    for line in log.lines(*_CUES, *(f"{label}:" for label in _STATISTICS)):
        for pattern in _BEFORE:
            before |= log.figures(pattern, line)
        if devices := _DEVICES.search(line):
            settings = {"backend": ",".join(re.findall(r"[\w.]+", devices[1]))}
        elif count := log.figures(_COUNT, line):
            results.append((figures := before | count, settings))
            before, settings = {}, {}
        elif "Throughput:" in line or "shape group" in line:
            figures = None
        elif figures is not None and (match := _STATISTIC.search(line)):
            name = _STATISTICS.get(match["label"], f"p{match['label'].split()[0]}_ms")
            scale = 1e-3 if match["unit"] == "us" else 1
            figures.setdefault(name, scaled(log.number(match["time"]), scale))
    for figures, settings in results:
        if "latency_ms" not in figures:
            raise broken_row(f"Count: {figures['count']:.0f} iterations")
        yield Measurement(figures, settings=settings)
