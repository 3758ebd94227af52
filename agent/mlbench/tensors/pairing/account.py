"""What an alignment proves, and what it does not, in words."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from mlbench.base.text import plural
from mlbench.tensors.pairing.align import Alignment, Match
from mlbench.tensors.pairing.anchors import beyond_chance
from mlbench.tensors.pairing.distances import SAME_TENSOR, tamed
from mlbench.tensors.pairing.sketch import Sketch
from mlbench.tensors.wording import listing

_HOW = {"value": "by value", "order": "by order", "name": "by name", "choice": "by `pairs`"}
_STEPS = 8
"""Branches interleave, so a tensor's reader may come so many places after it."""


def how(match: Match) -> str:
    return ", ".join(filter(None, (match.how, match.layout.words())))


def how_paired(alignment: Alignment) -> str:
    matches = alignment.matches.values()
    ways = Counter(match.how for match in matches)
    layouts = Counter(filter(None, (match.layout.words() for match in matches)))
    parts = [", ".join(f"{count:,} {_HOW[how]}" for how, count in ways.most_common()) or "none"]
    parts += [f"{count:,} of them {words}" for words, count in layouts.most_common()]
    if copies := sum(first in alignment.matches for first in alignment.copies.values()):
        parts.append(f"{plural(copies, 'other tensor')} only repeat{'s' * (copies == 1)} these")
    return f"paired: {'; '.join(parts)}"


def doubt(alignment: Alignment) -> str:
    """Why the run cannot pass even if every pair does; empty if it can."""
    distances, matches = alignment.distances, alignment.matches
    shown = [row for row, match in matches.items() if beyond_chance(distances, row, match.column)]
    if not any(
        distances.actual[row].kind != "integer" or _is_large(alignment, row) for row in shown
    ):
        return "no tensor matches, but for such as zeros, masks and shapes, which any model has"
    if swapped := _swapped(alignment):
        names = _names(distances.actual, swapped)
        return f"these hold each other's values: {names}. If that is intended, give `pairs`"
    rows, columns = _left_over(alignment)
    if suspects := [row for row in rows if _may_be_wrong(alignment, row, columns)]:
        names = _names(distances.actual, suspects)
        return f"no one partner was found for what may be a wrong layer: {names}"
    ours = [row for row in rows if distances.actual[row].telling]
    theirs = [column for column in columns if distances.expected[column].telling]
    paired, fewer = (
        len({distances.actual[row].checksum for row in shown}),
        min(len(ours), len(theirs)),
    )
    if paired * (3 if alignment.backbone.ordered and paired > 3 else 1) <= fewer:
        return (
            f"only {paired:,} of {paired + fewer:,} tensors match: these are two different models"
        )
    last_row, last_column = max(matches), max(match.column for match in matches.values())
    ours, theirs = [at for at in ours if at > last_row], [at for at in theirs if at > last_column]
    if alignment.backbone.ordered and ours and theirs:
        return (
            f"the sides end differently: {_names(distances.expected, theirs)} is expected, "
            f"and the actual side has {_names(distances.actual, ours)}"
        )
    return ""


def possible_outputs(alignment: Alignment) -> tuple[list[int], bool]:
    """Without a graph: the columns that lack a partner and may be outputs, and if all of them may.

    A tensor that fusion took away is mostly one step, such as a bias, from a later one.
    """
    expected = alignment.distances.expected
    lost = [at for at in _left_over(alignment)[1] if expected[at].telling]

    def leads_on(at: int) -> bool:
        later = expected[at + 1 : at + _STEPS] if alignment.backbone.ordered else expected
        return any(_resembles(expected[at], one) for one in later if one is not expected[at])

    ends = [at for at in lost if not leads_on(at)]
    return ends, ends == lost


def _resembles(one: Sketch, other: Sketch) -> bool:
    if one.shape != other.shape or not other.telling:
        return False
    values = tamed(np.stack([one.samples[0, :-2], other.samples[0, :-2]]))
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(values)[0, 1] > min(0.2 + 3 / values.shape[1] ** 0.5, 0.9))


def _swapped(alignment: Alignment) -> list[int]:
    """Rows that are paired crosswise, although both sides use the same names for them."""
    distances = alignment.distances
    found = {row: match for row, match in alignment.matches.items() if match.how != "choice"}
    moves = {
        (distances.actual[row].name, distances.expected[match.column].name): row
        for row, match in found.items()
    }
    return sorted(
        row
        for (ours, theirs), row in moves.items()
        if ours != theirs
        and (other := moves.get((theirs, ours))) is not None
        and not distances.table[row, found[other].column] < SAME_TENSOR
    )


def _is_large(alignment: Alignment, row: int) -> bool:
    """Integers that are neither a shape nor a count from 0."""
    values = alignment.distances.actual[row].samples[0, :-2]
    return values.size > 8 and bool((np.diff(values) < 0).sum() > values.size / 4)


def _left_over(alignment: Alignment) -> tuple[list[int], list[int]]:
    """The rows and the columns whose values no pair holds."""
    expected, actual = alignment.distances.expected, alignment.distances.actual
    taken = {match.column for match in alignment.matches.values()}
    held = {expected[at].content for at in taken}
    return (
        [
            at
            for at in range(len(actual))
            if not (at in alignment.matches or at in alignment.copies)
        ],
        [at for at, one in enumerate(expected) if one.content not in held],
    )


def _may_be_wrong(alignment: Alignment, row: int, columns: Sequence[int]) -> bool:
    """It has the size of a tensor that lacks a partner, and nothing after it vouches for it."""
    backbone, apart = alignment.backbone, alignment.distances.table[row]
    fitting = [column for column in columns if np.isfinite(apart[column])]
    if not fitting or apart.min() < 1e-6:
        return False
    if not backbone.ordered:
        return True
    if row < min(alignment.matches):  # the input, as the runtime took it in
        return False
    return not backbone.heals(row, 1) and backbone.crossings([row], fitting).min() == 0


def _names(sketches: Sequence[Sketch], places: Iterable[int]) -> str:
    return listing([sketches[at].name for at in places])
