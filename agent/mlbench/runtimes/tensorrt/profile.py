"""The table of `trtexec --dumpProfile`, and the JSON of `--exportProfile`."""

import re
from collections.abc import Iterator

from mlbench.metrics.log import Log, broken_row
from mlbench.metrics.numbers import NUMBER, finite
from mlbench.metrics.operators.profile import Operator, averaged, numbered

_HEADING = "=== Profile ("
_STAMP = re.compile(r"^(?:\[[\d/:-]+\] )?(?:\[(?P<level>[A-Z])\])?")


def read(log: Log) -> list[Operator]:
    if log.has(_HEADING):
        return averaged(map(numbered, _tables(log)))
    layers = log.objects("averageMs")
    return [Operator(str(each.get("name")), finite(each["averageMs"])) for each in layers]


def _tables(log: Log) -> Iterator[list[Operator]]:
    """The name comes first before release 8.6 and last since, and 8.4 added the median."""
    rows: list[Operator] | None = None
    pattern = None
    for line in log.lines(_HEADING, "Time", ".", ","):
        stamp = _STAMP.match(line)
        assert stamp
        text = line[stamp.end() :].strip()
        if _HEADING in text:
            rows, pattern = [], None
        elif rows is None or stamp["level"] not in ("I", None):
            continue
        elif pattern is None:
            rest = 2 if "Median" in text else 1
            times = rf"{NUMBER}\s+(?P<ms>{NUMBER})(?:\s+{NUMBER}){{{rest}}}"
            name_first = text.startswith("Layer")
            pattern = re.compile(rf"(?<=\S)\s+{times}$" if name_first else rf"^{times}\s+")
        elif not (match := pattern.search(text)):
            raise broken_row(line)
        elif (name := text[: match.start()] + text[match.end() :]) == "Total":
            yield rows
            rows = None
        else:
            rows.append(Operator(name, log.number(match["ms"])))
    if rows is not None:
        raise broken_row(f"{_HEADING}…")
