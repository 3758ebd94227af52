"""What results record about a metric."""

from typing import Literal

from mlbench.base.spec import Record, Status

Better = Literal["lower", "higher"]
Against = Literal["baseline", "paired"]
Verdict = Literal["slower", "faster", "unchanged", "inconclusive"]


class OperatorChange(Record):
    """An operator's part in the change of a metric. Times are for one inference."""

    name: str
    type: str = ""
    base_ms: float = 0
    candidate_ms: float = 0
    share: float
    """Of the whole change, where 1 is all of it; negative if it moved the other way."""
    event: Literal["appeared", "vanished", "left-accelerator"] | None = None


class Step(Record):
    """A lasting change in a metric's history."""

    commit: str
    """That of the first run after the step."""
    ratio: float
    """After over before."""


class Change(Record):
    """A metric against its base. `slower` means worse, whichever way is better."""

    against: Against
    verdict: Verdict
    ratio: float
    """Candidate over base; infinite where an `exact` metric was zero."""
    low: float | None = None
    high: float | None = None
    """The ratio's confidence interval; null when there are too few runs for one."""
    confidence: float
    base_value: float
    base_samples: list[float]
    max_regression: float | None = None
    runs_needed: int | None = None
    """For `inconclusive`: about how many runs, or pairs, would decide it."""
    detectable: float | None = None
    """For `inconclusive`: the ratio nearest to 1 that would have failed four times in five."""
    base_commit: str = ""
    base_device: str = ""
    """The name of the device on which a baseline was measured."""
    other_handset: bool = False
    """That was another device of the same model."""
    operators: list[OperatorChange] = []
    """Those that account for the change."""


class Origin(Record):
    """Which of a benchmark tool's results a metric is, whatever else the log holds."""

    metric: str
    """Its key in the manifest."""
    figure: str
    name: str = ""
    settings: dict[str, str | int] = {}
    occurrence: int = 1
    """Counts the results in one log that are alike in all else."""


class MetricResult(Record):
    name: str
    unit: str = ""
    better: Better = "lower"
    value: float
    """The median of `samples`, or their `percentile`."""
    samples: list[float]
    """One for each process run."""
    percentile: float | None = None
    exact: bool = False
    """It has no noise, so one run decides."""
    status: Status = "passed"
    message: str = ""
    """The verdict in one line, when the metric has a gate."""
    max: float | None = None
    min: float | None = None
    """The budget, where the manifest sets one."""
    steps: list[Step] = []
    """The steps that its history shows on this model of device."""
    change: Change | None = None
    no_baseline: str = ""
    """Why there is no `change` although one was asked for."""
    origin: Origin | None = None
    """For a metric of a `runtime`, whose `name` depends on the other results in the log."""
    warnings: list[str] = []
    """What its gates could not see, and keys that do not act as they seem to."""
