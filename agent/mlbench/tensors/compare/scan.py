"""One pass over two tensors of the same shape, in pieces that fit the processor's cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlbench.tensors.compare import float32
from mlbench.tensors.compare.masks import HIGHEST_MASK, masked
from mlbench.tensors.compare.measures import UNJUDGED, Divisor, Measure, exceeding
from mlbench.tensors.compare.sums import ROW, Sums
from mlbench.tensors.compare.tally import Tally, Worst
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
_FLOAT32_TINY = 1e-37
_SMALL_ERROR = 1e-3  # up to here, the quick path finds the largest error to within 0.1%


_buffers = float32.Buffers()


class Scan(NamedTuple):
    expected: Values
    actual: Values
    size: int
    measures: Sequence[Measure]
    rule: Rule
    exact: bool = False
    """All sums are in float64."""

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
        divisor = self.measures[0].divisor if len(self.measures) == 1 else None
        misses, rough = 0, self.suits_float32()
        for at in range(start, stop, CHUNK):
            count = min(CHUNK, stop - at)
            if give_up and tally.misses > self.rule.allowed_misses(self.size):
                return tally
            # After a chunk that failed, the next will hardly pass.
            hopeful, misses = tally.misses == misses and not tally.sums, tally.misses
            hopeful = hopeful and self.measures[0] is not UNJUDGED
            if divisor and hopeful and self._clearly_within(at, count, divisor, tally):
                continue
            if divisor and rough and count == CHUNK and self._roughly(at, divisor, tally):
                continue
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
            if float32.fits(expected.dtype) and float32.fits(actual.dtype):
                expected, actual = map(float32.widened, (expected, actual), _buffers.floats)
            else:
                expected, actual = expected.astype(np.float64), actual.astype(np.float64)
        errors = _buffers.actual[: actual.nbytes].view(actual.dtype)
        np.subtract(expected, actual, errors)
        measure, known = self.measures[0], tally.max_errors[0]
        # Many chunks show that they change nothing even with the least divisor. After one that
        # did not, this is seldom tried.
        if tally.settled_early or not start // CHUNK % _RETRY_EVERY:
            bound = float32.largest(errors) / divisor.least
            tally.settled_early = bound <= known and bound * float32.SLACK <= measure.limit
            if tally.settled_early:
                return True
        if divisor.slope != 0:
            sizes = np.abs(expected, _buffers.expected[: actual.nbytes].view(actual.dtype))
            float32.divide(errors, sizes, divisor)  # without |actual|, it overstates by the square
        bound = float32.largest(errors)
        if not bound * float32.SLACK + _FLOAT32_TINY <= measure.limit:
            return False
        if bound > known:
            if divisor.slope is None and bound > _SMALL_ERROR:
                return False
            at = int(np.abs(errors, errors).argmax())
            worst = (one.read(start + at, 1).astype(float) for one in (self.expected, self.actual))
            tally.max_errors[0] = max(known, float(measure.errors(*worst)[0]))
        return True

    def suits_float32(self) -> bool:
        measure = self.measures[0]
        return (
            not self.exact
            and not CHUNK % ROW
            and len(self.measures) == 1
            and measure.divisor is not None
            and not 0 < measure.limit < 1e-30
            and self.rule.max_mean_bias_percent is None
            and float32.fits(self.expected.dtype)
            and float32.fits(self.actual.dtype)
        )

    def _roughly(self, start: int, divisor: Divisor, tally: Tally) -> bool:
        """Judges a whole chunk in float32, but for elements at the limit. In doubt, it declines."""
        sides = list(map(float32.widened, self._read(start, CHUNK, tally), _buffers.floats))
        errors = np.subtract(sides[1], sides[0], _buffers.errors[:CHUNK])
        sums = Sums.of_float32(sides[0], errors) if tally.sums else None
        if tally.sums and not sums:
            return False
        if self.measures[0] is UNJUDGED and not (sums or sides[0].min() > HIGHEST_MASK):
            return False
        if not (sums and self.measures[0] is UNJUDGED and sums.farthest <= tally.max_errors[0]):
            ours = (_buffers.expected, _buffers.actual)
            spares = list(map(float32.writable, sides, ours, _buffers.floats))
            float32.to_errors(errors, sides, spares, divisor)
            if not self._count(start, errors, tally):
                return False
        if tally.sums and sums:
            tally.sums.extend(sums)
        tally.rough = True
        return True

    def _count(self, start: int, errors: Array, tally: Tally) -> bool:
        measure, at = self.measures[0], int(errors.argmax())
        top, low, high = errors[at], measure.limit / float32.SLACK, measure.limit * float32.SLACK
        if not top < 1e30 or low < top <= high:
            return False
        if top > tally.max_errors[0] or (top > high and not tally.worst):
            left, right = (one.astype(float) for one in self._again(start + at, 1))
            worst = Worst(measure.errors(left, right).item(), start + at, left.item(), right.item())
            tally.max_errors[0] = max(tally.max_errors[0], worst.error)
            if top > high:
                tally.note_worst(0, worst)
        if top > high:
            bad = errors > low
            count = np.count_nonzero(bad)
            if count != np.count_nonzero(errors > high):
                near = np.flatnonzero(bad & (errors <= high))
                sides = (one[near].astype(float) for one in self._again(start, CHUNK))
                bad[near] = measure.errors(*sides) > measure.limit
                count = np.count_nonzero(bad)
            tally.misses += int(count)
            if tally.first_bad is None:
                tally.first_bad = start + int(bad.argmax())
        return True

    def _again(self, start: int, count: int) -> tuple[Array, Array]:
        return self.expected.read(start, count), self.actual.read(start, count)

    def finite(self, expected: Array, actual: Array) -> tuple[Array, Array, Array | None]:
        """The values as measures take them, with zeros for what is not finite; where that fails."""
        if self.integral:
            return expected, actual, None
        expected, actual = (side.astype(np.float64, copy=False) for side in (expected, actual))
        both = np.isfinite(expected) & np.isfinite(actual)
        # Unless elements are judged, -3.4e38 matches the -inf that float16 makes of it.
        masks = masked(expected, actual) if self.measures[0] is UNJUDGED else None
        if masks is None and both.all():
            return expected, actual, None
        failing = ~both & (expected != actual)
        if masks is not None:
            both, failing = both & ~masks, failing & ~masks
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
            tally.sums.add(expected, actual)


def _same_bytes(expected: Array, actual: Array, nan_passes: bool) -> bool:
    if expected.dtype != actual.dtype:
        return False
    bits = f"u{expected.itemsize}"
    if not (expected.view(bits) == actual.view(bits)).all():
        return False
    return nan_passes or not np.isnan(expected).any()
