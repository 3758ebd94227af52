"""Finds the steps in one series. docs/history.md has the method.

The series is a level for each handset, plus drift, plus steps, plus noise. Change-point libraries
know only the last two, and so report each change of handset and cut a drift into steps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_SHORTEST = 3  # runs on each side of a step
_WINDOW = 2 * _SHORTEST + 1
_STEP_COST = 17.0  # in variances; the best false step of a flat series gains about 8
_LEAST_NOISE = 0.001
_OUTLIER, _CLIP = 4.5, 2.5  # in standard deviations
_BEND_COST = 4.0
_DRIFT_COST = 6.0  # of any drift but a straight line, since each can mimic a step
# A level that wanders leaves small steps, and those cost least to miss.
_SMALL_STEP, _SMALL_STEP_COST = 0.035, 8.0
_BEND_SPACINGS = (100, 50, 33, 20, 12)  # runs
_STRIDES = (0.06, 0.12, 0.25, 0.5, 1.0)  # of a random walk in one run, in standard deviations
_MOST_SINES = 128
_MISSES = 3  # drifts of one kind in a row that fit no better, before the rest are passed over
_WEAK_STEPS = 2  # in a row, that are tried before the search ends
_LEAST_SUPPORT = 1.0  # in runs; with less, a step is a change of handset or of drift


@dataclass(frozen=True)
class Jump:
    index: int
    """Of the first value after it."""
    size: float


def find_jumps(values: Floats, handsets: Indices, positions: Indices) -> list[Jump]:
    """`positions` number the runs, so that a drift goes on through those that lack a value."""
    kept, values, handsets = _without_outliers(values, handsets)
    if len(kept) < 2 * _SHORTEST or np.ptp(values) == 0:
        return []
    levels = (handsets[:, None] == np.unique(handsets)).astype(float)
    positions, values = positions[kept], values - values.mean()
    best = _Fit(values, _fixed(levels))
    if not best.steps:
        return []
    for drifts in (_curves(levels, positions), _walks(levels, positions)):
        least, misses = math.inf, 0
        for drift in drifts:
            fit = _Fit(values, drift)
            best = fit if fit.cost < best.cost else best
            least, misses = (fit.cost, 0) if fit.cost < least else (least, misses + 1)
            if misses == _MISSES:
                break
    best.prune()
    return [Jump(int(kept[step]), size) for step, size in sorted(best.sizes().items())]


@dataclass(frozen=True)
class _Background:
    """What the handsets and a drift can explain."""

    directions: Floats
    """Orthogonal columns. One shorter than 1 explains only a part of what lies along it."""
    price: float


def _fixed(columns: Floats, price: float = 0) -> _Background:
    directions, _ = _principal(columns)
    return _Background(directions, price + _BEND_COST * directions.shape[1])


def _principal(columns: Floats) -> tuple[Floats, Floats]:
    """Unit directions that span the columns, and the columns' sum of squares along each."""
    weights, turns = np.linalg.eigh(columns.T @ columns)
    real = weights > 1e-9 * weights[-1]
    return columns @ (turns[:, real] / np.sqrt(weights[real])), weights[real]


def _line_and_bends(positions: Indices, bends: int) -> tuple[Floats, Floats]:
    line = ((positions - positions[0]) / max(positions[-1] - positions[0], 1))[:, None]
    return line, np.sin(np.pi * line * np.arange(1, bends + 1))


def _curves(levels: Floats, positions: Indices) -> Iterator[_Background]:
    """From a straight line to curves that bend ever more often."""
    for bends in sorted({0} | {round(len(positions) / spacing) for spacing in _BEND_SPACINGS}):
        columns = np.hstack([levels, *_line_and_bends(positions, bends)])
        yield _fixed(columns, _DRIFT_COST if bends else 0)


def _walks(levels: Floats, positions: Indices) -> Iterator[_Background]:
    """Random walks of ever longer strides. A walk is a line plus sines of random sizes, the k-th
    a k-th of the first. Its price is the logarithm of how much room it gives the values.
    """
    line, sines = _line_and_bends(positions, min(len(positions) // 3, _MOST_SINES))
    fixed, span = _fixed(np.hstack([levels, line])), max(positions[-1] - positions[0], 1)
    sines *= math.sqrt(2 * span) / (np.pi * np.arange(1, sines.shape[1] + 1))
    directions, weights = _principal(sines - fixed.directions @ (fixed.directions.T @ sines))
    for stride in _STRIDES:
        room = stride**2 * weights
        shrunk = np.hstack([fixed.directions, directions * np.sqrt(room / (1 + room))])
        yield _Background(shrunk, fixed.price + _DRIFT_COST + float(np.log1p(room).sum()))


def _without_outliers(values: Floats, handsets: Indices) -> tuple[Indices, Floats, Indices]:
    """A running median follows a step at once, and passes over three outliers in a row."""
    rare = np.bincount(handsets)[handsets] < _SHORTEST
    if rare.mean() > 0.5:  # a device farm that never lends the same one twice
        handsets, rare = np.where(rare, handsets[rare][0], handsets), np.zeros_like(rare)
    groups = [np.flatnonzero(handsets == each) for each in np.unique(handsets[~rare])]
    groups = [group for group in groups if len(group) > 1]
    if not groups:
        return np.empty(0, np.intp), values[:0], handsets[:0]
    noise = _noise(np.concatenate([np.diff(values[group]) for group in groups]))
    usual = np.full_like(values, np.inf)
    for group in groups:
        padded = np.pad(values[group], _SHORTEST, mode="reflect")
        usual[group] = np.sort(sliding_window_view(padded, _WINDOW))[:, _SHORTEST]
    kept = np.flatnonzero(np.abs(values - usual) <= _OUTLIER * noise)
    usual = usual[kept]
    return kept, values[kept].clip(usual - _CLIP * noise, usual + _CLIP * noise), handsets[kept]


def _noise(differences: Floats) -> float:
    sizes = np.sort(np.abs(differences))
    moved = sizes[sizes > 0]
    # A coarse timer mostly repeats itself, and now and then is one tick off.
    tick = moved[0] / 2 if len(moved) >= max(6, len(sizes) / 25) else 0
    return float(max(sizes[(len(sizes) - 1) // 2] / 0.954, tick, _LEAST_NOISE))


class _Fit:
    """Least squares. A step's product with anything is a running sum, so all places are tried at
    once, and only a matrix as small as the number of steps is ever inverted.
    """

    def __init__(self, values: Floats, background: _Background) -> None:
        self._known = background.directions
        self._values = values - self._known @ (self._known.T @ values)
        self._count = len(values)
        self._free = self._count - int((self._known**2).sum() + 0.5)
        self._floor = self._count * _LEAST_NOISE**2
        self._squares = float(self._values @ values) + self._floor
        self._after = np.arange(self._count, 0, -1.0)
        self._known_sums, self._value_sums = _sums(self._known), _sums(self._values)
        self._support = self._after - (self._known_sums**2).sum(axis=1)
        self._overlaps: dict[int, Floats] = {}
        self.steps: list[int] = []
        self._search()
        _, _, sizes, left = self._solved(self.steps)
        price = float((_STEP_COST + _SMALL_STEP_COST * (np.abs(sizes) < _SMALL_STEP)).sum())
        self.cost = self._count * math.log(left) + background.price + price

    def _search(self) -> None:
        weak = 0
        while weak < _WEAK_STEPS and len(self.steps) < self._count // (2 * _SHORTEST):
            gains = self._gains(self.steps)
            # Of a change that is soon taken back, either step alone gains little.
            if (best := gains.max()) < _STEP_COST / 3:
                break
            weak = weak + 1 if best < _STEP_COST else 0
            self.steps.append(int(gains.argmax()))
        self._drop_below(_STEP_COST / 2)
        for number in range(len(self.steps)):
            self._move(number)
        self._drop_below(_STEP_COST)

    def _move(self, number: int) -> None:
        """To the median of its likely places, given the other steps."""
        gains = self._gains(self.steps[:number] + self.steps[number + 1 :])
        if (best := gains.max()) > 0:
            likely = np.cumsum(np.exp(np.maximum(gains - best, -100) / 2))
            self.steps[number] = int(np.searchsorted(likely, likely[-1] / 2))

    def prune(self) -> None:
        """Where neighbouring runs err together, each of them counts for less."""
        if self.steps:
            _, _, sizes, left = self._solved(self.steps)
            levels = (np.arange(self._count)[:, None] >= np.array(self.steps)) @ sizes
            rest = self._values - levels + self._known @ (self._known.T @ levels)
            together = float(rest[1:] @ rest[:-1]) / left - 1 / math.sqrt(self._count)
            together = min(max(together, 0), 0.9)
            self._drop_below(_STEP_COST * (1 + together) / (1 - together))

    def _drop_below(self, least: float) -> None:
        while self.steps:
            _, inverse, sizes, left = self._solved(self.steps)
            gains = self._freedom(self.steps) * np.log1p(sizes**2 / inverse.diagonal() / left)
            if gains.min() >= least:
                return
            del self.steps[int(gains.argmin())]

    def sizes(self) -> dict[int, float]:
        return dict(zip(self.steps, self._solved(self.steps)[2].tolist(), strict=True))

    def _gains(self, steps: list[int]) -> Floats:
        """For each place, twice the logarithm of how much likelier one more step there is."""
        overlaps, inverse, sizes, left = self._solved(steps)
        support = self._support - ((inverse @ overlaps) * overlaps).sum(axis=0)
        is_open = support >= _LEAST_SUPPORT
        for edge in (0, *steps, self._count):
            is_open[max(edge - _SHORTEST + 1, 0) : edge + _SHORTEST] = False
        explained = (self._value_sums - sizes @ overlaps) ** 2 / np.maximum(support, _LEAST_SUPPORT)
        after = np.maximum(left - explained, self._floor)
        return np.where(is_open, self._freedom(steps) * np.log(left / after), -np.inf)

    def _solved(self, steps: list[int]) -> tuple[Floats, Floats, Floats, float]:
        """The steps' overlaps with every place, the inverse of those with each other, their
        sizes, and the sum of squares that is left.
        """
        overlaps = np.array([self._overlap(step) for step in steps]).reshape(-1, self._count)
        inverse = np.linalg.inv(overlaps[:, steps] + 1e-9 * np.eye(len(steps))).astype(float)
        sizes = inverse @ self._value_sums[steps]
        left = self._squares - float(sizes @ self._value_sums[steps])
        return overlaps, inverse, sizes, max(left, self._floor)

    def _overlap(self, step: int) -> Floats:
        if step not in self._overlaps:
            shared = np.minimum(self._after, self._after[step])
            self._overlaps[step] = shared - self._known_sums @ self._known_sums[step]
        return self._overlaps[step]

    def _freedom(self, steps: list[int]) -> int:
        return max(self._free - len(steps), 1)


def _sums(columns: Floats) -> Floats:
    """From each row to the last."""
    return np.ascontiguousarray(np.cumsum(columns[::-1], axis=0)[::-1])
