"""Whether two tensors rank the same classes highest."""

import numpy as np

from mlbench.tensors.compare.scan import PIECE
from mlbench.tensors.tensor import Array, Shape
from mlbench.tensors.values import Values


def row_length(shape: Shape) -> int:
    """Of the last axis that is longer than 1: some runtimes give logits as [1, 1000, 1, 1]."""
    return next((dim for dim in reversed(shape) if dim > 1), 1)


def disagreeing_rows(expected: Values, actual: Values, size: int, length: int, k: int) -> int:
    """Of tied actual values the first counts. Tied expected values stand in for each other."""
    rows_at_once = max(PIECE // length, 1)
    count = 0
    for row in range(0, size // length, rows_at_once):
        rows = min(rows_at_once, size // length - row)
        best = scores = picked = None
        for column in range(0, length, PIECE):  # several turns only where `rows` is 1
            width = min(PIECE, length - column)
            left, right = (
                _comparable(side.read(row * length + column, rows * width)).reshape(rows, width)
                for side in (expected, actual)
            )
            best = np.sort(_joined(best, left))[:, -k:]
            scores, picked = _joined(scores, right), _joined(picked, left)
            descending = -scores if scores.dtype.kind == "f" else ~scores
            places = np.argsort(descending, kind="stable")[:, :k]
            scores, picked = (np.take_along_axis(kept, places, 1) for kept in (scores, picked))
        assert picked is not None
        count += int((np.sort(picked) != best).any(axis=1).sum())
    return count


def _comparable(values: Array) -> Array:
    if values.dtype.kind in "iub":
        return values
    floats = values.astype(np.float64)
    return np.where(np.isnan(floats), -np.inf, floats)


def _joined(kept: Array | None, more: Array) -> Array:
    return more if kept is None else np.concatenate([kept, more], axis=1)
