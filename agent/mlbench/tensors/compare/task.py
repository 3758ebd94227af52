"""What a model is for: how far its predictions move, and how well they fit the labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

import numpy as np

from mlbench.tensors.compare.scan import PIECE
from mlbench.tensors.tensor import Array
from mlbench.tensors.values import Values

IGNORED_LABEL = -100  # as in PyTorch's losses

_FAR = 1e300  # stands for an infinity, so that differences of masked logits stay numbers
_AS_IF_INFINITE = 1e200


@dataclass(slots=True)
class Scores:
    """Sums over rows of logits. Pairs are of the expected side and the actual one."""

    rows: int = 0
    divergence: float = 0
    labelled: int = 0
    right: tuple[int, int] = (0, 0)
    loss: tuple[float, float] = (0, 0)
    """The negative log-likelihood of the labels."""
    like_probabilities: bool = True
    """Each expected row lies between 0 and 1, and sums to 1."""

    def figures(self) -> dict[str, float]:
        found = {"kl": _mean(max(self.divergence, 0.0), self.rows)}
        if self.labelled:
            before, after = (_mean(loss, self.labelled) for loss in self.loss)
            found |= {
                "expected_accuracy": self.right[0] / self.labelled,
                "accuracy": self.right[1] / self.labelled,
                "accuracy_drop": (self.right[0] - self.right[1]) / self.labelled,
                "expected_perplexity": float(np.exp(before)),
                "perplexity": float(np.exp(after)),
                "perplexity_ratio": float(np.exp(after - before)) if before < inf else np.nan,
            }
        return found


def _mean(total: float, count: int) -> float:
    return inf if total > _AS_IF_INFINITE else total / count


@dataclass(frozen=True, slots=True)
class _Rows:
    """Some rows of both sides. Only a single row is ever read in several blocks."""

    sides: tuple[Values, Values]
    first: int
    count: int
    length: int

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Each block's first column, and its logits by side, row and column."""
        for column in range(0, self.length, PIECE):
            size = self.count * min(PIECE, self.length - column)
            start = self.first * self.length + column
            logits = np.stack([side.read(start, size).astype(np.float64) for side in self.sides])
            if not np.isfinite(logits).all():  # whether a NaN fails is for the scan to say
                np.nan_to_num(logits, copy=False, nan=-_FAR, posinf=_FAR, neginf=-_FAR)
            yield column, logits.reshape(2, self.count, -1)


def score(
    expected: Values, actual: Values, size: int, length: int, labels: Values | None
) -> Scores:
    scores, at_once = Scores(), max(PIECE // length, 1)
    for first in range(0, size // length, at_once):
        rows = _Rows((expected, actual), first, min(at_once, size // length - first), length)
        _add(scores, rows, labels.read(first, rows.count).astype(np.int64) if labels else None)
    return scores


def score_classes(expected: Values, actual: Values, size: int, labels: Values) -> Scores:
    """For a model whose output is the class itself."""
    scores = Scores(rows=size, like_probabilities=False)
    for start in range(0, size, PIECE):
        wanted, *said = (
            one.read(start, min(PIECE, size - start)) for one in (labels, expected, actual)
        )
        _count_right(scores, np.stack([one.astype(np.int64) for one in said]), wanted)
    return scores


def _count_right(scores: Scores, classes: Array, labels: Array) -> None:
    counted = labels != IGNORED_LABEL
    right = ((classes == labels) & counted).sum(axis=1)
    scores.labelled += int(counted.sum())
    scores.right = (scores.right[0] + int(right[0]), scores.right[1] + int(right[1]))


def _add(scores: Scores, rows: _Rows, labels: Array | None) -> None:
    peaks, classes = np.full((2, rows.count), -inf), np.zeros((2, rows.count), np.int64)
    totals, lowest = np.zeros(rows.count), inf
    for column, logits in rows.blocks():
        largest = logits.max(axis=2)
        classes = np.where(largest > peaks, logits.argmax(axis=2) + column, classes)
        peaks = np.maximum(peaks, largest)
        totals, lowest = totals + logits[0].sum(axis=1), min(lowest, logits[0].min())
    scores.like_probabilities &= bool(lowest >= 0 and (abs(totals - 1) < 0.01).all())
    masses, at_label = np.zeros((2, 2, rows.count))
    weighted = np.zeros(rows.count)
    for column, logits in rows.blocks():
        logits -= peaks[:, :, None]
        weights = np.exp(logits)
        masses += weights.sum(axis=2)
        weighted += (weights[0] * (logits[0] - logits[1])).sum(axis=1)
        if labels is not None:
            here = np.flatnonzero((labels >= column) & (labels < column + logits.shape[2]))
            at_label[:, here] = logits[:, here, labels[here] - column]
    scores.rows += rows.count
    scores.divergence += float((weighted / masses[0] + np.log(masses[1] / masses[0])).sum())
    if labels is not None:
        _count_right(scores, classes, labels)
        loss = (np.log(masses) - at_label)[:, labels != IGNORED_LABEL].sum(axis=1)
        scores.loss = (scores.loss[0] + float(loss[0]), scores.loss[1] + float(loss[1]))
