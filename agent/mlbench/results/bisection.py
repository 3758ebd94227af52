"""What `mlbench bisect` found."""

from mlbench.base.spec import Record
from mlbench.results.metric import OperatorChange


class Bisection(Record):
    culprit: str | None = None
    """The commit, when the search comes down to one."""
    candidates: list[str] = []
    """The commits of which one is to blame, oldest first. Empty when the ends do not differ."""
    skipped: list[str] = []
    """The commits that were tried and could not be judged."""
    case: str
    good: str
    bad: str
    message: str
    """What goes wrong, or why the ends do not differ."""
    metric: str = ""
    ratio: float | None = None
    """The metric at the last candidate, over that before the first."""
    whole_ratio: float | None = None
    """The metric at the bad end, over that at the good."""
    operators: list[OperatorChange] = []
    """With the stage's `operators`: those that account for `ratio`."""
    device: str = ""
    subjects: dict[str, str] = {}
    """The first line of each candidate's message."""
    reasons: dict[str, str] = {}
    """Why each skipped commit was skipped."""
    logs: str = ""
    """The folder with the log of each run."""
