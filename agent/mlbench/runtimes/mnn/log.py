"""MNN's `benchmark.out`."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, row
from mlbench.metrics.runtime import Measurement

_BACKEND = re.compile(r"Forward type: \**([^\s*]+)\** thread=(\d{1,9})")
_LOOPS = row(r"Benchmarking\.\.\. loop = <count>")
_RESULT = row(r"\smax = <max_ms> ms min = <min_ms> ms avg = <latency_ms> ms")


def parse(log: Log) -> Iterator[Measurement]:
    loops: dict[str, float] = {}
    settings: dict[str, str | int] = {}
    for line in log.lines("Forward type:", "Benchmarking...", "[ - ]"):
        loops |= log.figures(_LOOPS, line)
        if backend := _BACKEND.search(line):
            settings = {"backend": backend[1], "threads": int(backend[2])}
        if figures := log.figures(_RESULT, line):
            name = line.partition("[ - ]")[2].rpartition(" max =")[0].strip()
            yield Measurement(loops | figures, name, settings)
