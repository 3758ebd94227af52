"""What a passing case must not keep quiet about."""

from mlbench.metrics.stats.evidence import badness, margin_of, past
from mlbench.results.metric import MetricResult


def doubt(metric: MetricResult) -> str:
    """A warning for a gate that passed only for want of runs; else empty."""
    change = metric.change
    if not change or change.max_regression is None or change.verdict != "inconclusive":
        return ""
    if metric.status != "passed" or change.ratio <= 0:
        return ""
    key = "max_pairs" if change.against == "paired" else "repeat"
    remedy = f"Raise `{key}`, or block with `inconclusive: fail`."
    if change.low is None:
        return f"{metric.name} has too few runs for its gate ever to fail. {remedy}"
    if past(badness(change.ratio, metric.better), margin_of(change.max_regression, metric.better)):
        return f"{metric.name} looks worse than its bound, but the runs do not prove it. {remedy}"
    return ""
