"""The error of the whole run: sound operators can still add up to a poor result."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from math import nan
from typing import Any, NamedTuple

import numpy as np

from mlbench.base.errors import InputError
from mlbench.tensors.replay.reference import CannotJudge, Value, is_numeric
from mlbench.tensors.replay.regions import ModelGraph, run_node
from mlbench.tensors.replay.result import OutputError
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.result import Comparison
from mlbench.tensors.tensor import Array
from mlbench.tensors.verdict.api import compare


class EndToEnd(NamedTuple):
    errors: list[OutputError] = []
    gate: Comparison | None = None
    obstacle: str = ""
    """Why it is unknown."""


def end_to_end(
    graph: ModelGraph, samples: Sequence[Sample], criteria: Mapping[str, Any] | None
) -> EndToEnd:
    dumped = [name for name in graph.producer if all(name in one.tensors for one in samples)]
    names = [name for name in graph.reference.outputs if name in dumped] or dumped[-1:]
    if not samples or not names:
        return EndToEnd(obstacle="no tensor of the model is in every sample")
    try:
        runs = [_forward(graph, sample, names) for sample in samples]
        names = [name for name in names if is_numeric(runs[0][name])]
        expected = _joined(runs, names)
        actual = _joined([{name: one.read(name) for name in names} for one in samples], names)
    except CannotJudge as obstacle:
        return EndToEnd(obstacle=str(obstacle))
    gate = None if criteria is None else _gate(graph, samples, expected, actual, criteria)
    if gate and criteria and names[0] not in graph.reference.outputs:
        return EndToEnd(_errors(expected, actual), obstacle="the dump has no output of the model")
    return EndToEnd(_errors(expected, actual), gate)


def _gate(
    graph: ModelGraph,
    samples: Sequence[Sample],
    expected: Mapping[str, Array],
    actual: Mapping[str, Array],
    criteria: Mapping[str, Any],
) -> Comparison:
    """A data set has no labels for the rows that only fill its last batch."""
    try:
        return compare(expected, actual, **criteria)
    except InputError:
        rows, filling = _filling(graph, samples)
        if not filling or any(len(one) != rows for one in expected.values()):
            raise
    cut = [{name: one[:-filling] for name, one in side.items()} for side in (expected, actual)]
    return compare(*cut, **criteria)


def _filling(graph: ModelGraph, samples: Sequence[Sample]) -> tuple[int, int]:
    """The rows of all batches, and how many at the end only repeat the one before."""
    last = samples[-1]
    inputs = [
        np.atleast_1d(last.read(one)) for one in graph.reference.inputs if one in last.tensors
    ]
    repeats = [
        (len(rows), sum(1 for _ in takewhile(partial(np.array_equal, rows[-1]), rows[-2::-1])))
        for rows in inputs
        if len(rows) > 1
    ]
    size, filling = min(repeats, key=lambda one: one[1], default=(0, 0))
    return size * len(samples), filling


def _forward(graph: ModelGraph, sample: Sample, names: Sequence[str]) -> dict[str, Value]:
    """Node by node, holding only what is still needed."""
    reference = graph.reference
    nodes = graph.upstream(filter(graph.producer.__contains__, sample.tensors), ())
    last_use = {name: node for node in nodes for name in (*node.outputs, *node.inputs)}
    values = {name: sample.read(name) for name in reference.inputs if name in last_use}
    sample.last_read.clear()
    obstacles: list[CannotJudge] = []
    for node in nodes:
        try:
            run_node(reference, node, values)
        except CannotJudge as obstacle:
            obstacles.append(obstacle)
        for name in (*node.outputs, *node.inputs):
            if name in node.outputs:
                sample.note(name, values.get(name))
            if last_use[name] is node and name not in names:
                values.pop(name, None)
    if any(name not in values for name in names):
        raise obstacles[0]
    return values


def _joined(runs: Sequence[Mapping[str, Array]], names: Sequence[str]) -> dict[str, Array]:
    """Samples follow each other along the first axis; rows of a different count, as rows."""
    joined = {}
    for name in names:
        parts = [np.atleast_1d(run[name]) for run in runs]
        for fold in (np.asarray, lambda part: part.reshape(-1, part.shape[-1]), np.ravel):
            with suppress(ValueError):
                joined[name] = np.concatenate([fold(part) for part in parts])
                break
    return joined


def _errors(expected: Mapping[str, Array], actual: Mapping[str, Array]) -> list[OutputError]:
    errors = []
    for found in compare(expected, actual, min_cosine=-1, min_snr_db=-1e300).tensors:
        right, theirs, largest = expected[found.name], actual[found.name], nan
        if right.shape == theirs.shape:
            apart = np.abs(np.subtract(theirs, right, dtype=np.float64))
            largest = float(apart[theirs != right].max(initial=0))
        cosine, snr = (found.figures.get(key, nan) for key in ("cosine", "snr_db"))
        errors.append(
            OutputError(tensor=found.name, max_abs_error=largest, cosine=cosine, snr_db=snr)
        )
    return errors
