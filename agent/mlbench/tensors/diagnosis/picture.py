"""Folds a tensor of any size into a small grid, and counts its errors."""

from math import ceil, inf, log10, prod, sqrt

import numpy as np

from mlbench.tensors.diagnosis.evidence import Piece
from mlbench.tensors.outcome import Picture
from mlbench.tensors.tensor import Array, Shape, shape_text

SIDE = 48
BINS = 24
BINS_PER_DECADE = 4

_FEW = 1024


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
        self.positions = np.full(self.rows * self.columns, -1)
        top = ceil(log10(max_error) * BINS_PER_DECADE) if 1e-290 < max_error < 1e290 else 0
        self.edges = 10.0 ** (np.arange(top - BINS, top + 1) / BINS_PER_DECADE)
        self.edges[0] = 0
        self.counts = np.zeros(BINS, np.int64)
        self.exact = 0

    def _runs(self, start: int, count: int) -> tuple[Array, Array]:
        """Where each run of elements that share a cell starts in the piece, and its cell."""
        lines = np.arange(start // self.width, (start + count - 1) // self.width + 1)[:, None]
        plane, y = np.divmod(lines, self.height)
        row = (plane // self.across * self.height + y) * self.rows // self.extent[0]
        left, wide = plane % self.across * self.width, self.extent[1]
        most = min(self.width, -(-self.width * self.columns // wide) + 1)
        column = left * self.columns // wide + np.arange(most)
        x = np.maximum(-(-column * wide // self.columns) - left, 0)
        inside = x < self.width
        starts = (lines * self.width + x - start)[inside]
        first, last = np.searchsorted(starts, [0, count - 1], side="right")
        cells = (row * self.columns + column)[inside]
        return np.maximum(starts[first - 1 : last], 0), cells[first - 1 : last]

    def add(self, piece: Piece) -> None:
        starts, cells = self._runs(piece.start, piece.errors.size)
        peaks = np.maximum.reduceat(piece.errors, starts)
        self._count(piece.errors, float(peaks.max()))
        if not (worse := np.flatnonzero(peaks > self.error[cells])).size:
            return
        worse = worse[np.argsort(-peaks[worse], kind="stable")]
        worse = worse[np.unique(cells[worse], return_index=True)[1]]
        ends = np.append(starts[1:], piece.errors.size)
        runs = zip(starts[worse].tolist(), ends[worse].tolist(), strict=True)
        at = np.array([low + piece.errors[low:high].argmax() for low, high in runs], np.int64)
        cells = cells[worse]
        self.error[cells], self.positions[cells] = peaks[worse], piece.start + at
        self.expected[cells], self.actual[cells] = piece.expected[at], piece.actual[at]

    def _count(self, errors: Array, top: float) -> None:
        """From the top down, until so few errors are left that sorting them is quicker."""
        errors = errors[errors < inf] if top == inf else errors
        edges, left = self.edges.astype(errors.dtype), errors.size
        at = int(np.searchsorted(edges[1:BINS], top, side="right"))
        under = None
        while at and left > max(errors.size // 128, _FEW):
            under = errors < edges[at]
            count = int(np.count_nonzero(under))
            self.counts[at] += left - count
            left, at = count, at - 1
        if at:
            errors = np.sort(errors if under is None else errors[np.flatnonzero(under)])
            self.counts[: at + 1] += np.diff([0, *np.searchsorted(errors, edges[1 : at + 1]), left])
        else:
            self.counts[0] += left
        self.exact += int(np.count_nonzero(errors == 0))

    def extend(self, later: "Canvas") -> None:
        worse = later.error > self.error
        for name in ("expected", "actual", "error", "positions"):
            getattr(self, name)[worse] = getattr(later, name)[worse]
        self.counts += later.counts
        self.exact += later.exact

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
            positions=self.positions.tolist(),
            exact=self.exact,
        )


def _short(values: Array) -> list[float]:
    return [float(f"{value:.4g}") for value in values.tolist()]
