"""`onnxruntime_perf_test`, which mixes seconds and milliseconds."""

from collections.abc import Iterator

from mlbench.base.limits import MIB
from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement

_CUES = ("time cost", "inference requests", "Total iterations", "working set size", " Latency")
_MEAN_LABEL = row(r"Average inference time cost(?: total)?:")
_MEAN = row(r"Average (?:inference )?time cost(?: total)?: <latency_ms> ms")
_ROWS = (
    (row(r"Session creation time cost: <load_ms> s"), 1000),
    (row(r"First inference time cost: <first_ms> ms"), 1),
    (row(r"Total (?:inference requests|iterations): <count>"), 1),
    (_MEAN, 1),
    (row(r"Peak working set size: <peak_bytes> bytes"), 1),
    *(
        (row(rf"\b{label} Latency(?::| is) <{label.lower()}_ms> s"), 1000)
        for label in ("Min", "Max", "P50", "P90", "P95", "P99", "P999")
    ),
)


def parse(log: Log) -> Iterator[Measurement]:
    if not log.has("Average inference time cost", "Total time cost:"):
        return
    figures: dict[str, float] = {}
    for line in log.lines(*_CUES):
        if _MEAN_LABEL.search(line) and not _MEAN.search(line):
            raise broken_row(line)
        for pattern, scale in _ROWS:
            found = log.figures(pattern, line, scale)
            if found.keys() & figures.keys():  # the next run's report has begun
                yield from _finished(figures)
                figures = {}
            figures |= found
    yield from _finished(figures)


def _finished(figures: dict[str, float]) -> Iterator[Measurement]:
    if "peak_bytes" in figures:
        figures["peak_memory_mib"] = figures.pop("peak_bytes") / MIB
    if "latency_ms" in figures:
        yield Measurement(figures)
