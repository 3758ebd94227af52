"""Names the operators that account for a slowdown."""

from collections.abc import Sequence
from typing import Literal

from mlbench.base.text import all_of, one_line
from mlbench.metrics.numbers import show
from mlbench.metrics.operators.profile import CPU
from mlbench.metrics.operators.records import Pair, matched
from mlbench.metrics.operators.slowed import slowed
from mlbench.results.metric import Change, MetricResult, OperatorChange
from mlbench.results.operators import ProfiledOperator

Event = Literal["appeared", "vanished", "left-accelerator"] | None

_MS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1.0, "s": 1e3, "ms/token": 1.0}
_LEAST_SHARE = 0.05
_MOST_KEPT = 20
_MOST_IN_MESSAGE = 3
_EVENTS = {"appeared": " (new)", "left-accelerator": " (now on the CPU)"}


def is_slowdown(metric: MetricResult) -> bool:
    """Memory, sizes and start-up times get worse for reasons that no profile shows."""
    timed = metric.unit in (*_MS, "", "fps") or metric.unit.endswith("/s")
    of_inference = not metric.origin or metric.origin.figure not in ("load_ms", "first_ms")
    return timed and of_inference and bool(metric.change and metric.change.verdict == "slower")


def explained(
    metric: MetricResult, base: Sequence[ProfiledOperator], candidate: Sequence[ProfiledOperator]
) -> MetricResult:
    if not (is_slowdown(metric) and metric.change and candidate):
        return metric
    if not base:
        return _with_words(metric, "the base has no profile, so no operator can be named")
    whole, in_own_unit = _lost_ms(metric, metric.change, sum(each.ms for each in base))
    found = _changed(matched(base, candidate), whole)
    # The profiles come from other runs than the metric, and may show a little more than it does.
    net = max(whole, sum(after - before for _, before, after, _ in found), 1e-12)
    changes = [
        OperatorChange(
            name=each.name,
            type=each.type,
            base_ms=before,
            candidate_ms=after,
            share=(after - before) / net,
            event=event,
        )
        for each, before, after, event in found
    ]
    kept = sorted(changes, key=lambda each: -abs(each.share))[:_MOST_KEPT]
    kept.sort(key=lambda each: -each.share)
    change = metric.change.model_copy(update={"operators": kept})
    words = _words(kept, whole if in_own_unit else None, metric.unit)
    return _with_words(metric.model_copy(update={"change": change}), words)


def _lost_ms(metric: MetricResult, change: Change, profiled_ms: float) -> tuple[float, bool]:
    """The slowdown of one inference, and whether the metric is the time of just that."""
    scale = _MS.get(metric.unit, 0)
    lost = (metric.value - change.base_value) * scale
    if lost > 0 and change.base_value * scale <= 4 * profiled_ms <= 16 * change.base_value * scale:
        return lost, True
    ratio = change.ratio if metric.better == "lower" else 1 / change.ratio
    return (ratio - 1) * profiled_ms, False


def _changed(pairs: list[Pair], whole: float) -> list[tuple[ProfiledOperator, float, float, Event]]:
    both = [(base, candidate) for base, candidate in pairs if base and candidate]
    found: list[tuple[ProfiledOperator, float, float, Event]] = []
    for (base, candidate), longer in zip(both, slowed(both), strict=True):
        if candidate.device == CPU and base.device not in (CPU, ""):
            found.append((candidate, base.ms, candidate.ms, "left-accelerator"))
        elif longer and candidate.ms - base.ms >= _LEAST_SHARE * whole:
            found.append((candidate, base.ms, candidate.ms, None))
    # Some profilers list a very short operator in some runs only.
    found += [(new, 0, new.ms, "appeared") for old, new in pairs if new and not old and _ran(new)]
    found += [(old, old.ms, 0, "vanished") for old, new in pairs if old and not new and _ran(old)]
    return found


def _ran(operator: ProfiledOperator) -> bool:
    return min(operator.samples_ms, default=0) > 0


def _words(changes: Sequence[OperatorChange], whole_ms: float | None, unit: str) -> str:
    named = [each for each in changes if each.share >= _LEAST_SHARE][:_MOST_IN_MESSAGE]
    if not named:
        return "no operator stands out"
    names = [one_line(each.name, 60) + _EVENTS.get(each.event or "", "") for each in named]
    subject = f"{all_of(names)} {'account' if len(names) > 1 else 'accounts'}"
    if whole_ms is None:
        return f"{subject} for {min(sum(each.share for each in named), 1):.0%} of it"
    part, whole = sum(e.candidate_ms - e.base_ms for e in named) / _MS[unit], whole_ms / _MS[unit]
    amount = _short(part) if float(f"{part:.3g}") < float(f"{whole:.3g}") else "all"
    return f"{subject} for {amount} of the {_short(whole)} {unit}"


def _short(value: float) -> str:
    return show(float(f"{value:.3g}"))


def _with_words(metric: MetricResult, words: str) -> MetricResult:
    return metric.model_copy(update={"message": "; ".join(filter(None, (metric.message, words)))})
