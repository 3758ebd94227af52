"""`benchmark_model` of LiteRT and TensorFlow Lite, which counts in microseconds.

LiteRT 2's, and `litert-benchmark`, end with a block of results in milliseconds instead.
"""

from collections.abc import Iterator

from mlbench.metrics.fallback import FallbackWatch
from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement
from mlbench.runtimes.litert.fallback import SIGNS

_CUES = ("count=", "timings in us:", "footprint", "Loaded model ")
_BLOCK_CUES = ("Model initialization:", "Warmup (", "Inference (", "Peak memory:")
_LOOP = row(
    r"\bcount=<count> (?:first=<first_ms> curr=\S+ min=<min_ms> max=<max_ms> avg=\S+ "
    r"std=<stddev_ms>|curr=<only_ms>)"
)
_LOOP_MEAN = row(r" avg=<latency_ms> std=\S+(?: p5=\S+ median=<p50_ms> p95=<p95_ms>)?")
_SUMMARIES = (
    row(
        r"Inference timings in us: Init: <load_ms>, First inference: <first_ms>, "
        r"Warmup \(avg\): <warmup_mean_ms>, Inference \(avg\): <latency_ms>"
    ),
    row(r"timings in us: Warmup: <warmup_mean_ms>, Init: <load_ms>, no stats: <latency_ms>"),
)
_BLOCK_MEAN = row(r"Inference \(avg\): <latency_ms> ms \(<count> runs\)")
_BEFORE_MEAN = (
    row(r"Model initialization: <load_ms> ms"),
    row(r"Warmup \(first\): <first_ms> ms"),
    row(r"Warmup \(avg\): <warmup_mean_ms> ms \(<warmup_count> runs\)"),
)
_AFTER_MEAN = tuple(
    row(rf"Inference \({label}\): <{name}_ms>")
    for label, name in (("min", "min"), ("max", "max"), ("median", "p50"), ("p95", "p95"))
)
_MEMORY = (
    row(r"footprint[^:]{0,60}\(MB\): init=<init_memory_mib> overall=<peak_memory_mib>"),
    row(r"footprint \(MB\) via periodic monitoring: <peak_memory_mib>"),
    row(r"Init footprint: <init_memory_mib> MB"),
    row(r"(?:Overall footprint|Peak memory): <peak_memory_mib> MB"),
)
_ROUNDING_MS = 0.006


def parse(log: Log) -> Iterator[Measurement]:
    if not log.has("timings in us:", "Inference (avg):"):
        return
    name, watch = "", FallbackWatch(SIGNS)
    loops: list[str] = []  # the warm-up's line and the measured one, which look alike
    result: Measurement | None = None
    figures: dict[str, float] = {}
    before: dict[str, float] = {}
    for line in log.lines(*_CUES, *_BLOCK_CUES, *watch.cues):
        watch.see(line)
        if "Loaded model " in line:
            name = line.partition("Loaded model ")[2].rpartition("/")[2].strip()
        elif _LOOP.search(line) and "Timings (" not in line and "Memory (" not in line:
            loops = [*loops[-1:], line]
        for pattern in _BEFORE_MEAN:
            before |= log.figures(pattern, line)
        if summary := _summary(log, line, before, loops):
            if result:
                yield result
            figures = summary
            result = Measurement(figures, name, placement=watch.take())
            loops, before = [], {}
        for pattern in _AFTER_MEAN:
            for key, value in log.figures(pattern, line).items():
                figures.setdefault(key, value)
        for pattern in _MEMORY:  # printed after the summary
            figures.update(log.figures(pattern, line))
    if result:
        yield result


def _summary(log: Log, line: str, before: dict[str, float], loops: list[str]) -> dict[str, float]:
    for pattern in _SUMMARIES:
        if summary := log.figures(pattern, line, 1e-3):
            return _of_loops(log, loops) | summary
    if summary := log.figures(_BLOCK_MEAN, line):
        # The loop's own line has three more digits.
        finer = log.figures(_LOOP_MEAN, loops[-1], 1e-3) if loops else {}
        if finer and abs(finer["latency_ms"] - summary["latency_ms"]) < _ROUNDING_MS:
            return before | summary | _of_loops(log, loops) | finer
        return before | summary
    if "timings in us:" in line or ("Inference (avg):" in line and "load_ms" in before):
        raise broken_row(line)
    return {}


def _of_loops(log: Log, loops: list[str]) -> dict[str, float]:
    figures = _of_loop(log, loops[-1]) if loops else {}
    figures.pop("first_ms", None)
    if len(loops) == 2:
        warmup = _of_loop(log, loops[0])
        figures |= {"warmup_count": warmup["count"], "first_ms": warmup["first_ms"]}
    return figures


def _of_loop(log: Log, line: str) -> dict[str, float]:
    """A loop of one iteration, or of equal ones, prints a single time."""
    figures = log.figures(_LOOP, line, 1e-3)
    if "only_ms" in figures:
        figures |= dict.fromkeys(("first_ms", "min_ms", "max_ms"), figures.pop("only_ms"))
    return figures
