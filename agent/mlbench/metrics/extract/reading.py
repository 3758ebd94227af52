"""Takes a metric's sample from one process run."""

import json
import re
import statistics
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.errors import InputError, did_you_mean
from mlbench.base.output import Output
from mlbench.base.patterns import find_all
from mlbench.base.queries import answer
from mlbench.base.text import format_size, one_line, read_json
from mlbench.metrics.log import Log, as_utf8, plain
from mlbench.metrics.numbers import finite, read_number, show, unreadable
from mlbench.metrics.runtime import Measurement, labels, measure
from mlbench.metrics.spec import MetricSpec, Pick
from mlbench.results.metric import Better

if TYPE_CHECKING:
    import regex

MISSING = "metric-missing"

_UNITS = {
    "tokens_per_s": "tokens/s",
    "ms_per_token": "ms/token",
    "per_s": "/s",
    **{unit: unit for unit in ("ns", "us", "ms", "s", "fps", "bytes")},
    **{unit.lower(): unit for unit in ("kB", "MB", "GB", "KiB", "MiB", "GiB")},
}
_ALSO_KEPT = ("load_ms", "first_ms", "peak_memory_mib")
_PICKS: dict[Pick, Callable[[Sequence[float]], float]] = {
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "min": min,
    "max": max,
    "mean": statistics.mean,
    "median": statistics.median,
    "sum": sum,
}


@dataclass(frozen=True)
class Reading:
    name: str
    value: float
    unit: str
    better: Better
    asked_for: bool = True
    """False for what a runtime prints beside the metric, which has no gate."""


@dataclass(frozen=True)
class Run:
    """What one process run left."""

    log: Output
    stdout: Output
    folder: Path
    wall_s: float
    monitored: Mapping[str, float] = field(default_factory=dict)
    """The values that its monitors gave, by name."""


def read(name: str, spec: MetricSpec, run: Run) -> list[Reading]:
    """Raises `CaseFault` rather than give nothing, or a figure in doubt."""
    if spec.wall_time:
        return [Reading(name, run.wall_s, "s", spec.better)]
    if spec.monitor:
        if spec.monitor not in run.monitored:
            hint = did_you_mean(spec.monitor, run.monitored) or "Add one to the stage's `monitors`."
            raise missing(f'no monitor gave the value "{spec.monitor}".', hint)
        unit = spec.unit or unit_of(name) or unit_of(spec.monitor)
        return [Reading(name, finite(run.monitored[spec.monitor]), unit, spec.better)]
    if spec.query:
        value = _one(_queried(spec.query, spec, run), spec.pick)
    elif spec.file:
        with as_utf8(_file(spec.file, run.folder)) as output:
            return _from_text(name, spec, [output])
    else:
        # stdout comes first for a runtime, because stderr can land in the middle of its JSON.
        return _from_text(name, spec, [run.stdout, run.log] if spec.runtime else [run.log])
    return [Reading(name, value, spec.unit or unit_of(name), spec.better)]


def unit_of(name: str) -> str:
    ends = f"_{name.lower()}".endswith
    return next((unit for suffix, unit in _UNITS.items() if ends(f"_{suffix}")), "")


def missing(message: str, remedy: str) -> CaseFault:
    return CaseFault(MISSING, message, remedy)


def _from_text(name: str, spec: MetricSpec, outputs: Sequence[Output]) -> list[Reading]:
    if spec.pattern:
        value = _one(_matched(spec.pattern, spec, outputs[0]), spec.pick)
        return [Reading(name, value, spec.unit or unit_of(name), spec.better)]
    for output in outputs:
        if found := measure(Log(output, spec.decimal), spec.runtime or "auto"):
            return list(_from_results(name, spec, [result for _, result in found]))
    tool = "any known runtime" if spec.runtime == "auto" else spec.runtime
    raise missing(
        f"{spec.file or 'the log'} has no timing from {tool}.",
        "Check that the command runs the benchmark, and that its output is not redirected.",
    )


def _file(pattern: str, folder: Path) -> Path:
    paths = [path for path in folder.glob(escape(pattern)) if path.is_file()]
    paths = paths or [path for path in folder.glob(pattern) if path.is_file()]
    if len(paths) != 1:
        found = f"{len(paths)} files match" if paths else "the command left no file"
        raise missing(f'{found} "{pattern}".', 'Make "file" name one file in the work folder.')
    return paths[0]


def _one(values: Iterable[float], pick: Pick | None) -> float:
    kept = array("d")
    for value in values:
        if pick is None and kept and value != kept[0]:
            raise unreadable(
                f"there are several values, such as {show(kept[0])} and {show(value)}.",
                f'Match only one, or set "pick" to one of: {", ".join(_PICKS)}.',
            )
        if len(kept) == limits.METRIC_MATCHES:
            raise unreadable(
                f"there are more than the limit of {limits.METRIC_MATCHES:,} values.",
                "Match the line that sums them up.",
            )
        kept.append(value)
    return finite(_PICKS[pick or "first"](kept))


def _matched(pattern: str, spec: MetricSpec, output: Output) -> Iterator[float]:
    found, rest = False, ""
    for block in output.blocks():
        text, end = rest + plain(block), 0
        for match in find_all(pattern, text):
            found, end = True, match.end()
            yield read_number(_whole_number(match), spec.decimal)
        # The last lines are searched again, for a match that goes on in the next block.
        start = text.find("\n", max(end - 1, len(text) - limits.METRIC_MATCH_BYTES, 0))
        rest = text[start + 1 :] if start >= 0 else ""
    if not found:
        raise missing(
            f"nothing in {spec.file or 'the log'} matches {one_line(pattern, 120)}",
            "Compare the pattern with what the command printed.",
        )


def _whole_number(match: "regex.Match[str]") -> str:
    """Refuses a match that is a part of a number, as `[\\d.]+` is of 12,5 or -3 or 1e-05."""
    group = "value" if "value" in match.re.groupindex else match.re.groups
    number = match[group] or ""
    start, end = match.span(group)
    before, after = match.string[max(start - 24, 0) : start], match.string[end : end + 24]
    cut_before, cut_after = r"\d\.?|\d[eE][-+]?", r"\d|[eE][-+]?\d|\.\d"
    # A comma or a dash is a separator only where the pattern itself spells it out.
    pattern = match.re.pattern
    if start == match.start() or ",(" not in pattern:
        cut_before += r"|\d,"
    if start == match.start() or "-(" not in pattern:
        cut_before += r"|(?<![\w-])[-−]"
    if "." not in number and (end == match.end() or ")," not in pattern):
        cut_after += r"|,\d"
    if number.strip() == number != "" and (
        re.search(rf"(?:{cut_before})\Z", before) or re.match(cut_after, after)
    ):
        line = before.rpartition("\n")[2] + number + after.partition("\n")[0]
        raise unreadable(
            f'the pattern takes only "{one_line(number, 40)}" of the number in '
            f'"{one_line(line, 90)}".',
            r"Let its group take all of it, as ([-+\d.,e]+) does.",
        )
    return number


def _queried(query: str, spec: MetricSpec, run: Run) -> list[float]:
    try:
        found = answer(query, _document(spec, run)).value
    except InputError as error:
        raise unreadable(error.message.replace(f"{run.folder}/", ""), error.remedy) from None
    if found is None or found == []:
        raise missing(
            f"the query {query} finds nothing in {spec.file or 'stdout'}.",
            "Compare the query with the JSON.",
        )
    return [finite(item, spec.decimal) for item in (found if isinstance(found, list) else [found])]


def _document(spec: MetricSpec, run: Run) -> Any:
    if spec.file:
        return read_json(_file(spec.file, run.folder))
    remedy = 'Print nothing else on stdout, or write the JSON to a file and name that in "file".'
    if run.stdout.size > limits.JSON_BYTES:
        limit = format_size(limits.JSON_BYTES)
        raise unreadable(f"stdout is larger than the limit of {limit} for JSON.", remedy)
    try:
        return json.loads(run.stdout.head(limits.JSON_BYTES).removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise unreadable(f"stdout is not JSON: {error}.", remedy) from None


def _from_results(name: str, spec: MetricSpec, results: list[Measurement]) -> Iterator[Reading]:
    named = list(zip(labels(results), results, strict=True))
    if select := spec.select:
        known = [label or result.name for label, result in named]
        named = [pair for pair in named if _is_selected(select, *pair)]
        if not named:
            raise missing(f'no result is named "{select}".', did_you_mean(select, known))
    for label, result in named:
        title = f"{name}/{one_line(label)}" if label else name
        subject = f'"{one_line(result.name, 80)}"' if result.name else "the result"
        if result.error:
            raise missing(
                f"{subject} failed: {one_line(result.error, 200)}.",
                'Mend that benchmark, or leave it out with "select".',
            )
        figure = spec.figure or result.main
        if figure not in result.figures:
            raise missing(f"{subject} has no {figure}.", f"It has: {', '.join(result.figures)}.")
        better: Better = "higher" if figure.endswith("_per_s") else "lower"
        if spec.better == "higher" != better:
            raise unreadable(f"{figure} is better when lower.", 'Remove "better".')
        yield Reading(title, result.figures[figure], unit_of(figure), better)
        for other in _ALSO_KEPT:
            if other in result.figures and spec.figure is None:
                value = result.figures[other]
                yield Reading(f"{title}.{other}", value, unit_of(other), "lower", asked_for=False)


def _is_selected(select: str, label: str, result: Measurement) -> bool:
    names = (label, result.name, str(result.settings.get("test", "")))
    return any(name == select or fnmatchcase(name, select) for name in names)
