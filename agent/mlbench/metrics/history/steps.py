"""The steps in each metric's history, on each model of device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mlbench.metrics.history.change_points import Floats, Indices, find_jumps
from mlbench.metrics.history.runs import History, Metric

_NEIGHBOURS = 5


@dataclass(frozen=True)
class FoundStep:
    metric: Metric
    model: str
    position: int
    """Of the first run after it."""
    previous: int
    """Of the last run before it."""
    ratio: float
    """After over before; infinite from zero."""
    before: float
    after: float

    @property
    def worse(self) -> bool:
        return (self.after > self.before) == (self.metric.better == "lower")


class StepFinder:
    def __init__(self, history: History) -> None:
        self._positions = np.array(history.positions, np.intp)
        self._models = np.array([handset.model for handset in history.handsets], object)

    def steps(self, metric: Metric) -> Iterator[FoundStep]:
        positions = self._positions[np.asarray(metric.runs)]
        order = np.argsort(positions, kind="stable")
        positions, values = positions[order], np.asarray(metric.values)[order]
        handsets = np.asarray(metric.handsets, np.intp)[order]
        for model in dict.fromkeys(self._models[np.unique(handsets)]):
            own = (self._models == model)[handsets]
            yield from self._on_model(metric, model, positions[own], values[own], handsets[own])

    def _on_model(
        self, metric: Metric, model: str, positions: Indices, values: Floats, handsets: Indices
    ) -> Iterator[FoundStep]:
        has_ratios = values.min() > 0
        scale = float(np.abs(values).max()) or 1
        scaled = np.log(values) if has_ratios else values / scale
        for jump in find_jumps(scaled, handsets, positions):
            at = jump.index
            after = float(np.median(values[at : at + _NEIGHBOURS]))
            if has_ratios:
                ratio = math.exp(min(max(jump.size, -700), 700))
                before = after / ratio
            else:
                before = float(np.median(values[max(at - _NEIGHBOURS, 0) : at]))
                ratio = after / before if before else math.inf
            position = int(positions[at])
            previous = int(positions[positions < position].max(initial=0))
            if before != after:
                yield FoundStep(metric, model, position, previous, ratio, before, after)
