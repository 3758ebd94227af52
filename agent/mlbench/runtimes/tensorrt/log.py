"""The performance summary of `trtexec`."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.numbers import NUMBER
from mlbench.metrics.runtime import Measurement

_LATENCY = re.compile(r"(?:^|\] )\s*Latency: min =")
_FIGURE = re.compile(rf"(min|max|mean|median|percentile\(([\d.]+)%\)) = ({NUMBER}) ms")
_NAMES = {"min": "min_ms", "max": "max_ms", "mean": "latency_ms", "median": "p50_ms"}


def parse(log: Log) -> Iterator[Measurement]:
    """`Latency` is that of one query, with its copies to and from the GPU."""
    for line in log.lines("Latency: min =", "&&&& FAILED TensorRT.trtexec"):
        if "&&&& FAILED" in line:
            yield Measurement({}, error="trtexec says that it failed")
        elif _LATENCY.search(line):
            figures = {
                _NAMES.get(label) or f"p{percent.replace('.', '')}_ms": log.number(time)
                for label, percent, time in _FIGURE.findall(line)
            }
            if "latency_ms" not in figures:
                raise broken_row(line)
            yield Measurement(figures)
