"""Partners for outputs that only move the values of an earlier tensor, or repeat them.

Values alone cannot tell such an output from that tensor, even where it puts them in wrong places.
"""

from collections.abc import Collection

from mlbench.tensors.pairing.anchors import Pairs
from mlbench.tensors.pairing.distances import ROUNDED, SAME_TENSOR, Distances


def with_outputs(
    distances: Distances, pairs: Pairs, outputs: Collection[int], chosen: Collection[int]
) -> Pairs:
    """An output needs a partner more than an inner tensor does, so it may take that one's."""
    expected, pairs = distances.expected, dict(pairs)
    for column in sorted({*outputs} - {*pairs.values()}):
        twins = [
            row for row, at in pairs.items() if expected[at].content == expected[column].content
        ]
        if twins and expected[column].telling:
            kept = {*chosen, *(row for row, at in pairs.items() if at in outputs)}
            kept |= {row for row in twins if distances.table[row, pairs[row]] >= SAME_TENSOR}
            pairs |= dict.fromkeys(_copies(distances, pairs, column, twins[0], kept)[-1:], column)
    return pairs


def _copies(
    distances: Distances, pairs: Pairs, column: int, twin: int, kept: Collection[int]
) -> list[int]:
    """Those of the twin's copies that are the likeliest to be the output, right or wrong."""
    actual, shape = distances.actual, distances.expected[column].shape
    content = actual[twin].content
    rows = [row for row, one in enumerate(actual) if one.content == content and row not in kept]
    rows = [row for row in rows if actual[row].shape == shape] or rows
    return [row for row in rows if fits_as_well(distances, (row, column), (twin, pairs[twin]))] or [
        row for row in rows if sorted(actual[row].shape) == sorted(shape)
    ]


def fits_as_well(distances: Distances, pair: tuple[int, int], known: tuple[int, int]) -> bool:
    """Whether it is about as near, in some layout, as a known pair."""
    return bool(distances.table[pair] <= 10 * distances.table[known] + ROUNDED)
