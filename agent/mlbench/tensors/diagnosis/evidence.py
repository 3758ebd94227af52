"""A failing pair of tensors, as the search for a pattern sees it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mlbench.tensors.compare import float32
from mlbench.tensors.compare.masks import HIGHEST_MASK
from mlbench.tensors.compare.measures import Measure
from mlbench.tensors.compare.scan import CHUNK, PIECE, Scan
from mlbench.tensors.compare.sums import Sums, dot
from mlbench.tensors.tensor import Array, Shape
from mlbench.tensors.threads import in_threads
from mlbench.tensors.values import Values

ROUGH_SIZE = 1 << 21

_buffers = float32.Buffers()


class Piece(NamedTuple):
    start: int
    expected: Array
    actual: Array
    errors: Array
    """Infinite where a NaN or an infinity fails."""
    left: Array
    right: Array
    """`expected` and `actual` as floats, with zeros where either is not finite."""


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
    layout: str | None = None
    threads: int = 1

    @property
    def rough(self) -> bool:
        """It is large, and float32 is fine enough to search it."""
        scan = self.scan
        return scan.size >= ROUGH_SIZE and scan.suits_float32() and self.measure.limit >= 1e-5

    def stretches(self) -> list[range]:
        """One for each thread."""
        size = self.scan.size
        step = -(-size // (self.threads * CHUNK)) * CHUNK if self.rough else size
        return [range(start, min(start + step, size)) for start in range(0, size, step)]

    def pieces(self, stretch: range | None = None) -> Iterator[Piece]:
        scan, rough = self.scan, self.rough
        stretch, step = stretch or range(scan.size), CHUNK if rough else PIECE
        for start in stretch[::step]:
            count = min(step, stretch.stop - start)
            expected, actual = scan.expected.read(start, count), scan.actual.read(start, count)
            if rough and (piece := self._in_float32(start, expected, actual)):
                yield piece
                continue
            left, right, failing = scan.finite(expected, actual)
            errors = self.measure.errors(left, right).astype(np.float64, copy=False)
            if failing is not None:
                errors[failing] = np.inf
            left, right = (side.astype(np.float64, copy=False) for side in (left, right))
            yield Piece(start, expected, actual, errors, left, right)

    def _in_float32(self, start: int, expected: Array, actual: Array) -> Piece | None:
        left, right = float32.widened(expected), float32.widened(actual)
        errors = right - left
        if not (self.measure.divisor and left.min() > HIGHEST_MASK):
            return None
        if not (left.max() < float32.LARGEST and float32.largest(errors) < float32.LARGEST):
            return None
        spares = [one[: left.size] for one in _buffers.floats]
        float32.to_errors(errors, (left, right), spares, self.measure.divisor)
        return Piece(start, expected, actual, errors, left, right)

    def explained_by(self, model: Values) -> bool:
        """The actual values pass against `model`, and next to nothing of the difference is left.

        Passing alone proves little: any small change could tip noise that lies near the limit.
        Nor does the difference, which a few large values can make up: so most of the values that
        the model moves must have moved.
        """
        scan = self.scan
        noise_allowed = self.sums.noise * (1e-2 if scan.size >= 16 else 1e-4)
        trial = replace(self, scan=scan._replace(expected=model))

        def holds(noise: float, misses: float) -> bool:
            return noise <= noise_allowed and misses <= scan.rule.allowed_misses(scan.size)

        def remainder(stretch: range) -> tuple[float, float, int, int]:
            noise, misses, moved, stayed = 0.0, 0, 0, 0
            for piece in trial.pieces(stretch):
                difference, top = piece.right - piece.left, piece.errors.max()
                noise += dot(difference, difference)
                if top > self.measure.limit:
                    misses += int(np.count_nonzero(piece.errors > self.measure.limit))
                if top == np.inf or not holds(noise, misses):
                    return np.nan, np.nan, 0, 0
                # Of a large tensor, the start of each piece tells the share that moved.
                count = min(difference.size, PIECE // 8 if self.rough else PIECE)
                before = scan.expected.read(piece.start, count).astype(piece.left.dtype)
                predicted = np.abs(piece.left[:count] - before)
                moved += int(np.count_nonzero(predicted > 0))
                stayed += int(np.count_nonzero(10 * abs(piece.right[:count] - before) < predicted))
            return noise, misses, moved, stayed

        parts = in_threads(remainder, self.stretches(), self.threads)
        noise, misses, moved, stayed = np.sum(parts, axis=0)
        return bool(holds(noise, misses) and 4 * stayed <= moved)
