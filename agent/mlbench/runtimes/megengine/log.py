"""MegEngine's `load_and_run`. Each test case in the model gives a result."""

import re
import statistics
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement

_CUES = ("load model:", "warmup ", "warm up ", "iter ", "=== finished test")
_LOADED = row(r"\bload model: <load_ms> ms")
_WARMUP = row(r"\bwarm up \d+[:\s] <sample_ms> ms")
_ITERATION = row(r"\biter \d+/\d+: (?:e2e=)?<sample_ms> ms")
_TEST = re.compile(r"=== finished test (#\d+)")
_SUMMARY = row(
    r"=== finished test #\d+: time=<total_ms> ms avg_time=<latency_ms> ms"
    r"(?: (?:sd|sexec|standard_deviation)=<stddev_ms> ms)?(?: min=<min_ms> ms max=<max_ms> ms)?"
)
_OLD_RANGE = re.compile(r"minmax=(?P<min_ms>\d+[.,]\d+),(?P<max_ms>\d+[.,]\d+)")


def parse(log: Log) -> Iterator[Measurement]:
    if not log.has("=== finished test"):
        return
    loaded: dict[str, float] = {}
    warmups: list[float] = []
    samples: list[float] = []
    for line in log.lines(*_CUES):
        loaded |= log.figures(_LOADED, line)
        warmups += log.figures(_WARMUP, line).values()
        samples += log.figures(_ITERATION, line).values()
        if test := _TEST.search(line):
            if not (figures := log.figures(_SUMMARY, line)):
                raise broken_row(line)
            figures |= loaded | log.figures(_OLD_RANGE, line)
            if samples:
                figures["count"] = len(samples)
            if warmups:
                figures["warmup_count"] = len(warmups)
                figures["warmup_mean_ms"] = statistics.mean(warmups)
            yield Measurement(figures, settings={"test": test[1]}, samples_ms=samples)
            loaded, warmups, samples = {}, [], []
