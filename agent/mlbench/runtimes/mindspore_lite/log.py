"""`benchmark` and `benchmark_train` of MindSpore Lite."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement

_CUES = ("LoopCount", "PrepareTime", "MinRunTime", "AvgRunTime", "kernel cost")
_BEFORE = (
    row(r"\bLoopCount = <count>"),
    row(r"\bWarmUpLoopCount = <warmup_count>"),
    row(r"\bPrepareTime = <load_ms> ms"),
)
_MODEL = re.compile(r"Model = (.{0,500}?), [Nn]umThreads = (\d{1,9})")
# The tool's own logger repeats this line without units, which keeps the copy from matching.
_SUMMARY = row(
    r"MinRunTime = <min_ms> ms, MaxRun[Tt]ime = <max_ms> ms, AvgRunTime = <latency_ms> ms"
)
_WITH_UNIT = re.compile(r"MinRunTime = \S+ ms, MaxRun")
_PROFILE = row(r"total time : <latency_ms> ms, kernel cost")


def parse(log: Log) -> Iterator[Measurement]:
    before: dict[str, float] = {}
    profiles: list[Measurement] = []
    summed_up = False
    for line in log.lines(*_CUES):
        for pattern in _BEFORE:
            before |= log.figures(pattern, line)
        if profile := log.figures(_PROFILE, line):
            profiles.append(Measurement(before | profile))
        if summary := log.figures(_SUMMARY, line):
            model = _MODEL.search(line)
            name, settings = (model[1], {"threads": int(model[2])}) if model else ("", {})
            yield Measurement(before | summary, name, settings)
            before, summed_up = {}, True
        elif _WITH_UNIT.search(line):
            raise broken_row(line)
    if not summed_up:  # with --timeProfiling, "total time" is the mean of one run
        yield from profiles
