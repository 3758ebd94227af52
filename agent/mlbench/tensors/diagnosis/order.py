"""Patterns in which the right values lie in the wrong places."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import permutations
from math import inf, prod
from typing import Any

import numpy as np

from mlbench.tensors.compare.measures import DEFAULT_MEASURE
from mlbench.tensors.compare.scan import PIECE
from mlbench.tensors.diagnosis.evidence import Evidence
from mlbench.tensors.outcome import Pattern
from mlbench.tensors.storage import Bytes
from mlbench.tensors.tensor import Array, Shape, shape_text
from mlbench.tensors.transpose import transposed
from mlbench.tensors.values import Values

MOST_MOVED_AXES = 5
MOST_FULL_TRIALS = 4
MOST_CHANNELS = 4096
SAMPLE = 1 << 18
FEWEST_MOVED = 4  # fewer values trade places by chance

_LAYOUTS: dict[tuple[int, ...], tuple[str, str]] = {
    (0, 2, 3, 1): ("NCHW", "NHWC"),
    (0, 3, 1, 2): ("NHWC", "NCHW"),
}


def _orders(shape: Shape) -> Iterator[tuple[int, ...]]:
    """Each order of the axes that moves values, the usual mix-ups first."""
    long_axes = [axis for axis, dim in enumerate(shape) if dim > 1]
    if len(shape) == 4 and min(shape[1:]) > 1:
        yield from _LAYOUTS
    if len(long_axes) <= MOST_MOVED_AXES:
        for moved in list(permutations(long_axes))[1:]:
            source = iter(moved)
            yield tuple(next(source) if dim > 1 else axis for axis, dim in enumerate(shape))


def _transposition(shape: Shape, source: Shape, axes: tuple[int, ...]) -> Pattern:
    """The expected values of `shape` were taken to be of the shape `source`, and then turned."""
    if axes in _LAYOUTS and source == shape:
        words = "the values are in {1} order where {0} is expected".format(*_LAYOUTS[axes])
    elif axes in _LAYOUTS:
        words = "values in {1} order were read as {0}".format(*_LAYOUTS[axes])
    elif source == shape:
        words = f"the values are transposed, with axes in the order {shape_text(axes)}"
    else:
        words = f"the values were read as {shape_text(source)}, and transposed back"
    return Pattern(name="transpose", description=words)


def _value(values: Values, position: int) -> float:
    return float(values.read(position, 1)[0])


def _plausible(evidence: Evidence, source: Shape, axes: Sequence[int]) -> bool:
    """Tries a few elements, which spares nearly all wrong guesses a pass over the tensor."""
    scan = evidence.scan
    spread = np.random.default_rng(0).integers(scan.size, size=16).tolist()
    slack = 0.1 * evidence.sums.farthest
    for position in (*evidence.worst_positions, *spread):
        moved = np.unravel_index(position, [source[axis] for axis in axes])
        index = [moved[axes.index(axis)] for axis in range(len(source))]
        left = _value(scan.expected, int(np.ravel_multi_index(index, source)))
        right = _value(scan.actual, position)
        if abs(left - right) > (slack or 0.1 * max(abs(left), abs(right), 1)):
            return False
    return True


def _first_that_fits(
    evidence: Evidence, guesses: Iterator[tuple[Shape, tuple[int, ...]]]
) -> Pattern | None:
    plausible = (guess for guess in guesses if _plausible(evidence, *guess))
    for _, (source, axes) in zip(range(MOST_FULL_TRIALS), plausible, strict=False):
        with ExitStack() as resources:
            if evidence.explained_by(transposed(evidence.scan.expected, source, axes, resources)):
                return _transposition(evidence.shape, source, axes)
    return None


def transpose(evidence: Evidence) -> Pattern | None:
    """The values were written in another order, or were read as if they had been."""
    shape = evidence.shape
    if len(evidence.worst_positions) < FEWEST_MOVED:
        return None
    guesses = (
        (source, axes)
        for axes in _orders(shape)
        for source in dict.fromkeys(
            [shape, tuple(shape[axes.index(at)] for at in range(len(axes)))]
        )
    )
    return _first_that_fits(evidence, guesses)


def other_shape(evidence: Evidence, actual: Shape) -> Pattern | None:
    """For shapes that differ but hold as many elements."""
    shape = evidence.shape
    if evidence.measure.limit == inf:
        evidence.measure = DEFAULT_MEASURE
    evidence.sums.noise = inf  # there is no difference to take a share of
    if evidence.explained_by(evidence.scan.expected):
        return Pattern(name="reshape", description="the same values in another shape")
    orders = permutations(range(len(shape))) if len(shape) <= MOST_MOVED_AXES else _orders(shape)
    fitting = (axes for axes in orders if tuple(shape[axis] for axis in axes) == actual)
    ranked = sorted(fitting, key=lambda axes: axes not in _LAYOUTS)
    return _first_that_fits(evidence, ((shape, axes) for axes in ranked))


def channel_axes(shape: Shape) -> list[int]:
    """Where channels may be: NCHW, NHWC, or CHW."""
    rank = len(shape)
    axes = [1, rank - 1, *([0] if rank == 3 else [])] if rank >= 2 else []
    return [axis for axis in dict.fromkeys(axes) if 1 < shape[axis] < prod(shape)]


@dataclass
class _Reordered:
    """Values whose channel `n` is the source's channel `sources[n]`."""

    source: Values
    sources: Array
    inner: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.source.dtype

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        block = self.sources.size * self.inner
        if block <= PIECE:
            low, high = start // block * block, -(-(start + count) // block) * block
            blocks = self.source.read(low, high - low).reshape(-1, self.sources.size, self.inner)
            return blocks[:, self.sources].ravel()[start - low : start - low + count]
        runs = []
        while count:
            channel, within = divmod(start % block, self.inner)
            length = min(self.inner - within, count)
            moved = start + (int(self.sources[channel]) - channel) * self.inner
            runs.append(self.source.read(moved, length))
            start, count = start + length, count - length
        return np.concatenate(runs)


def _sample(values: Values, size: int, channels: int, inner: int, around: int) -> Array:
    """A row for each channel, from near one position."""
    block = channels * inner
    if block <= SAMPLE:
        count = min(SAMPLE // block * block, size)
        start = min(around // block * block, size - count)
        rows = values.read(start, count).reshape(-1, channels, inner).swapaxes(0, 1)
    else:
        count = SAMPLE // channels
        start = around // block * block + min(around % inner, inner - count)
        rows = np.stack([values.read(start + at * inner, count) for at in range(channels)])
    return np.nan_to_num(rows.reshape(channels, -1).astype(np.float64), posinf=0, neginf=0)


def _channel_sources(expected: Array, actual: Array) -> Array | None:
    sources = np.arange(len(expected))
    distances = np.abs(expected - actual).max(axis=1)
    moved = np.flatnonzero(distances > distances.max() / 1000)
    free = dict.fromkeys(moved.tolist())
    for done, channel in enumerate(moved[np.argsort(-distances[moved])].tolist()):
        offers = list(free)
        apart = np.abs(expected[offers] - actual[channel]).max(axis=1)
        if not done and apart.min() > distances[channel] / 4:
            return None
        sources[channel] = nearest = offers[int(apart.argmin())]
        del free[nearest]
    return sources if moved.size else None


def swapped_channels(evidence: Evidence) -> Pattern | None:
    scan, shape = evidence.scan, evidence.shape
    for axis in channel_axes(shape) if len(evidence.worst_positions) >= FEWEST_MOVED else ():
        channels, inner = shape[axis], prod(shape[axis + 1 :])
        if channels > MOST_CHANNELS:
            continue
        expected, actual = (
            _sample(side, scan.size, channels, inner, evidence.worst_positions[0])
            for side in (scan.expected, scan.actual)
        )
        sources = _channel_sources(expected, actual)
        if sources is not None and evidence.explained_by(_Reordered(scan.expected, sources, inner)):
            moved = np.flatnonzero(sources != np.arange(channels)).tolist()
            if len(moved) == 2:
                words = f"channels {moved[0]} and {moved[1]} of axis {axis} are swapped"
            else:
                order = ", ".join(map(str, sources[:8])) + (", …" if channels > 8 else "")
                words = f"the channels of axis {axis} are swapped into the order {order}"
            return Pattern(name="swapped-channels", description=words)
    return None


@dataclass
class _Shifted:
    """The expected values, moved along by one. The place left open holds the actual value."""

    expected: Values
    actual: Values
    size: int
    by: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.expected.dtype

    def read(self, start: int, count: int, spare: Bytes | None = None) -> Array:
        values = self.actual.read(start, count).astype(self.dtype)
        low, high = max(start - self.by, 0), min(start + count - self.by, self.size)
        if low < high:
            at = low + self.by - start
            values[at : at + high - low] = self.expected.read(low, high - low)
        return values


def shift(evidence: Evidence) -> Pattern | None:
    scan = evidence.scan
    if len(evidence.worst_positions) < 2 * FEWEST_MOVED:
        return None
    for by, word in ((1, "late"), (-1, "early")):
        if evidence.explained_by(_Shifted(scan.expected, scan.actual, scan.size, by)):
            return Pattern(name="shift", description=f"every value comes one element {word}")
    return None
