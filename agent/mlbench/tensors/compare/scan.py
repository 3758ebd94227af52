"""One pass over two tensors of the same shape, in pieces that fit the processor's cache."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mlbench.tensors.compare.measures import Divisor, Measure, exceeding
from mlbench.tensors.compare.sums import Sums
from mlbench.tensors.rules import SUMMED_CRITERIA, Rule
from mlbench.tensors.tensor import Array
from mlbench.tensors.threads import in_threads
from mlbench.tensors.values import Values

CHUNK = 1 << 17
"""Elements in one read. With fewer, the threads spend their time passing the lock around."""
PIECE = 1 << 15
"""Elements in one exact step, which needs about ten arrays of float64."""
SEGMENT = 1 << 24
"""The most elements in one thread's turn."""

_RETRY_EVERY = 16
_FLOAT32_SLACK = 1 + 1e-6  # covers the rounding of the few steps that give an error
_FLOAT32_TINY = 1e-37
_SMALL_ERROR = 1e-3  # up to here, the quick path finds the largest error to within 0.1%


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
    settled_early: bool = True
    """The last chunk passed without a division."""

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
        space = np.empty(2 * CHUNK * 8 + 64, np.uint8)
        aligned = space[-space.ctypes.data % 64 :][: 2 * CHUNK * 8]  # to the cache's lines
        self.expected, self.actual = aligned.reshape(2, -1)


_buffers = _Buffers()
_ONES = np.ones(CHUNK, np.float32)  # `maximum` is several times slower against a scalar


class Scan(NamedTuple):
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
        quick = None if tally.sums or len(self.measures) > 1 else self.measures[0].divisor
        misses = 0
        for at in range(start, stop, CHUNK):
            count = min(CHUNK, stop - at)
            # After a chunk that failed, the next will hardly pass.
            if quick and tally.misses == misses and self._clearly_within(at, count, quick, tally):
                continue
            misses = tally.misses
            expected, actual = self._read(at, count, tally)
            if not tally.sums and _same_bytes(
                expected, actual, self.integral or self.rule.allow_nan
            ):
                continue
            for low in range(0, count, PIECE):
                self._judge(expected[low : low + PIECE], actual[low : low + PIECE], at + low, tally)
                if give_up and (
                    tally.non_finite or tally.misses > self.rule.allowed_misses(self.size)
                ):
                    return tally
        return tally

    def _read(self, start: int, count: int, tally: Tally) -> tuple[Array, Array]:
        expected = self.expected.read(start, count, _buffers.expected)
        if not tally.peak > 1:
            tally.peak = max(tally.peak, abs(float(expected[0])), abs(float(expected[-1])))
        return expected, self.actual.read(start, count, _buffers.actual)

    def _clearly_within(self, start: int, count: int, divisor: Divisor, tally: Tally) -> bool:
        """Passes a chunk in place, and in float32 if it can. In doubt, it declines."""
        expected, actual = self._read(start, count, tally)
        if expected.dtype != np.float32 or actual.dtype != np.float32:
            if _same_bytes(expected, actual, self.rule.allow_nan):
                return True
            narrow = all(one.itemsize <= 2 or one.dtype == np.float32 for one in (expected, actual))
            dtype = np.float32 if narrow else np.float64
            expected, actual = expected.astype(dtype, copy=False), actual.astype(dtype, copy=False)
        errors = _buffers.actual[: actual.nbytes].view(actual.dtype)
        np.subtract(expected, actual, errors)
        measure, known = self.measures[0], tally.max_errors[0]
        # Many chunks show that they change nothing even with the least divisor. After one that
        # did not, this is seldom tried.
        if tally.settled_early or not start // CHUNK % _RETRY_EVERY:
            bound = _largest(errors) / divisor.least
            tally.settled_early = bound <= known and bound * _FLOAT32_SLACK <= measure.limit
            if tally.settled_early:
                return True
        if divisor.slope != 0:
            sizes = np.abs(expected, _buffers.expected[: actual.nbytes].view(actual.dtype))
            if divisor.slope is None:  # leaving out |actual| overstates an error by its square
                np.maximum(sizes, _ONES[:count], out=sizes)
            else:
                np.add(np.multiply(sizes, divisor.slope, sizes), divisor.least, sizes)
            np.divide(errors, sizes, errors)
        bound = _largest(errors)
        if not bound * _FLOAT32_SLACK + _FLOAT32_TINY <= measure.limit:
            return False
        if bound > known:
            if divisor.slope is None and bound > _SMALL_ERROR:
                return False
            at = int(np.abs(errors, errors).argmax())
            worst = (one.read(start + at, 1).astype(float) for one in (self.expected, self.actual))
            tally.max_errors[0] = max(known, float(measure.errors(*worst)[0]))
        return True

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


def _largest(values: Array) -> float:
    """In size; NaN wins. Two passes that only read are quicker than `abs`, which writes."""
    return max(float(np.maximum.reduce(values)), -float(np.minimum.reduce(values)))


def _same_bytes(expected: Array, actual: Array, nan_passes: bool) -> bool:
    if expected.dtype != actual.dtype:
        return False
    bits = f"u{expected.itemsize}"
    if not (expected.view(bits) == actual.view(bits)).all():
        return False
    return nan_passes or not np.isnan(expected).any()
