"""`llm_bench` and `llm_demo` of MNN, with the speeds of the prompt and of generation apart."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement
from mlbench.metrics.tokens import setting, speed_in, table_rows, token_speed

_PHASES = {"prefill": "prompt", "decode": "generation"}
_DEMO = row(r"^ (?:prefill|decode)\sspeed = <tokens_per_s> tok/s")
_LENGTHS = re.compile(r"prompt=(\d+)<br>decode=(\d+)")
_NOT_SETTINGS = ("model", "modelSize", "t/s", "speed(tok/s)", "llm_demo", "loadingTime(s)")


def parse(log: Log) -> Iterator[Measurement]:
    if log.has("modelSize"):
        for cells in table_rows(log, lambda columns: "modelSize" in columns):
            yield from _of_cells(log, cells)
    for line in log.lines("prefill speed =", "decode speed ="):
        if figures := log.figures(_DEMO, line):
            yield token_speed(figures, settings={"test": _PHASES[line.split()[0]]})
        elif line.split()[0] in _PHASES and "tokens/s" not in line:
            raise broken_row(line)


def _of_cells(log: Log, cells: dict[str, str]) -> Iterator[Measurement]:
    """With `-kv true`, a cell holds both speeds."""
    speeds = cells.get("t/s", cells.get("speed(tok/s)", "")).split("<br>")
    tests = [cells.get("test", "")]
    if lengths := _LENGTHS.search(cells.get("llm_demo", tests[0])):
        tests = [f"pp{lengths[1]}", f"tg{lengths[2]}"]
    elif len(speeds) == 2:
        tests = tests[0].split("+")
    if len(tests) != len(speeds):
        raise broken_row(" | ".join(cells.values()))
    settings = {key: setting(value) for key, value in cells.items() if key not in _NOT_SETTINGS}
    for test, speed in zip(tests, speeds, strict=True):
        own = {"test": test} | settings | {"test": test}  # it comes first in a label
        yield token_speed(speed_in(log, speed.strip()), cells["model"], own)
