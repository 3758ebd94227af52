"""MNN's `benchmark.out`."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement

_BACKEND = re.compile(r"Forward type: \**([^\s*]+)\** thread=(\d{1,9})")
_MODES = re.compile(r"\b(precision|sparsity|enableKleidiAI)=([\w.]{1,20})")
_LOOPS = row(r"Benchmarking\.\.\. loop = <count>")
_RESULT = row(r"\smax = <max_ms> ms min = <min_ms> ms avg = <latency_ms> ms")


def parse(log: Log) -> Iterator[Measurement]:
    loops: dict[str, float] = {}
    settings: dict[str, str | int] = {}
    seen = False
    for line in log.lines("Forward type:", "Benchmarking...", "[ - ]", " avg ="):
        loops |= log.figures(_LOOPS, line)
        if backend := _BACKEND.search(line):
            settings = {"backend": backend[1], "threads": int(backend[2])}
            settings |= {key: int(v) if v.isdecimal() else v for key, v in _MODES.findall(line)}
        figures = log.figures(_RESULT, line) if "[ - ]" in line or settings else {}
        if figures and "[ - ]" in line:
            name = line.partition("[ - ]")[2].rpartition(" max =")[0].strip()
            yield Measurement(loops | figures, name, settings)
            seen = True
        elif figures or ("[ - ]" in line and (settings or seen)):
            raise broken_row(line)
