"""Pairs what lies between the anchors, by order: a wrong tensor resembles nothing."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from mlbench.tensors.pairing.anchors import Backbone, Pairs
from mlbench.tensors.pairing.distances import Distances, tamed
from mlbench.tensors.pairing.sketch import Sketch, repeats
from mlbench.tensors.tensor import Array

_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_ALIKE = 0.8
_ROUNDS = 3
FUSED = 0.7
"""The input of an activation or of a bias is nearer than this to its output."""


def between(
    distances: Distances, backbone: Backbone, anchors: Pairs, outputs: Collection[int]
) -> Pairs:
    """Partners for the tensors that are no anchors. A copy of another tensor needs none."""
    copies = repeats(distances.actual, anchors)
    rows = [row for row in range(len(distances.actual)) if not (row in anchors or row in copies)]
    columns = sorted({*range(len(distances.expected))} - {*anchors.values()})
    if not rows or not columns:
        return {}
    merit = merits(distances, backbone, anchors, rows, columns)
    merit += np.isin(columns, list(outputs))
    twins = repeats(distances.expected, {*anchors.values()})
    families = np.array([twins.get(column, column) for column in columns])
    merit -= np.isin(families, list(anchors.values()))
    for _ in range(_ROUNDS):
        found = in_order(merit) if backbone.ordered else without_rivals(merit)
        # Expected tensors that only reshape each other are one result, with one partner.
        uses = Counter(families[column] for _, column in found)
        if not (crowded := [pair for pair in found if uses[families[pair[1]]] > 1]):
            break
        best = {families[at[1]]: at[1] for at in sorted(crowded, key=merit.__getitem__)}
        merit[
            :, np.isin(families, list(best)) & ~np.isin(range(len(columns)), [*best.values()])
        ] = -np.inf
    # A runtime may run a model's branches in another order, so their outputs may cross.
    for column in np.flatnonzero(np.isin(columns, list(outputs))).tolist():
        if families[column] not in {*anchors.values(), *(families[at] for _, at in found)}:
            kin = np.flatnonzero(families == families[column])
            free = {*np.flatnonzero(merit[:, kin].max(1) > 0).tolist()} - dict(found).keys()
            if backbone.ordered and len(free) == 1:
                found += [(row, int(kin[merit[row, kin].argmax()])) for row in free]
    return {rows[row]: columns[column] for row, column in found}


def merits(
    distances: Distances, backbone: Backbone, pairs: Pairs, rows: list[int], columns: list[int]
) -> Array:
    """What speaks for each pair of tensors that have no partner yet. Over 0 is worth taking."""
    ours = [distances.actual[row] for row in rows]
    theirs = [distances.expected[column] for column in columns]
    apart = distances.table[np.ix_(rows, columns)]
    # What chance explains counts for nothing, or it would add up and outweigh the order.
    chance = np.array([[min(4 / one.variety**0.5, 0.9)] for one in ours], np.float32)
    merit = 1 + 2 * np.maximum(1 - apart / (1 - chance), 0)
    merit += np.minimum(_alike_in_distribution(ours, theirs), _ALIKE)
    merit += 0.5 * _equal([_is_signed(one) for one in ours], [_is_signed(one) for one in theirs])
    merit += 0.5 * _equal([_sizes(one) for one in ours], [_sizes(one) for one in theirs])
    merit += 0.6 * _equal(
        [one.name.partition("__")[0] for one in ours], [_word(one) for one in theirs]
    )
    crossings = backbone.crossings(rows, columns).astype(np.float32)
    merit -= 0.1 * crossings + (0.5 if backbone.exact_order else 0.2) * np.minimum(crossings, 1)
    merit -= np.float32(1.2) * fused(distances, pairs, columns)
    counts = ([one.kind == "integer" for one in side] for side in (ours, theirs))
    return np.where(np.isfinite(apart) & (_equal(*counts) | (apart < 1e-6)), merit, -np.inf)


def fused(distances: Distances, pairs: Pairs, columns: Collection[int]) -> Array:
    """Whether the next expected tensor has a partner, and looks like a last step on this one."""
    partner = {column: row for row, column in pairs.items()}
    return np.array(
        [at + 1 in partner and distances.table[partner[at + 1], at] < FUSED for at in columns]
    )


def _word(sketch: Sketch) -> str | None:
    """Its name, unless that is a number, which two converters give to different tensors."""
    return None if sketch.name.isdigit() else sketch.name


def _is_signed(sketch: Sketch) -> bool:
    return bool(sketch.samples[0, -2] < 0)


def _sizes(sketch: Sketch) -> Hashable:
    return tuple(sorted(sketch.shape))


def _equal(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    left, right = (
        [numbers.setdefault(key, len(numbers)) for key in side] for side in (ours, theirs)
    )
    return np.asarray(np.equal.outer(left, right))


def _alike_in_distribution(ours: Sequence[Sketch], theirs: Sequence[Sketch]) -> Array:
    """From 0 to 1."""
    left, right = (tamed(np.stack([_quantiles(one) for one in side])) for side in (ours, theirs))
    energy = np.add.outer(*(np.square(side).sum(1).astype(np.float32) for side in (left, right)))
    shared = 2 * left.astype(np.float32) @ right.astype(np.float32).T
    return np.asarray(1 - np.sqrt(np.clip(1 - shared / (energy + 1e-30), 0, 1)))


def _quantiles(sketch: Sketch) -> Array:
    values = np.sort(sketch.samples[0])
    return values[[int(share * len(values)) for share in _QUANTILES]]


def in_order(merit: Array) -> list[tuple[int, int]]:
    """The pairs of the greatest total merit of which no two cross. A tie goes to the earlier."""
    totals = np.zeros((merit.shape[0] + 1, merit.shape[1] + 1), np.float32)
    steps = np.rint(merit * 256)  # whole numbers add up exactly
    for row, gains in enumerate(steps):
        best = np.maximum(totals[row, 1:], totals[row, :-1] + gains)
        np.maximum.accumulate(best, out=totals[row + 1, 1:])
    pairs, (row, column) = [], merit.shape
    while row and column:
        if totals[row, column] == totals[row, column - 1]:
            column -= 1
        elif totals[row, column] == totals[row - 1, column]:
            row -= 1
        else:
            row, column = row - 1, column - 1
            pairs.append((row, column))
    return pairs[::-1]


def without_rivals(merit: Array) -> list[tuple[int, int]]:
    """Where order tells nothing: the pairs that are clearly better than any other for both."""
    pairs = []
    for row, column in enumerate(merit.argmax(1).tolist()):
        bar = merit[row, column] - 1
        if bar > 0 and (merit[row] > bar).sum() == (merit[:, column] > bar).sum() == 1:
            pairs.append((row, column))
    return pairs
