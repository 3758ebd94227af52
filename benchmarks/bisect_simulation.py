"""How often `mlbench bisect` names the right commit, in simulated histories.

Run: python benchmarks/bisect_simulation.py [--histories 200] [--first SEED]

The search and its decisions are the real ones; only the builds and the times are drawn. A history
has 64 commits after the good one, and a tenth of them do not build. A process run has 3% noise, and
one in fifty takes twice as long. The device slows by 10% over 30 pairs, cools, and starts again.
"""

import argparse
import math
import random
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

from mlbench.app.bisect.decide import decide
from mlbench.app.bisect.trials import Figure, Trial

COMMITS = 64


@dataclass(frozen=True)
class Kind:
    slowdown: float = 0
    noise: float = 0.03
    wander: float = 0
    """The spread of what each other commit does to the speed."""
    streak: int = 1
    """How many commits in a row do not build."""
    fails: tuple = (0, 0)
    """The share of runs that fail a check, before the culprit and from it on."""


KINDS = {
    "5% slower": Kind(0.05),
    "5% slower, and every commit moves it by 0.1%": Kind(0.05, wander=0.001),
    "5% slower, broken builds come six in a row": Kind(0.05, streak=6),
    "5% slower, 8% noise": Kind(0.05, noise=0.08),
    "20% slower": Kind(0.2),
    "no change": Kind(),
    "a check fails": Kind(fails=(0, 1)),
    "a check fails in half of the runs": Kind(fails=(0, 0.5)),
    "a check fails, as it did in a tenth before": Kind(fails=(0.1, 1)),
    "a check has always failed in half of the runs": Kind(fails=(0.5, 0.5)),
}


class History:
    def __init__(self, kind, seed):
        self.kind, self.coin = kind, random.Random(seed)
        self.culprit = self.coin.randint(1, COMMITS)
        self.broken = set()
        while len(self.broken) < COMMITS // 10:
            start = self.coin.randint(1, COMMITS - kind.streak)
            self.broken |= set(range(start, start + kind.streak))
        self.levels = [40.0]
        for commit in range(1, COMMITS + 1):
            step = kind.slowdown if commit == self.culprit else self.coin.gauss(0, kind.wander)
            self.levels.append(self.levels[-1] * (1 + step))
        self.runs, self.trials, self.timed = 0, {}, defaultdict(list)

    def time(self, commit):
        self.runs += 1
        heat = 1 + 0.1 * (self.runs % 200) / 60
        stall = 2 if self.coin.random() < 0.02 else 1
        return self.levels[commit] * heat * stall * math.exp(self.coin.gauss(0, self.kind.noise))

    def trial(self, commit, number, *, once=False):
        if (key := (commit, number, once)) not in self.trials:
            self.trials[key] = self._trial(commit)
        return self.trials[key]

    def _trial(self, commit):
        if commit in self.broken:
            return Trial(status="unbuilt")
        figures = {"ms": Figure(value=self.time(commit), bound=0.03)}
        if self.coin.random() < self.kind.fails[commit >= self.culprit]:
            return Trial(status="failed", failures=["check"])
        return Trial(status="passed", figures={} if any(self.kind.fails) else figures)

    def pairs(self, old, new, count):
        found = self.timed[old, new]
        if len(found) < count:
            self.time(old), self.time(new)  # the warm-up
        while len(found) < count:
            times = {each: self.time(each) for each in self.coin.sample([old, new], 2)}
            found.append((times[old], times[new]))
        return {"ms": found}

    def judged(self, *_):
        pass

    say = judged

    def outcome(self):
        found = decide(self, COMMITS, self).found
        if not self.kind.slowdown and len(set(self.kind.fails)) == 1:
            return "wrong" if found else "right"
        if found is None:
            return "missed"
        if not found.good < self.culprit <= found.bad:
            return "wrong"
        return "right" if self.broken >= set(range(found.good + 1, found.bad)) else "wider"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options, met = parser.parse_args(), True
    print("| history | right | a wider range | ends found alike | wrong | builds | runs |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, kind in KINDS.items():
        histories = [History(kind, options.first + n) for n in range(options.histories)]
        counts = Counter(history.outcome() for history in histories)
        shares = [counts[key] / len(histories) for key in ("right", "wider", "missed", "wrong")]
        builds = statistics.mean(len({key[0] for key in each.trials}) for each in histories)
        runs = statistics.mean(each.runs for each in histories)
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {name} | {cells} | {builds:.1f} | {runs:.0f} |", flush=True)
        met &= name != "5% slower" or (shares[0] >= 0.95 and shares[3] <= 0.01)
    return not met


if __name__ == "__main__":
    raise SystemExit(main())
