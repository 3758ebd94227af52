"""One sample of a metric: how several values become one, and which values are unsound."""

import statistics
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.metrics.numbers import finite, show, step_of, unreadable, with_step
from mlbench.metrics.spec import MetricSpec, Pick
from mlbench.results.metric import Better, Origin

MISSING = "metric-missing"

_UNITS = {
    "tokens_per_s": "tokens/s",
    "ms_per_token": "ms/token",
    "per_s": "/s",
    "temperature_c": "°C",
    "accelerated_percent": "%",
    **{unit: unit for unit in ("ns", "us", "ms", "s", "fps", "bytes")},
    **{unit.lower(): unit for unit in ("kB", "MB", "GB", "KiB", "MiB", "GiB")},
}
_TIMES = ("ns", "us", "µs", "ms", "s", "ms/token")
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
    parts: Sequence[float] = ()
    """The values of which it is the mean, the greatest or the like."""
    summed: Sequence[float] = ()
    doubts: Sequence[str] = ()
    origin: Origin | None = None


def unit_of(name: str) -> str:
    ends = f"_{name.lower()}".endswith
    return next((unit for suffix, unit in _UNITS.items() if ends(f"_{suffix}")), "")


def is_rate(unit: str) -> bool:
    return unit.endswith("/s") or unit == "fps"


def missing(message: str, remedy: str) -> CaseFault:
    return CaseFault(MISSING, message, remedy)


def picked(name: str, spec: MetricSpec, values: Iterable[float]) -> Reading:
    kept, step = array("d"), float("inf")
    for value in values:
        if spec.pick is None and kept and value != kept[0]:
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
        step = min(step, step_of(value))
    return Reading(
        name,
        with_step(finite(_PICKS[spec.pick or "first"](kept)), step),
        spec.unit or unit_of(name),
        spec.better,
        parts=() if spec.pick in (None, "sum") else kept,
        summed=kept if spec.pick == "sum" else (),
    )


def refuse_unsound(reading: Reading, spec: MetricSpec, gate: bool) -> None:
    """Tools print 0 or -1 for a run that did not happen, and either would pass any `max`."""
    is_count = spec.exact and reading.unit not in _TIMES
    if reading.value > 0 or ((spec.optional or is_count) and reading.value == 0):
        return
    found = f"{reading.name} is {show(reading.value, reading.unit)}"
    if gate:
        raise unreadable(
            f"{found}, and only values above zero have a ratio.",
            'Check that the benchmark ran. A count that may be 0 needs "exact: true".',
        )
    if spec.figure == "accelerated_percent":
        return
    if spec.min is not None or (
        spec.max is not None and spec.max <= 0 and spec.max <= reading.value
    ):
        return  # the budget says what to make of it
    if spec.max is not None or spec.runtime or reading.unit in _TIMES:
        raise unreadable(
            f"{found}, which suggests that nothing was measured.",
            'If such a value is sound, give the metric a "min" that allows it.',
        )


def doubt_parts(reading: Reading, spec: MetricSpec, gate: bool) -> list[str]:
    """Refuses such a value behind a sound-looking one too. Some zeros only earn a warning."""
    least = min([*reading.parts, *reading.summed], default=1)
    timed = bool(spec.runtime) or reading.unit in _TIMES or is_rate(reading.unit)
    judged = gate or spec.max is not None or spec.min is not None
    allowed = spec.min is not None and spec.min <= least
    may_be_zero = (spec.optional or spec.exact) and least == 0
    if least > 0 or allowed or not (timed or judged) or may_be_zero:
        return []
    if least == reading.value and not gate:
        return []  # nothing is hidden
    found = f"one of the values that make up {reading.name} is {show(least, reading.unit)}"
    remedy = 'If such a value is sound, leave it out, or give the metric a "min" that allows it.'
    flatters = reading.better == "lower" and reading.value < max(reading.parts, default=0)
    if least < 0 or (0 in reading.parts and (timed or flatters)):
        raise unreadable(f"{found}, which suggests that nothing was measured.", remedy)
    return [f"{found}. {remedy}"]
