"""Judges commits by interleaved runs. An effect is the logarithm of a ratio, and above 0 worse."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, repeat

from mlbench.app.bisect.search import Side
from mlbench.app.bisect.trials import Figure, Trials
from mlbench.metrics.numbers import show
from mlbench.metrics.stats.sequential import Bet

_BATCH, _MOST_PAIRS = 6, 600
_PAIRS_TO_CHOOSE = 42  # after which a metric that is worse need not wait for the undecided
_CHANCE, _CHANCE_TO_GIVE_UP = 0.005, 0.02
_SLIGHT = 0.01  # what two builds of the same source can differ by
_STEP_EVIDENCE = 4.5  # the logarithm of the odds
_PRECISION = 6  # the whole change, in standard errors of its estimate
# The shares of the whole change that confirm a step, and that refute it.
_A_PART, _MOST = (0.2, 0.45), (0.5, 0.7)


@dataclass
class Slowdown:
    trials: Trials
    last: int
    figures: Mapping[str, Figure]
    metric: str = ""
    whole: float = 0
    """The effect between the two ends."""
    noise: float = 0
    steps: dict[tuple[int, int], float] = field(default_factory=dict)
    """The effects that have been confirmed."""
    others: Sequence[str] = ()
    """The other metrics that are worse at the bad end."""
    cut_short: bool = False
    """The ends stopped giving pairs before a metric was decided."""

    def ends_differ(self) -> bool:
        """Also chooses the metric: of those past their bound, if any, the one worse by most."""
        seen = {name: list[float]() for name in self.figures}
        sources = {name: self._effects(0, self.last, name) for name in seen}
        worse: set[str] = set()
        undecided = set(seen)
        for count in range(_BATCH, _MOST_PAIRS + 1, _BATCH):
            for name in sorted(undecided):
                seen[name] += islice(sources[name], _BATCH)
                self.cut_short |= len(seen[name]) < count
                if (found := self._is_worse(name, seen[name], count)) is not None:
                    undecided.remove(name)
                    worse |= {name} if found else set()
            if not undecided or (worse and count >= _PAIRS_TO_CHOOSE):
                break
        if not worse:
            return False
        sizes = {name: _centre(seen[name]) for name in sorted(worse)}
        past = [name for name in sizes if sizes[name] > math.log1p(self.figures[name].bound)]
        self.metric = max(past or sizes, key=sizes.__getitem__)
        self.others = [name for name in sizes if name != self.metric]
        effects = seen[self.metric]
        while _noise(effects) * _PRECISION > _centre(effects) * math.sqrt(len(effects)):
            if not (more := list(islice(sources[self.metric], _BATCH))):
                break
            effects += more
        self.whole = self.steps[0, self.last] = _centre(effects)
        self.noise = max(_noise(effects), self.whole / 10)
        return self.whole > 0

    def side(self, commit: int, rigour: int) -> Side:
        """Wald's sequential test of no change against the whole change. Outliers are clipped."""
        trial = self.trials.trial(commit, 0, once=True)
        if self.metric not in trial.figures or not (trial.status == "passed" or trial.over_budget):
            return "untestable"
        odds, count, reach = 0.0, 0, self.whole / 2 + 2 * self.noise
        for count, effect in enumerate(self._effects(0, commit, self.metric), start=1):
            lead = max(-reach, min(effect - self.whole / 2, reach))
            odds += lead * self.whole / self.noise**2
            if count % _BATCH == 0 and abs(odds) >= _STEP_EVIDENCE * rigour:
                return "bad" if odds > 0 else "good"
        return "unsure" if count else "untestable"

    def confirms(self, good: int, bad: int, rigour: int, *, most: bool) -> bool:
        """By runs of the two against each other, with the test that assumes nothing of noise."""
        enough, too_little = (share * self.whole for share in (_MOST if most else _A_PART))
        above, below, seen = Bet(enough, 1), Bet(too_little, -1), []
        for effect in self._effects(good, bad, self.metric):
            seen.append(effect)
            above.add(effect)
            below.add(effect)
            if len(seen) % _BATCH == 0 and above.won(_CHANCE):
                self.steps[good, bad] = _centre(seen)
                return True
            if len(seen) % _BATCH == 0 and below.won(_CHANCE_TO_GIVE_UP**rigour):
                break
        return False

    def ratio(self, good: int, bad: int) -> float | None:
        """The metric at `bad` over that at `good`. None for a count that is 0 at either."""
        if self.figures[self.metric].exact and min(map(self._exact_at, (good, bad))) <= 0:
            return None
        sign = 1 if self.figures[self.metric].better == "lower" else -1
        return math.exp(sign * self.steps[good, bad])

    def change(self, good: int, bad: int) -> str:
        if (ratio := self.ratio(good, bad)) is None:
            return f"from {show(self._exact_at(good))} to {show(self._exact_at(bad))}"
        return f"by {ratio - 1:+.1%}"

    def _exact_at(self, commit: int) -> float:
        return self.trials.trial(commit, 0, once=True).figures[self.metric].value

    def _is_worse(self, name: str, effects: Sequence[float], asked: int) -> bool | None:
        if len(effects) < asked:
            return False
        slight = min(self.figures[name].bound, _SLIGHT)
        if Bet(0, 1, effects).won(_CHANCE / len(self.figures)) and _centre(effects) > slight:
            return True
        return False if Bet(2 * slight + 1e-12, -1, effects).won(_CHANCE) else None

    def _effects(self, old: int, new: int, name: str) -> Iterator[float]:
        """One for each pair. More are measured only as they are taken."""
        sign = 1 if self.figures[name].better == "lower" else -1
        if self.figures[name].exact:
            found = [self.trials.trial(each, 0, once=True).figures.get(name) for each in (old, new)]
            if found[0] and found[1]:
                yield from repeat(sign * _effect(found[0].value, found[1].value), _MOST_PAIRS)
            return
        for start in range(0, _MOST_PAIRS, _BATCH):
            batch = self.trials.pairs(old, new, start + _BATCH).get(name, [])[start:][:_BATCH]
            if len(batch) < _BATCH:
                return
            yield from (sign * _effect(*pair) for pair in batch)


def _effect(old: float, new: float) -> float:
    """A count may be 0, which has no ratio."""
    return math.log(new / old) if min(old, new) > 0 else (new > old) - (new < old)


def _centre(effects: Sequence[float]) -> float:
    """The mean of all but the highest and the lowest fifth."""
    cut = len(effects) // 5
    return statistics.fmean(sorted(effects)[cut : len(effects) - cut])


def _noise(effects: Sequence[float]) -> float:
    middle = statistics.median(effects)
    return 1.4826 * statistics.median(abs(each - middle) for each in effects)
