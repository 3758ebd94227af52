"""MNN's `benchmark.out` and `MNNV2Basic.out`."""

import re
from collections.abc import Iterator

from mlbench.metrics.fallback import FallbackWatch
from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement
from mlbench.runtimes.mnn import llm_log
from mlbench.runtimes.mnn.fallback import SIGNS

_BACKEND = re.compile(r"Forward type: \**([^\s*]+)\** thread=(\d{1,9})")
_MODES = re.compile(r"\b(precision|sparsity|enableKleidiAI)=([\w.]{1,20})")
_LOOPS = row(r"Benchmarking\.\.\. loop = <count>")
_RESULT = row(r"\smax = <max_ms> ms min = <min_ms> ms avg = <latency_ms> ms")
_BASIC = row(r"\bAvg= <latency_ms> ms,(?: OpSum = \S+ ms)? min= <min_ms> ms, max= <max_ms> ms")


def parse(log: Log) -> Iterator[Measurement]:
    yield from _benchmark(log)
    yield from llm_log.parse(log)
    for line in log.lines("Avg= "):
        if figures := log.figures(_BASIC, line):
            yield Measurement(figures)
        elif "OpSum" in line:
            raise broken_row(line)


def _benchmark(log: Log) -> Iterator[Measurement]:
    loops: dict[str, float] = {}
    settings: dict[str, str | int] = {}
    seen, watch = False, FallbackWatch(SIGNS)
    for line in log.lines("Forward type:", "Benchmarking...", "[ - ]", " avg =", *watch.cues):
        watch.see(line)
        loops |= log.figures(_LOOPS, line)
        if backend := _BACKEND.search(line):
            settings = {"backend": backend[1], "threads": int(backend[2])}
            settings |= {key: int(v) if v.isdecimal() else v for key, v in _MODES.findall(line)}
        figures = log.figures(_RESULT, line) if "[ - ]" in line or settings else {}
        if figures and "[ - ]" in line:
            name = line.partition("[ - ]")[2].rpartition(" max =")[0].strip()
            placement = watch.take()
            on_cpu = {"backend": "CPU"} if placement.accelerated_percent == 0 else {}
            yield Measurement(loops | figures, name, settings | on_cpu, placement=placement)
            seen = True
        elif figures or ("[ - ]" in line and (settings or seen)):
            raise broken_row(line)
