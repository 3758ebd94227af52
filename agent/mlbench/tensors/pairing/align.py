"""Finds partners between two runs of one model whose tensors have other names and layouts.

Rows are actual tensors and columns are expected ones, each in its side's order.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.tensors.pairing import gaps
from mlbench.tensors.pairing.anchors import Backbone, Pairs, beyond_chance, find_anchors
from mlbench.tensors.pairing.distances import EQUAL, SAME_TENSOR, Distances
from mlbench.tensors.pairing.inserted import inserted
from mlbench.tensors.pairing.layouts import Layout
from mlbench.tensors.pairing.outputs import fits_as_well, with_outputs
from mlbench.tensors.pairing.sketch import Sketch, repeats

How = Literal["value", "order", "name", "choice"]


class Match(NamedTuple):
    column: int
    layout: Layout
    how: How


@dataclass
class Alignment:
    distances: Distances
    backbone: Backbone
    matches: dict[int, Match] = field(default_factory=dict)
    """By row."""
    copies: dict[int, int] = field(default_factory=dict)
    """For a row with no match, the matched row whose values it repeats."""

    def distance(self, row: int) -> float:
        return float(self.distances.table[row, self.matches[row].column])

    def holds(self, column: int) -> bool:
        """Whether an expected tensor only reshapes a paired one, in a way that a layout follows."""
        expected = self.distances.expected
        return expected[column].telling and any(
            fits_as_well(self.distances, (row, column), (row, match.column))
            for row, match in self.matches.items()
            if expected[match.column].content == expected[column].content
        )


def refuse_too_many(*counts: int) -> None:
    if max(counts) > limits.PAIRED_BY_VALUE:
        raise InputError(
            f"{max(counts):,} tensors are past the limit of {limits.PAIRED_BY_VALUE:,} a side "
            "for pairing by value.",
            "Compare one sample at a time, or dump fewer tensors.",
        )


def align(
    expected: Sequence[Sketch],
    actual: Sequence[Sketch],
    outputs: Collection[int],
    chosen: Mapping[int, int],
    *,
    search: bool = True,
    harmless: Collection[int] = (),
) -> Alignment:
    """`chosen` pairs stand. Without `search` there are no others, and only layouts are found."""
    with np.errstate(all="ignore"):
        distances = Distances(expected, actual)
        search = search and bool(distances.table.size)
        anchors = find_anchors(distances, chosen) if search else dict(chosen)
        backbone = Backbone(distances, anchors, chosen if search else ())
        pairs = anchors
        if search:
            pairs = _complete(distances, backbone, anchors, outputs, chosen, harmless)
    named = _namesakes(distances, pairs) if search else {}
    alignment = Alignment(distances, backbone, copies=repeats(actual, pairs | named))
    shown = {row for row, column in pairs.items() if _shown_by_values(distances, row, column)}
    for row, layout in sorted(_layouts(distances, pairs | named, shown, outputs).items()):
        how: How = "name" if row in named else "value" if row in shown else "order"
        column = named[row] if row in named else pairs[row]
        alignment.matches[row] = Match(column, layout, "choice" if row in chosen else how)
    return alignment


def _shown_by_values(distances: Distances, row: int, column: int) -> bool:
    return beyond_chance(distances, row, column) or bool(distances.table[row, column] <= EQUAL)


def _complete(
    distances: Distances,
    backbone: Backbone,
    anchors: Pairs,
    outputs: Collection[int],
    chosen: Mapping[int, int],
    harmless: Collection[int],
) -> Pairs:
    pairs = anchors | gaps.between(distances, backbone, anchors, outputs)
    for row in inserted(distances, backbone, pairs, harmless):
        if row not in chosen and pairs[row] not in outputs:
            del pairs[row]
    column = len(distances.expected) - 1
    if backbone.ordered and column in outputs and column not in pairs.values():
        last = _last_result(distances, pairs)
        if last is not None and last not in chosen and np.isfinite(distances.table[last, column]):
            pairs[last] = column
    return with_outputs(distances, pairs, outputs, chosen)


def _last_result(distances: Distances, pairs: Pairs) -> int | None:
    """The last tensor. If it repeats a right one, it is a layer that did nothing, and no copy."""
    row = len(distances.actual) - 1
    first = repeats(distances.actual, pairs).get(row, row)
    if first in pairs and distances.table[first, pairs[first]] >= SAME_TENSOR and first != row:
        return first
    return None if row in pairs else row


def _namesakes(distances: Distances, pairs: Pairs) -> Pairs:
    """Where the converter kept the names, they pair what is left, even with another size."""
    columns = {one.name: at for at, one in enumerate(distances.expected)}
    named = {
        at: columns[one.name] for at, one in enumerate(distances.actual) if one.name in columns
    }
    kept = [pairs[row] == column for row, column in named.items() if row in pairs]
    if len(columns) < len(distances.expected) or 10 * sum(kept) < 9 * len(kept) or not kept:
        return {}
    taken, copies = set(pairs.values()), repeats(distances.actual, pairs)
    free = {
        column: row
        for row, column in named.items()
        if row not in pairs and row not in copies and column not in taken
    }
    return {row: column for column, row in free.items()}


def _layouts(
    distances: Distances, pairs: Pairs, shown: Collection[int], outputs: Collection[int]
) -> dict[int, Layout]:
    """A tensor whose values show no layout has the one that is usual in its dump."""
    clear = {row for row in shown if distances.table[row, pairs[row]] < SAME_TENSOR}
    found = {row: distances.best_layout(row, pairs[row]) for row in clear}
    votes = Counter(layout.axes for layout in found.values())
    by_shape = Counter(found.values())
    options: dict[int, list[Layout]] = {}
    for row, column in pairs.items():
        if not np.isfinite(distances.table[row, column]):
            found[row] = Layout((), ())
        elif row not in clear:
            possible = distances.plausible_layouts if row in shown else distances.layouts
            options[row] = possible(row, column)
            votes[options[row][0].axes] += 2 * options[row][0].turns  # no plain order fits
        elif column in outputs and len(clear) > 2 and _is_odd(distances, row, column, votes):
            options[row] = [one for one in distances.layouts(row, column) if one != found[row]]
    for row, layouts in options.items():
        one, other = distances.actual[row], distances.expected[pairs[row]]
        if one.shape != other.shape and sorted(one.shape) == sorted(other.shape):
            layouts = [layout for layout in layouts if layout.turns] or layouts
        found[row] = max(layouts, key=lambda layout: (by_shape[layout], votes[layout.axes]))
    return found


def _is_odd(
    distances: Distances, row: int, column: int, votes: Mapping[tuple[int, ...], int]
) -> bool:
    """Transposed, though neither its shape nor any other tensor says so: that is a fault."""
    layout = distances.best_layout(row, column)
    same_shape = distances.actual[row].shape == distances.expected[column].shape
    others_plain = layout.turns and votes.get(tuple(sorted(layout.axes)), 0) > 1
    return (
        same_shape and votes[layout.axes] == 1 and (others_plain or layout.words() == "transposed")
    )
