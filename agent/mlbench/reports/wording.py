"""Untrusted text and figures, made fit for any report."""

from collections.abc import Sequence

from mlbench.base.secrets import masked
from mlbench.base.text import one_line
from mlbench.results.metric import Change, MetricResult

LINE_WIDTH = 1000


def safe_line(text: str, width: int = LINE_WIDTH) -> str:
    """Masks before it cuts, or half a token would slip through."""
    return one_line(masked(one_line(text)), width)


def some_of(names: Sequence[str], shown: int) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def quantity(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def percent_change(ratio: float) -> str:
    return f"{ratio - 1:+.1%}"


def interval(change: Change) -> str:
    if change.low is None or change.high is None:
        return "too few runs for an interval"
    bounds = f"{percent_change(change.low)} to {percent_change(change.high)}"
    return f"{bounds} at {change.confidence * 100:.6g}%"


def change_verdict(metric: MetricResult) -> str:
    """What became of a metric's comparison with its base; empty if none was asked for."""
    if (change := metric.change) is None:
        return f"not compared: {metric.no_baseline}" if metric.no_baseline else ""
    if change.verdict == "inconclusive" and change.runs_needed:
        unit = "pairs" if change.against == "paired" else "runs"
        return f"inconclusive, needs about {change.runs_needed:,} {unit}"
    return change.verdict
