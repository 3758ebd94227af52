"""`executor_runner` and `qnn_executor_runner` of ExecuTorch, which print the sum of all runs."""

from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement
from mlbench.runtimes.executorch import llm_log

_CUES = ("Model loaded in", "Iteration ", "executed successfully", "inference took")
_LOADED = row(r"Model loaded in <load_ms> ms")
_ITERATION = row(r"Iteration \d+ of \d+: <sample_ms> ms")
_TOTALS = (
    row(r"Model executed successfully <count> time\(s\) in <total_ms> ms"),
    row(r"(?:^|\s)<count> inference took <total_ms> ms, avg"),
)


def parse(log: Log) -> Iterator[Measurement]:
    yield from llm_log.parse(log)
    if not log.has("executed successfully", "inference took"):
        return
    figures: dict[str, float] = {}
    samples: list[float] = []
    for line in log.lines(*_CUES):
        figures |= log.figures(_LOADED, line)
        samples += log.figures(_ITERATION, line).values()
        if "time(s) in" in line and "successfully" in line and not _TOTALS[0].search(line):
            raise broken_row(line)
        for pattern in _TOTALS:
            total = log.figures(pattern, line)
            if total and total["count"] <= 0:
                yield Measurement({}, error="it ran no inference")
            elif total:
                figures |= total | {"latency_ms": total["total_ms"] / total["count"]}
                if samples:
                    figures |= {"min_ms": min(samples), "max_ms": max(samples)}
                yield Measurement(figures, samples_ms=samples)
                figures, samples = {}, []
