"""Untrusted text and figures, made fit for any report."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from mlbench.base.masking import Masker
from mlbench.base.secrets import masker
from mlbench.base.text import format_duration, one_line, plural
from mlbench.results.metric import Change, MetricResult

LINE_WIDTH = 1000
_BROKEN_BUDGET = re.compile(r"[^;]{0,80} is (?:above|below) the (max|min) of [^;]*")
_OF_EXACT = {"slower": "worse", "faster": "better"}  # a size is not slow
_tokens: ContextVar[Masker | None] = ContextVar("tokens", default=None)


@contextmanager
def tokens_read_once() -> Iterator[None]:
    """For a report of many lines: searching the environment for each would be most of its cost."""
    before = _tokens.set(masker())
    try:
        yield
    finally:
        _tokens.reset(before)


def safe_line(text: str, width: int = LINE_WIDTH) -> str:
    """Masks before it cuts, or half a token would slip through."""
    secrets = _tokens.get()
    line = (masker() if secrets is None else secrets).text(one_line(text))
    return line if len(line) <= width else one_line(line, width)


def some_of(names: Sequence[str], shown: int, noun: str = "") -> str:
    """`noun` says what the rest are, where the sentence would leave that open."""
    if (rest := len(names) - shown) <= 0:
        return ", ".join(names)
    more = plural(rest, f"more {noun}") if noun else f"{rest:,} more"
    return f"{', '.join(names[:shown])} and {more}"


def duration(seconds: float) -> str:
    return format_duration(seconds) if math.isfinite(seconds) else "an unknown time"


def short_commit(commit: str) -> str:
    return safe_line(commit)[:10]


def quantity(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def percent_change(ratio: float) -> str:
    return "from 0" if ratio == math.inf else f"{ratio - 1:+.1%}"


def interval(change: Change) -> str:
    if change.confidence == 1:
        return "exact"
    if change.low is None or change.high is None:
        return "too few runs for an interval"
    bounds = f"{percent_change(change.low)} to {percent_change(change.high)}"
    return f"{bounds} at {change.confidence * 100:.6g}%"


def metric_verdict(metric: MetricResult) -> str:
    """Why it failed, if it did; a broken budget is the reason whatever the base says."""
    if metric.status != "failed":
        return change_verdict(metric)
    if broken := _BROKEN_BUDGET.search(metric.message):  # release 1.0 stores no `max` or `min`
        return f"{'over budget' if broken[1] == 'max' else 'too low'}: {broken[0].strip()}"
    blamed = metric.change and metric.change.verdict in ("slower", "inconclusive")
    return change_verdict(metric) if blamed else metric.message or "failed"


def change_verdict(metric: MetricResult) -> str:
    """What became of a metric's comparison with its base; empty if none was asked for."""
    if (change := metric.change) is None:
        return f"not compared: {metric.no_baseline}" if metric.no_baseline else ""
    if change.verdict == "inconclusive" and change.runs_needed:
        unit = "pairs" if change.against == "paired" else "runs"
        seen = f"; could see {percent_change(change.detectable)}" if change.detectable else ""
        return f"inconclusive, needs about {change.runs_needed:,} {unit}{seen}"
    word = _OF_EXACT.get(change.verdict, change.verdict) if metric.exact else change.verdict
    if change.verdict == "slower" and metric.status != "failed":
        return f"{word}, {'not gated' if change.max_regression is None else 'within its gate'}"
    return word
