"""`benchncnn`, which prints milliseconds without saying so."""

import re
from collections.abc import Iterator

from mlbench.metrics.fallback import FallbackWatch
from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement
from mlbench.runtimes.ncnn.fallback import SIGNS

_CUES = ("loop_count =", "num_threads =", "gpu_device =", " min =", " avg =")
_LOOPS = row(r"\bloop_count = <count>")
_THREADS = row(r"\bnum_threads = <threads>")
_GPU = row(r"\bgpu_device = <gpu_device>")
_RESULT = row(r"\smin = <min_ms> max = <max_ms> avg = <latency_ms>")
_PART_OF_RESULT = re.compile(r"  (?:min|avg) =")


def parse(log: Log) -> Iterator[Measurement]:
    loops: dict[str, float] = {}
    settings: dict[str, float] = {}
    seen, watch = False, FallbackWatch(SIGNS)
    for line in log.lines(*_CUES, *watch.cues):
        watch.see(line)
        loops |= log.figures(_LOOPS, line)
        settings |= log.figures(_THREADS, line) | log.figures(_GPU, line)
        name = line.rpartition(" min =")[0].split()[-1:]
        if name and (figures := log.figures(_RESULT, line)):
            whole = {key: int(value) for key, value in settings.items()}
            yield Measurement(loops | figures, name[0], whole, placement=watch.take())
            seen = True
        elif (seen or loops) and _PART_OF_RESULT.search(line) and " ms" not in line:
            raise broken_row(line)
