"""Measures noise by running nodes on jittered values, where no formula gives it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from mlbench.tensors.replay.noise.precision import capped
from mlbench.tensors.replay.noise.variance import Noise, Step, typical
from mlbench.tensors.replay.reference import CannotJudge, Value, is_float, is_numeric
from mlbench.tensors.tensor import Array

RUNS = 8
_POOL = 131_071  # a prime, so that its repeats line up with no axis


@cache
def _pool() -> Array:
    return np.tile(np.random.default_rng(0).standard_normal(_POOL, np.float32), 2)


def jittered(value: Array, noise: Noise, random: np.random.Generator) -> Array:
    start = random.integers(_POOL)
    draws = np.resize(_pool()[start : start + min(_POOL, max(value.size, 1))], value.shape)
    change = draws * np.sqrt(noise.variance)
    if is_float(value):
        return nudged(value, change)
    return nudged(value, np.rint(change * 1.5))  # so that one in four values of a step flips


def nudged(value: Array, change: Array) -> Array:
    """An integer moves by whole steps within the tensor's range, so an index stays valid."""
    if is_float(value):
        return np.asarray(value + change, value.dtype)
    steps = (np.sign(change) * np.ceil(np.abs(change))).astype(np.int64)
    moved = value.astype(np.int64) + steps
    low, high = int(value.min(initial=0)), max(int(value.max(initial=0)), 1)
    return np.asarray(np.clip(moved, low, high), value.dtype)


def jittered_outputs(step: Step) -> Sequence[Noise | None]:
    noises = {name: noise for name in step.data if (noise := step.entering(name))}
    if not noises:
        return [None] * len(step.node.outputs)
    # A tie between two values must show in a few runs, so they are pushed further apart.
    ties = step.node.kind == "select"
    noises = {name: Noise(noise.variance * (9 if ties else 1)) for name, noise in noises.items()}
    random, spread = np.random.default_rng(0), Spread(dict(enumerate(step.outputs)))
    for _ in range(RUNS):
        changed = {name: jittered(step.values[name], one, random) for name, one in noises.items()}
        with suppress(CannotJudge):
            spread.add(enumerate(step.run_with(changed)))
    found = spread.noises()
    return [found.get(at) for at in range(len(step.node.outputs))]


class Spread:
    """How far the results of jittered runs lie from the plain ones."""

    def __init__(self, plain: Mapping[object, Value]) -> None:
        self.plain = {key: value for key, value in plain.items() if is_numeric(value)}
        self.squares: dict[object, Array] = {}
        self.runs = dict.fromkeys(self.plain, 0)

    def add(self, results: Iterable[tuple[object, Value]]) -> None:
        for key, value in results:
            if key not in self.plain:
                continue
            plain = self.plain[key]
            if value.shape != plain.shape:
                raise ShapeInDoubt("its shape depends on values that lie within a rounding")
            moved = np.subtract(value, plain, dtype=None if is_float(plain) else np.float64)
            squares = capped(np.where(np.isfinite(plain), moved * moved, 0))
            self.squares[key] = self.squares.get(key, 0) + squares
            self.runs[key] += 1

    def noises(self) -> dict[object, Noise]:
        if not all(self.runs.values()):
            raise CannotJudge("the reference cannot run it on inputs that differ by a rounding")
        found = {}
        for key, squares in self.squares.items():
            variance = squares / self.runs[key]
            if is_float(self.plain[key]):  # a few runs underrate some elements
                variance = np.maximum(variance, typical(variance))
            found[key] = Noise(capped(variance))
        return found


class ShapeInDoubt(Exception):
    """As after NonZero or NonMaxSuppression. Not a `CannotJudge`, which a single run may raise."""
