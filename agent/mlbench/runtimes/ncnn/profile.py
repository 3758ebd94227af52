"""The line for each layer that a build with `NCNN_BENCHMARK` prints in each inference."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.numbers import NUMBER
from mlbench.metrics.operators.profile import CPU, Operator, averaged, checked, numbered

_ROW = re.compile(rf"(?<!\S)(?P<type>\S+)\s+(?P<name>\S+)\s+(?P<time>{NUMBER})(?P<unit>[mu]s) +\|")
_LOOPS = re.compile(r"\bloop_count = (\d{1,9})")
_RESULT = re.compile(r"(?<!\S)(\S+)\s+min =.* avg =")
_ROW_ENDS = ("ms    |", "us    |", "ms |", "us |")


def read(log: Log) -> list[Operator]:
    if not log.has(*_ROW_ENDS):
        return []
    models: dict[str, list[Operator]] = {}
    lines = log.lines(*_ROW_ENDS, "loop_count =", " avg =")
    loops = None
    while True:
        ending: list[str] = []
        # `benchncnn` does not mark its warm-up passes, which come first.
        inferences = _inferences(log, lines, ending)
        kept = deque(inferences, loops) if loops else None
        found = averaged(map(numbered, inferences if kept is None else kept))
        if count := ending and _LOOPS.search(ending[0]):
            loops = int(count[1])
        if found:
            result = _RESULT.search(ending[0]) if ending else None
            models[result[1] if result else ""] = found
        if not ending:
            break
    if len(models) == 1:
        return next(iter(models.values()))
    return checked(
        replace(each, name=f"{model}/{each.name}") for model in models for each in models[model]
    )


def _inferences(log: Log, lines: Iterable[str], ending: list[str]) -> Iterator[list[Operator]]:
    """Up to the next line that is no layer's, which is left in `ending`."""
    layers: dict[str, Operator] = {}
    for line in lines:
        if not (match := _ROW.search(line)):
            if _LOOPS.search(line) or _RESULT.search(line):
                ending.append(line)
                break
            if layers and "s    |" in line:
                raise broken_row(line)
            continue
        if "|" in line[: match.start("time")]:  # a row of some other table
            continue
        if match["name"] in layers:
            yield list(layers.values())
            layers = {}
        time, on_gpu = log.number(match["time"]), match["unit"] == "us"
        layers[match["name"]] = Operator(
            match["name"], time / 1000 if on_gpu else time, match["type"], "GPU" if on_gpu else CPU
        )
    if layers:
        yield list(layers.values())
