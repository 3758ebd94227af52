"""What a pass over two tensors has found so far."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mlbench.tensors.compare.sums import Sums


class Worst(NamedTuple):
    error: float
    position: int
    expected: float
    actual: float


@dataclass(slots=True)
class Tally:
    max_errors: list[float]
    """For each measure, over the finite elements."""
    worst: dict[int, Worst] = field(default_factory=dict)
    """By the index of each measure that some finite element misses."""
    misses: int = 0
    """Finite elements that miss a measure."""
    non_finite: int = 0
    """Elements that fail for a NaN or an infinity."""
    first_non_finite: Worst | None = None
    first_bad: int | None = None
    peak: float = 0
    """The size of some large expected element; not always of the largest."""
    sums: Sums | None = None
    settled_early: bool = True
    """The last chunk passed without a division."""
    rough: bool = False
    """Some sums or worst errors come from float32, and are right to about seven digits."""

    def extend(self, later: "Tally") -> None:
        self.max_errors = list(map(max, self.max_errors, later.max_errors))
        for which, worst in later.worst.items():
            self.note_worst(which, worst)
        self.misses += later.misses
        self.non_finite += later.non_finite
        self.first_non_finite = self.first_non_finite or later.first_non_finite
        self.first_bad = later.first_bad if self.first_bad is None else self.first_bad
        self.peak = max(self.peak, later.peak)
        self.rough = self.rough or later.rough
        if self.sums and later.sums:
            self.sums.extend(later.sums)

    def note_worst(self, which: int, worst: Worst) -> None:
        if which not in self.worst or worst.error > self.worst[which].error:
            self.worst[which] = worst
