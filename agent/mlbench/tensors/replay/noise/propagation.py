"""Carries rounding noise through a region, from the dumped tensors to its result."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from mlbench.tensors.replay.noise.precision import PRECISIONS, Precision
from mlbench.tensors.replay.noise.rounding import output_noise
from mlbench.tensors.replay.noise.sampling import RUNS, Spread, jittered
from mlbench.tensors.replay.noise.variance import Noise, Step
from mlbench.tensors.replay.reference import CannotJudge, Node, Reference, Value
from mlbench.tensors.replay.regions import Region

BY_FORMULA = 12
"""So many last nodes get formulas. Those ignore correlations, so a long chain would inflate."""


def precision_of(node: Node, run: Precision) -> Precision:
    """The model's own word holds where it is coarser than the run's."""
    stated = PRECISIONS.get(node.precision, run)
    return stated if stated.unit > run.unit else run


def region_noise(
    reference: Reference, region: Region, values: Mapping[str, Value], run: Precision, narrow: bool
) -> dict[str, Noise]:
    def step(node: Node, noises: Mapping[str, Noise]) -> Step:
        precision = precision_of(node, run)
        return Step(reference, node, values, noises, precision.narrowed if narrow else precision)

    early, late = region.operators[:-BY_FORMULA], region.operators[-BY_FORMULA:]
    needed = {name for node in late for name in node.inputs}
    noises = _sampled([step(node, {}) for node in early], region.sources, needed)
    for node in late:
        found = output_noise(step(node, noises))
        noises.update((name, found[name]) for name in found if name not in region.sources)
    return noises


def _sampled(steps: Sequence[Step], sources: Sequence[str], needed: set[str]) -> dict[str, Noise]:
    """Runs the steps again and again, each adding a draw of its own noise."""
    varying, own = set(sources), {}
    for step in steps:
        if varying.intersection(step.data):  # arithmetic on shapes stays exact
            varying.update(step.node.outputs)
            own[step.node] = output_noise(step)
    if not own:
        return {}
    values = steps[0].values
    results = (needed & varying) - {*sources, ""}
    random, spread = np.random.default_rng(0), Spread({name: values[name] for name in results})
    for _ in range(RUNS):
        with suppress(CannotJudge):
            drawn = _draw([step for step in steps if step.node in own], own, sources, random)
            spread.add((name, drawn[name]) for name in results)
    return {str(name): noise for name, noise in spread.noises().items()}


def _draw(
    steps: Sequence[Step],
    own: Mapping[Node, Mapping[str, Noise]],
    sources: Sequence[str],
    random: np.random.Generator,
) -> Mapping[str, Value]:
    drawn: ChainMap[str, Value] = ChainMap({}, dict(steps[0].values))
    for step in steps:
        outputs = step.run_with({name: drawn[name] for name in step.data})
        for name, value in zip(step.node.outputs, outputs, strict=True):
            noise = own[step.node].get(name)
            if noise and np.shape(value) == np.shape(step.values[name]):
                value = jittered(value, noise, random)
            if name and name not in sources:
                drawn[name] = value
    return drawn
