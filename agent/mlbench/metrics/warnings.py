"""What a passing case must not keep quiet about."""

import math
from collections.abc import Iterator

from mlbench.base.text import plural
from mlbench.metrics.extract.sample import is_rate, unit_of
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats.evidence import badness, margin_of, past
from mlbench.results.metric import MetricResult


def misleading_keys(key: str, spec: MetricSpec, metric: MetricResult, gate: bool) -> Iterator[str]:
    """Release 1.0 took these, so they are no mistakes in the manifest."""
    said_better = "better" in spec.model_fields_set
    if spec.inconclusive == "fail" and not gate:
        why = "it is advisory or optional" if spec.advisory or spec.optional else "it has no bound"
        yield f"`inconclusive: fail` has no effect on {key}: {why}."
    if said_better and spec.better != metric.better:
        yield f"`better: {spec.better}` has no effect on {key}: its runtime knows otherwise."
    if gate and not said_better and metric.better == "lower" and is_rate(metric.unit):
        yield f"{key} is in {metric.unit}, but its gate takes lower for better. Set `better`."
    if gate and metric.better == "higher" and spec.bound >= 1:
        yield f"{key} cannot fall by more than 100%, so its `max_regression` never fails."
    if spec.percentile is not None and spec.percentile not in (0, 100):
        fewest = math.ceil(100 / min(spec.percentile, 100 - spec.percentile) - 1e-9)
        if len(metric.samples) < fewest:
            runs = plural(len(metric.samples), "run")
            yield f"p{spec.percentile:g} of {key} rests on {runs}. Set `repeat: {fewest}` or more."
    if spec.percentile is not None and (spec.min is None) != (spec.max is None):
        kept = spec.percentile if spec.min is None else 100 - spec.percentile
        if kept < 50:
            yield (
                f"p{spec.percentile:g} of {key} passes with {100 - kept:g}% of the runs past its "
                f"budget. For the worst runs, write `percentile: p{100 - spec.percentile:g}`."
            )
    budget = spec.max is not None or spec.min is not None
    if budget and not spec.unit and unit_of(key) not in ("", metric.unit, "/s"):
        yield f"{key} and its budget are in {metric.unit}, whatever its name says. Rename it."


def doubt(metric: MetricResult) -> str:
    """All of the metric's warnings, or nothing."""
    return " ".join(filter(None, [*metric.warnings, _want_of_runs(metric)]))


def _want_of_runs(metric: MetricResult) -> str:
    change = metric.change
    if not change or change.max_regression is None or change.verdict != "inconclusive":
        return ""
    if metric.status != "passed" or change.ratio <= 0 or not change.runs_needed:
        return ""
    key = "max_pairs" if change.against == "paired" else "repeat"
    remedy = f"Raise `{key}`, or block with `inconclusive: fail`."
    if change.low is None:
        return f"{metric.name} has too few runs for its gate ever to fail. {remedy}"
    if past(badness(change.ratio, metric.better), margin_of(change.max_regression, metric.better)):
        return f"{metric.name} looks worse than its bound, but the runs do not prove it. {remedy}"
    return ""
