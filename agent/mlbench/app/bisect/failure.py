"""Judges commits by whether the case fails there as it does at the bad end."""

import math
from dataclasses import dataclass

from mlbench.app.bisect.search import Side
from mlbench.app.bisect.trials import Trials

_STEADY_RUNS = 3
_FLAKY_RUNS = (20, 60)
_CHANCE = 0.003
_STEP_EVIDENCE, _SURE_EVIDENCE = 3, 12  # logarithms of odds
_MOST_RUNS = 100


@dataclass
class Failure:
    """A failure may be flaky, so the two ends say how much one run weighs."""

    trials: Trials
    last: int
    sought: str
    runs: int = 0
    failed: tuple[int, int] = (0, 0)
    """How many of `runs` failed at the good end, and at the bad."""
    was_chance: bool = False
    """The ends seemed to differ, and more runs have shown that they do not."""

    def fails(self, commit: int, number: int) -> bool | None:
        """None where something else is wrong, which hides the answer."""
        trial = self.trials.trial(commit, number)
        if self.sought in trial.failures:
            return True
        held = self.sought in trial.held or f"{self.sought.partition(':')[0]}:" in trial.held
        return False if trial.status == "passed" or held else None

    def ends_differ(self) -> bool:
        good, bad = self._count_at_ends(_STEADY_RUNS)
        if bad == _STEADY_RUNS and good in (0, bad):
            return not good
        return self._flaky_ends_differ()

    def side(self, commit: int, rigour: int) -> Side:
        if rigour > 1 and self.runs == _STEADY_RUNS:
            self.was_chance = not self._flaky_ends_differ()
        if self.was_chance:
            return "unsure"
        return self._weigh(commit, _STEP_EVIDENCE * rigour)[0]

    def confirms(self, good: int, bad: int, rigour: int, *, most: bool) -> bool:
        for commit, expected in ((bad, "bad"), (good, "good")):
            if commit not in (0, self.last):
                side, steady = self._weigh(commit, _SURE_EVIDENCE)
                if side != expected or (self.runs == _STEADY_RUNS and not steady):
                    return False
        return True

    def _count_at_ends(self, runs: int) -> tuple[int, int]:
        found = [[bool(self.fails(end, n)) for end in (0, self.last)] for n in range(runs)]
        self.runs, self.failed = runs, (sum(g for g, _ in found), sum(b for _, b in found))
        return self.failed

    def _flaky_ends_differ(self) -> bool:
        for runs in _FLAKY_RUNS:
            good, bad = self._count_at_ends(runs)
            if bad <= good:
                return False
            # Fisher's exact test: the chance that so many of the failures fall on the bad end.
            both = good + bad
            ways = sum(math.comb(runs, n) * math.comb(runs, both - n) for n in range(bad, both + 1))
            if ways / math.comb(2 * runs, both) < _CHANCE:
                return True
        return False

    def _weigh(self, commit: int, enough: float) -> tuple[Side, bool]:
        """Wald's sequential test, and whether all runs agreed."""
        good, bad = ((failed + 0.1) / (self.runs + 0.2) for failed in self.failed)
        odds, seen = 0.0, set[bool]()
        for number in range(_MOST_RUNS if bad > good else 0):
            if (fails := self.fails(commit, number)) is None:
                return "untestable", False
            seen.add(fails)
            odds += math.log(bad / good if fails else (1 - bad) / (1 - good))
            if abs(odds) >= enough:
                return "bad" if odds > 0 else "good", len(seen) == 1
        return "unsure", False
