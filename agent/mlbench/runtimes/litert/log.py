"""`benchmark_model` of LiteRT and TensorFlow Lite, which counts in microseconds."""

from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement

_CUES = ("count=", "timings in us:", "footprint", "Loaded model ")
_LOOP = row(
    r"\bcount=<count> (?:first=<first_ms> curr=\S+ min=<min_ms> max=<max_ms> avg=\S+ "
    r"std=<stddev_ms>|curr=<only_ms>)"
)
_SUMMARIES = (
    row(
        r"Inference timings in us: Init: <load_ms>, First inference: <first_ms>, "
        r"Warmup \(avg\): <warmup_mean_ms>, Inference \(avg\): <latency_ms>"
    ),
    row(r"timings in us: Warmup: <warmup_mean_ms>, Init: <load_ms>, no stats: <latency_ms>"),
)
_MEMORY = (
    row(r"footprint[^:]{0,60}\(MB\): init=<init_memory_mib> overall=<peak_memory_mib>"),
    row(r"footprint \(MB\) via periodic monitoring: <peak_memory_mib>"),
)


def parse(log: Log) -> Iterator[Measurement]:
    if not log.has("timings in us:"):
        return
    name = ""
    loops: list[str] = []  # the warm-up's line and the measured one, which look alike
    result: Measurement | None = None
    figures: dict[str, float] = {}
    for line in log.lines(*_CUES):
        if "Loaded model " in line:
            name = line.partition("Loaded model ")[2].rpartition("/")[2].strip()
        elif _LOOP.search(line):
            loops = [*loops[-1:], line]
        if "timings in us:" in line and not any(each.search(line) for each in _SUMMARIES):
            raise broken_row(line)
        for pattern in _SUMMARIES:
            if summary := log.figures(pattern, line, 1e-3):
                if result:
                    yield result
                figures = _of_loops(log, loops) | summary
                result, loops = Measurement(figures, name), []
        for pattern in _MEMORY:  # printed after the summary
            figures.update(log.figures(pattern, line))
    if result:
        yield result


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
