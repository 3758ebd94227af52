"""What the benchmarks of language models have in common."""

import re
from collections.abc import Callable, Iterator, Mapping

from mlbench.metrics.log import Log, broken_row, row
from mlbench.metrics.runtime import Measurement

# The sign between the two is ±, in whatever a terminal's encoding made of it.
_SPEED = row(r"^<tokens_per_s>(?:\s[^\s\d]{1,6}\s+<stddev_tokens_per_s>)?$")
_ENDS_IN_SPEED = re.compile(r"\d\s(?:[^\x00-\x7f]{1,6}|\?+|\+/?-)\s+\d[\d.,]*\s*\|?$")


def token_speed(
    figures: Mapping[str, float], name: str = "", settings: Mapping[str, str | int] = {}
) -> Measurement:
    speed = figures["tokens_per_s"]
    per_token = {"ms_per_token": 1000 / speed} if speed > 0 else {}
    return Measurement({**figures, **per_token}, name, settings, main="tokens_per_s")


def speed_in(log: Log, cell: str) -> dict[str, float]:
    """From `370.11 ± 0.58`."""
    return log.figures(_SPEED, cell) or {"tokens_per_s": log.number(cell)}


def setting(text: str) -> str | int:
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 19 else text


def table_rows(log: Log, is_mine: Callable[[set[str]], bool]) -> Iterator[dict[str, str]]:
    """The rows of those Markdown tables of speeds whose columns `is_mine` accepts."""
    columns: list[str] = []
    for line in map(str.strip, log.lines("|")):
        # Markdown lets a row go without its outer bars, but then only its end shows it whole.
        cells = [cell.strip() for cell in line.removeprefix("|").removesuffix("|").split("|")]
        whole = _ENDS_IN_SPEED.search(line[-80:])
        if "model" in cells and {"t/s", "speed(tok/s)"} & {*cells}:
            columns = cells if is_mine({*cells}) else []
        elif columns and line.strip(" |-:") and (line.startswith("|") or whole):
            if len(cells) != len(columns) or not (whole or line.endswith("|")):
                raise broken_row(line)
            yield dict(zip(columns, cells, strict=True))
