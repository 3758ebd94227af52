"""What the judges may ask about commits, and the answers."""

from typing import Literal, Protocol

from mlbench.base.spec import Record
from mlbench.results.metric import Better

Pairs = dict[str, list[tuple[float, float]]]
"""By metric: the older commit's value and the newer one's, from runs in turns on one device."""


class Figure(Record):
    value: float
    better: Better = "lower"
    bound: float
    """The stage's `max_regression`, or what stands in for it."""
    exact: bool = False


class Trial(Record):
    """One run of the case at one commit."""

    status: Literal["passed", "failed", "unbuilt"]
    message: str = ""
    failures: list[str] = []
    """Each way in which it failed, worded alike at every commit. The cause comes first."""
    held: list[str] = []
    """The ways in which it did not fail. `command:` stands for all that begin so."""
    figures: dict[str, Figure] = {}
    over_budget: list[str] = []
    """The metrics that failed, if nothing else did."""


class Trials(Protocol):
    """The same question always gets the same answer, so that a search can be taken up again."""

    def trial(self, commit: int, number: int, *, once: bool = False) -> Trial:
        """Its run of this number, from 0. `once` sets the stage's `repeat` aside."""

    def pairs(self, old: int, new: int, count: int) -> Pairs:
        """At least so many for each metric. Empty if the two cannot be measured."""
