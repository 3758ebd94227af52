"""A failing pair of tensors, as the search for a pattern sees it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mlbench.tensors.compare.measures import Measure
from mlbench.tensors.compare.scan import PIECE, Scan
from mlbench.tensors.compare.sums import Sums, dot
from mlbench.tensors.tensor import Array, Shape
from mlbench.tensors.values import Values


class Piece(NamedTuple):
    start: int
    expected: Array
    actual: Array
    errors: Array
    """As float64; infinite where a NaN or an infinity fails."""
    left: Array
    right: Array
    """`expected` and `actual` as float64, with zeros where either is not finite."""


@dataclass
class Evidence:
    scan: Scan
    shape: Shape
    measure: Measure
    max_error: float
    bad_elements: int
    step: float | None = None
    """The scale of a quantized side."""
    sums: Sums = field(default_factory=Sums)
    total_difference: float = 0
    worst_positions: list[int] = field(default_factory=list)

    def pieces(self) -> Iterator[Piece]:
        scan = self.scan
        for start in range(0, scan.size, PIECE):
            count = min(PIECE, scan.size - start)
            expected, actual = scan.expected.read(start, count), scan.actual.read(start, count)
            left, right, failing = scan.finite(expected, actual)
            errors = self.measure.errors(left, right).astype(np.float64, copy=False)
            if failing is not None:
                errors[failing] = np.inf
            left, right = (side.astype(np.float64, copy=False) for side in (left, right))
            yield Piece(start, expected, actual, errors, left, right)

    def explained_by(self, model: Values) -> bool:
        """The actual values pass against `model`, and next to nothing of the difference is left.

        Passing alone proves little: any small change could tip noise that lies near the limit.
        Nor does the difference, which a few large values can make up: so most of the values that
        the model moves must have moved.
        """
        scan = self.scan
        noise_allowed = self.sums.noise * (1e-2 if scan.size >= 16 else 1e-4)
        noise, misses, moved, stayed = 0.0, 0, 0, 0
        for piece in replace(self, scan=scan._replace(expected=model)).pieces():
            difference = piece.right - piece.left
            noise += dot(difference, difference)
            misses += int(np.count_nonzero(piece.errors > self.measure.limit))
            if not noise <= noise_allowed or misses > scan.rule.allowed_misses(scan.size):
                return False
            if np.isinf(piece.errors).any():
                return False
            before = scan.expected.read(piece.start, difference.size).astype(np.float64)
            predicted = np.abs(piece.left - before)
            moved += int(np.count_nonzero(predicted > 0))
            stayed += int(np.count_nonzero(10 * np.abs(piece.right - before) < predicted))
        return 4 * stayed <= moved
