"""One pass over two tensors of the same shape, in pieces that fit the processor's cache."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mlbench.tensors.measures import Measure, exceeding
from mlbench.tensors.rules import Rule
from mlbench.tensors.sums import SUMMED_CRITERIA, Sums
from mlbench.tensors.tensor import Array
from mlbench.tensors.threads import in_threads
from mlbench.tensors.values import Values

CHUNK = 1 << 17
"""Elements in one read."""
PIECE = 1 << 15
"""Elements in one exact step, which needs about ten arrays of float64."""
SEGMENT = 1 << 24
"""The most elements in one thread's turn."""

_FLOAT32_SLACK = 1 + 1e-6  # covers the rounding of a subtraction and a division


class Worst(NamedTuple):
    error: float
    position: int
    expected: float
    actual: float


@dataclass(slots=True)
class Tally:
    max_errors: list[float]
    """For each measure, over the finite elements."""
    worst: dict[int, Worst] = field(default_factory=dict)
    """By the index of each measure that some finite element misses."""
    misses: int = 0
    """Finite elements that miss a measure."""
    non_finite: int = 0
    """Elements that fail for a NaN or an infinity."""
    first_non_finite: Worst | None = None
    first_bad: int | None = None
    peak: float = 0
    """The size of some large expected element; not always of the largest."""
    sums: Sums | None = None

    def extend(self, later: "Tally") -> None:
        self.max_errors = list(map(max, self.max_errors, later.max_errors))
        for which, worst in later.worst.items():
            self.note_worst(which, worst)
        self.misses += later.misses
        self.non_finite += later.non_finite
        self.first_non_finite = self.first_non_finite or later.first_non_finite
        self.first_bad = later.first_bad if self.first_bad is None else self.first_bad
        self.peak = max(self.peak, later.peak)
        if self.sums and later.sums:
            self.sums.extend(later.sums)

    def note_worst(self, which: int, worst: Worst) -> None:
        if which not in self.worst or worst.error > self.worst[which].error:
            self.worst[which] = worst


class _Buffers(threading.local):
    """Fresh arrays of this size would cost page faults, and leave the cache cold."""

    def __init__(self) -> None:
        self.expected, self.actual, self.distance, self.scale = np.empty((4, CHUNK * 8), np.uint8)


_buffers = _Buffers()
_ONES = np.ones(CHUNK, np.float32)  # `maximum` is several times slower against a scalar


@dataclass(frozen=True, slots=True)
class Scan:
    expected: Values
    actual: Values
    size: int
    measures: Sequence[Measure]
    rule: Rule

    @property
    def integral(self) -> bool:
        return self.measures[0].key == "int_tolerance"

    def run(self, threads: int = 1) -> Tally:
        step = max(min(SEGMENT, -(-self.size // threads)), CHUNK)
        if threads == 1 or self.size <= step:
            return self.part(0, self.size)
        tally, *rest = in_threads(
            lambda start: self.part(start, min(start + step, self.size)),
            range(0, self.size, step),
            threads,
        )
        for later in rest:
            tally.extend(later)
        return tally

    def part(self, start: int, stop: int, *, give_up: bool = False) -> Tally:
        """With `give_up`, it ends as soon as more elements miss than may."""
        tally = Tally([0] * len(self.measures))
        if self.rule.names_any(SUMMED_CRITERIA):
            tally.sums = Sums(with_bias=self.rule.max_mean_bias_percent is not None)
        by_max_err = len(self.measures) == 1 and self.measures[0].key == "max_err"
        for at in range(start, stop, CHUNK):
            count = min(CHUNK, stop - at)
            expected = self.expected.read(at, count, _buffers.expected)
            actual = self.actual.read(at, count, _buffers.actual)
            if at == start:
                tally.peak = float(np.abs(expected[:64].astype(np.float64)).max())
            if not tally.sums and (
                (by_max_err and _clearly_within(expected, actual, self.measures[0].limit, tally))
                or _same_bytes(expected, actual, self.integral or self.rule.allow_nan)
            ):
                continue
            for low in range(0, count, PIECE):
                self._judge(expected[low : low + PIECE], actual[low : low + PIECE], at + low, tally)
                if give_up and (
                    tally.non_finite or tally.misses > self.rule.allowed_misses(self.size)
                ):
                    return tally
        return tally

    def finite(self, expected: Array, actual: Array) -> tuple[Array, Array, Array | None]:
        """The values as measures take them, with zeros for what is not finite; where that fails."""
        if self.integral:
            return expected, actual, None
        expected, actual = (side.astype(np.float64, copy=False) for side in (expected, actual))
        both = np.isfinite(expected) & np.isfinite(actual)
        if both.all():
            return expected, actual, None
        failing = ~both & (expected != actual)
        if self.rule.allow_nan:
            failing &= ~(np.isnan(expected) & np.isnan(actual))
        return np.where(both, expected, 0.0), np.where(both, actual, 0.0), failing

    def _judge(self, expected: Array, actual: Array, start: int, tally: Tally) -> None:
        left, right, failing = self.finite(expected, actual)
        bad = np.zeros(left.size, bool)
        for which, measure in enumerate(self.measures):
            errors = measure.errors(left, right)
            at = int(errors.argmax())
            error = errors[at].item()
            tally.max_errors[which] = max(tally.max_errors[which], error)
            if error > measure.limit:
                bad |= exceeding(errors, measure.limit)
                tally.note_worst(which, Worst(error, start + at, left[at].item(), right[at].item()))
        tally.misses += int(np.count_nonzero(bad))
        if failing is not None and failing.any():
            at = int(failing.argmax())
            first = Worst(np.inf, start + at, float(expected[at]), float(actual[at]))
            tally.first_non_finite = tally.first_non_finite or first
            tally.non_finite += int(np.count_nonzero(failing))
            bad |= failing
        if tally.first_bad is None and bad.any():
            tally.first_bad = start + int(bad.argmax())
        if tally.sums:
            tally.sums.add(left, right)
            if failing is not None:  # masks of -inf are no part of the signal
                tally.sums.count -= int(np.count_nonzero(~np.isfinite(expected)))


def _same_bytes(expected: Array, actual: Array, nan_passes: bool) -> bool:
    if expected.dtype != actual.dtype:
        return False
    bits = f"u{expected.itemsize}"
    if not (expected.view(bits) == actual.view(bits)).all():
        return False
    return nan_passes or not np.isnan(expected).any()


def _clearly_within(expected: Array, actual: Array, limit: float, tally: Tally) -> bool:
    """Passes a chunk by `max_err` in float32 where it can. In doubt, the exact path decides."""
    sides = (expected, actual)
    narrow = all(side.itemsize <= 2 or side.dtype == np.float32 for side in sides)
    dtype = np.dtype(np.float32 if narrow else np.float64)
    expected, actual = (side.astype(dtype, copy=False) for side in sides)
    distance = _buffers.distance[: expected.nbytes].view(dtype)
    np.subtract(expected, actual, out=distance)
    np.abs(distance, out=distance)
    largest = float(distance[distance.argmax()])  # NaN wins
    # The divisor is at least 1, so most chunks need no division to show that they change nothing.
    if largest <= tally.max_errors[0] and largest * _FLOAT32_SLACK <= limit:
        return True
    if not largest < np.inf:
        return False
    scale = _buffers.scale[: expected.nbytes].view(dtype)
    np.abs(expected, out=scale)
    np.maximum(scale, _ONES[: scale.size], out=scale)
    if largest > 1e-3:  # below that, the two sides differ too little for it to matter which
        np.maximum(scale, np.abs(actual), out=scale)
    np.divide(distance, scale, out=distance)
    at = distance.argmax()
    if not limit or float(distance[at]) * _FLOAT32_SLACK + 1e-37 > limit:
        return False
    left, right = float(expected[at]), float(actual[at])
    error = abs(left - right) / max(abs(left), abs(right), 1)
    tally.max_errors[0] = max(tally.max_errors[0], error)
    return True
