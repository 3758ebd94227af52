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
_BEND_SPACINGS = (100, 50, 33, 20, 12)  # runs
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
    best, misses = None, 0
    for drift in _drifts(positions[kept]):
        fit = _Fit(values - values.mean(), np.hstack([levels, drift]))
        fit.search()
        if best is None or fit.cost() < best.cost():
            best, misses = fit, 0
        elif (misses := misses + 1) > 2:
            break
        if not best.steps:
            break
    assert best is not None
    best.prune()
    return [Jump(int(kept[step]), size) for step, size in sorted(best.sizes().items())]


def _drifts(positions: Indices) -> Iterator[Floats]:
    """From none, over a straight line, to curves that bend ever more often."""
    line = ((positions - positions[0]) / max(positions[-1] - positions[0], 1))[:, None]
    yield line[:, :0]
    yield line
    for bends in sorted({round(len(line) / spacing) for spacing in _BEND_SPACINGS} - {0}):
        yield np.hstack([line, np.sin(np.pi * line * np.arange(1, bends + 1))])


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
    """Least squares. What is already explained is projected out, so a scan is two running sums."""

    def __init__(self, values: Floats, known: Floats) -> None:
        weights, directions = np.linalg.eigh(known.T @ known)
        real = weights > 1e-9 * weights[-1]
        self._known = known @ (directions[:, real] / np.sqrt(weights[real]))
        self._values = values - self._known @ (self._known.T @ values)
        self._count = len(values)
        self._support = np.arange(self._count, 0, -1) - (_sums(self._known) ** 2).sum(axis=1)
        self.steps: list[int] = []

    def search(self) -> None:
        while len(self.steps) < self._count // (2 * _SHORTEST):
            gains = self._gains(self.steps)
            # Half the cost: of a change that is soon taken back, either step alone gains little.
            if gains.max() < _STEP_COST / 2:
                break
            self.steps.append(int(gains.argmax()))
            self._move(len(self.steps) - 1)
        for number in range(len(self.steps)):
            self._move(number)
        self._drop_below(_STEP_COST)

    def _move(self, number: int) -> None:
        """To the median of its likely places, given the other steps."""
        gains = self._gains(self.steps[:number] + self.steps[number + 1 :])
        if gains.max() > 0:
            likely = np.cumsum(np.exp((gains - gains.max()) / 2))
            self.steps[number] = int(np.searchsorted(likely, likely[-1] / 2))

    def prune(self) -> None:
        """Where neighbouring runs err together, each of them counts for less."""
        if self.steps:
            rest = self._rest(self.steps)[0]
            together = float(rest[1:] @ rest[:-1]) / self._squares(rest)
            together = min(max(together - 1 / math.sqrt(self._count), 0), 0.9)
            self._drop_below(_STEP_COST * (1 + together) / (1 - together))

    def _drop_below(self, least: float) -> None:
        while self.steps:
            columns = self._columns(self.steps)
            inverse = np.linalg.pinv(columns.T @ columns, hermitian=True)
            sizes = inverse @ (columns.T @ self._values)
            left = self._squares(self._values - columns @ sizes)
            gains = self._freedom(self.steps) * np.log1p(sizes**2 / inverse.diagonal() / left)
            if gains.min() >= least:
                return
            del self.steps[int(gains.argmin())]

    def cost(self) -> float:
        """The misfit, and a price for each bend and step."""
        misfit = self._count * math.log(self._squares(self._rest(self.steps)[0]))
        bends = self._known.shape[1] * _BEND_COST
        return float(misfit + bends + _STEP_COST * len(self.steps))

    def sizes(self) -> dict[int, float]:
        sizes = np.linalg.lstsq(self._columns(self.steps), self._values, rcond=None)[0]
        return dict(zip(self.steps, sizes.tolist(), strict=True))

    def _gains(self, steps: list[int]) -> Floats:
        """For each place, twice the logarithm of how much likelier one more step there is."""
        rest, basis = self._rest(steps)
        support = self._support - (_sums(basis) ** 2).sum(axis=1)
        is_open = support >= _LEAST_SUPPORT
        for edge in (0, *steps, self._count):
            is_open[max(edge - _SHORTEST + 1, 0) : edge + _SHORTEST] = False
        explained = _sums(rest) ** 2 / np.maximum(support, _LEAST_SUPPORT)
        before = self._squares(rest)
        after = np.maximum(before - explained, self._count * _LEAST_NOISE**2)
        return np.where(is_open, self._freedom(steps) * np.log(before / after), -np.inf)

    def _rest(self, steps: list[int]) -> tuple[Floats, Floats]:
        basis = np.linalg.qr(self._columns(steps))[0] if steps else self._known[:, :0]
        return self._values - basis @ (basis.T @ self._values), basis

    def _columns(self, steps: list[int]) -> Floats:
        columns = (np.arange(self._count)[:, None] >= np.array(steps, np.intp)).astype(float)
        projected: Floats = columns - self._known @ (self._known.T @ columns)
        return projected

    def _squares(self, rest: Floats) -> float:
        return float(rest @ rest) + self._count * _LEAST_NOISE**2

    def _freedom(self, steps: list[int]) -> int:
        return max(self._count - int(self._known.shape[1]) - len(steps), 1)


def _sums(columns: Floats) -> Floats:
    """From each row to the last."""
    return np.cumsum(columns[::-1], axis=0)[::-1]
