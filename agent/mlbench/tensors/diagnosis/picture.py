"""Folds a tensor of any size into a small grid, and counts its errors."""

from math import ceil, inf, log10, prod, sqrt

import numpy as np

from mlbench.tensors.diagnosis.evidence import Piece
from mlbench.tensors.result import Picture
from mlbench.tensors.tensor import Array, Shape, shape_text

SIDE = 48
BINS = 24
BINS_PER_DECADE = 4


class Canvas:
    """Planes of the last two axes lie side by side. A cell shows its worst element."""

    def __init__(self, shape: Shape, max_error: float) -> None:
        size, long_axes = prod(shape), [dim for dim in shape if dim > 1]
        if len(long_axes) >= 2 and prod(long_axes[-2:]) >= min(size, 16):
            self.height, self.width = long_axes[-2:]
            planes = size // (self.height * self.width)
            plane = f"{self.height} × {self.width}"
            fold = plane if planes == 1 else f"{planes:,} planes of {plane}, side by side"
        else:
            self.width = size if size <= SIDE else ceil(sqrt(size))
            self.height, planes = -(-size // self.width), 1
            fold = f"rows of {self.width:,}"
        self.across = min(planes, max(1, round(sqrt(planes * self.height / self.width))))
        self.extent = (-(-planes // self.across) * self.height, self.across * self.width)
        self.rows, self.columns = (min(length, SIDE) for length in self.extent)
        shrunk = "; each cell shows its worst element" if max(self.extent) > SIDE else ""
        self.caption = f"{shape_text(shape)} as {fold}{shrunk}"
        self.expected, self.actual = np.zeros((2, self.rows * self.columns))
        self.error = np.full(self.rows * self.columns, -1.0)
        top = ceil(log10(max_error) * BINS_PER_DECADE) if 1e-290 < max_error < 1e290 else 0
        self.edges = 10.0 ** (np.arange(top - BINS, top + 1) / BINS_PER_DECADE)
        self.edges[0] = 0
        self.counts = np.zeros(BINS, np.int64)

    def _cells(self, start: int, count: int) -> Array:
        """Worked out once for each line and each column, not for each element."""
        first, skipped = divmod(start, self.width)
        plane, y = np.divmod(np.arange(first, (start + count - 1) // self.width + 1), self.height)
        row = (plane // self.across * self.height + y) * self.rows // self.extent[0]
        left = plane % self.across * self.width
        lengths = np.full(row.size, self.width)
        lengths[0] -= skipped
        lengths[-1] -= lengths.sum() - count
        line_starts = (first + np.arange(row.size)) * self.width
        x = np.arange(start, start + count) + np.repeat(left - line_starts, lengths)
        cells: Array = np.repeat(row * self.columns, lengths) + x * self.columns // self.extent[1]
        return cells

    def add(self, piece: Piece) -> None:
        cells = self._cells(piece.start, piece.errors.size)
        worse = np.flatnonzero(piece.errors > self.error[cells])
        cells, errors = cells[worse], piece.errors[worse]
        np.maximum.at(self.error, cells, errors)
        winners = errors == self.error[cells]
        self.expected[cells[winners]] = piece.expected[worse[winners]]
        self.actual[cells[winners]] = piece.actual[worse[winners]]
        at_least = [np.count_nonzero(piece.errors >= edge) for edge in self.edges[:-1]]
        above = [*at_least[1:], np.count_nonzero(piece.errors == inf)]
        self.counts += np.subtract(at_least, above)

    def picture(self) -> Picture:
        return Picture(
            caption=self.caption,
            rows=self.rows,
            columns=self.columns,
            expected=_short(self.expected),
            actual=_short(self.actual),
            error=_short(self.error),
            histogram_edges=_short(self.edges),
            histogram_counts=self.counts.tolist(),
        )


def _short(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
