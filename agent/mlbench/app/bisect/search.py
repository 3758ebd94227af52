"""Narrows a line of commits down to where it turns bad. Commits go by their position."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Protocol

Side = Literal["good", "bad", "unsure", "untestable"]
Bracket = tuple[int, int]
"""A good commit, and a later one that is bad."""

_ROUNDS = 3
_MOST_UNSURE = 3


class Judge(Protocol):
    def side(self, commit: int, rigour: int) -> Side:
        """A quick answer, which may be wrong. A higher `rigour` takes more samples."""

    def confirms(self, good: int, bad: int, rigour: int, *, most: bool) -> bool:
        """Whether the change is beyond doubt between the two; with `most`, most of it."""


class Listener(Protocol):
    def judged(self, commit: int, side: Side, bracket: Bracket) -> None: ...

    def say(self, text: str) -> None: ...


@dataclass(frozen=True)
class Range:
    good: int
    bad: int
    untestable: frozenset[int]


def search(last: int, judge: Judge, listener: Listener) -> Range:
    """Commit 0 is known to be good, and `last` to be bad."""
    untestable: set[int] = set()
    for rigour in range(1, _ROUNDS + 1):
        *wider, found = _narrow(last, judge, rigour, untestable, listener)
        if not wider or judge.confirms(*found, rigour, most=False):
            return Range(*found, frozenset(untestable))
        listener.say("that was not confirmed, so the search goes back and takes more samples")
    sure = (each for each in reversed(wider[1:]) if judge.confirms(*each, 1, most=True))
    return Range(*next(sure, wider[0]), frozenset(untestable))


def _narrow(
    last: int, judge: Judge, rigour: int, untestable: set[int], listener: Listener
) -> list[Bracket]:
    """Every bracket on the way, from the widest."""
    trail, unsure = [(0, last)], set[int]()
    while len(unsure) < _MOST_UNSURE and (commit := _next(trail[-1], untestable | unsure)):
        side, (good, bad) = judge.side(commit, rigour), trail[-1]
        if side in ("good", "bad"):
            trail.append((commit, bad) if side == "good" else (good, commit))
        else:
            (unsure if side == "unsure" else untestable).add(commit)
        listener.judged(commit, side, trail[-1])
    return trail


def _next(bracket: Bracket, passed_over: set[int]) -> int | None:
    """The middle of the longest untried stretch, since broken commits come in runs."""
    good, bad = bracket
    marks = [good, *sorted(each for each in passed_over if good < each < bad), bad]
    start, end = max(pairwise(marks), key=lambda gap: gap[1] - gap[0])
    return (start + end) // 2 if end - start > 1 else None
