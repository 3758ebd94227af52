"""What results record about a metric."""

from typing import Literal

from mlbench.base.spec import Record, Status

Better = Literal["lower", "higher"]
Verdict = Literal["slower", "faster", "unchanged", "inconclusive"]


class Change(Record):
    """A metric against its base. `slower` means worse, whichever way is better."""

    against: Literal["baseline", "paired"]
    verdict: Verdict
    ratio: float
    """Candidate over base."""
    low: float | None = None
    high: float | None = None
    """The ratio's confidence interval; null when there are too few runs for one."""
    confidence: float
    base_value: float
    base_samples: list[float]
    max_regression: float | None = None
    runs_needed: int | None = None
    """For `inconclusive`: about how many runs, or pairs, would decide it."""


class MetricResult(Record):
    name: str
    unit: str = ""
    better: Better = "lower"
    value: float
    """The median of `samples`."""
    samples: list[float]
    """One for each process run."""
    status: Status = "passed"
    message: str = ""
    """The verdict in one line, when the metric has a gate."""
    change: Change | None = None
    no_baseline: str = ""
    """Why there is no `change` although one was asked for."""
