"""What the whole dump says of the run: its precision, and how its kernels compute."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from mlbench.tensors.replay.judge import Trial, Verdict
from mlbench.tensors.replay.noise.precision import (
    BF16,
    FP16,
    FP32,
    PRECISIONS,
    Precision,
    stored_in,
)
from mlbench.tensors.replay.reference import CannotJudge, Node, Value, is_float
from mlbench.tensors.replay.regions import ModelGraph, Region
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.tensor import BadTensor

T = TypeVar("T")

LOOKED_AT, WITNESSES = 32, 8
LONG_SUM = 32
"""From this length on, a running sum in float16 is twice as noisy as storage."""
NOISY = 0.6
"""The ratio from which storage alone is an unlikely cause: 1.5 standard deviations."""
QUIET = 0.5
"""Under this ratio, narrow arithmetic is an unlikely one."""
_BY_DTYPE = {"float16": FP16, "bfloat16": BF16}


class Taken(NamedTuple):
    floats: Precision
    """Of the operators for which the model states nothing coarser."""
    name: str
    reason: str


def take_precision(
    asked: str, graph: ModelGraph, regions: Sequence[Region], sample: Sample
) -> Taken:
    quantized = graph.is_quantized()
    single = _as_written(regions, sample)
    if asked != "auto" and not (asked == "int8" and quantized):
        return Taken(single if asked == "fp32" else PRECISIONS[asked], asked, "as stated")
    computing = [region for region in regions if region.computing] or regions
    unstated = [one for one in computing if not any(node.precision for node in one.operators)]
    floats, reason = _by_values(unstated, sample) or _by_errors(graph, unstated, sample, single)
    if quantized:
        return Taken(floats, "int8", f"the model is quantized, with its floats in {floats.word}")
    stated = Counter(node.precision for node in graph.reference.nodes if node.precision)
    if stated and floats is single:
        name = stated.most_common(1)[0][0]
        return Taken(floats, name, "the model states it" + " for some operators" * bool(unstated))
    return Taken(floats, floats.name, reason)


def _spread(items: Sequence[T], count: int) -> Sequence[T]:
    return items if len(items) <= count else [items[n * len(items) // count] for n in range(count)]


def _as_written(regions: Sequence[Region], sample: Sample) -> Precision:
    """float32, or what is left of it in text of 6 or 7 significant digits, as C++ writes it."""
    texts = [one.tensor for one in regions if sample.tensors[one.tensor].text]
    values = []
    for name in _spread(texts, WITNESSES):
        with suppress(CannotJudge, BadTensor):
            flat = sample.read(name).reshape(-1)
            values += list(flat[:: max(flat.size // 64, 1)]) if is_float(flat) else []
    for digits in (6, 7) if values else ():
        if all(type(one)(f"{one:.{digits}g}") == one or one != one for one in values):
            return replace(FP32, unit=0.75 * 10.0 ** (1 - digits), word=f"text of {digits} digits")
    return FP32


def _by_values(regions: Sequence[Region], sample: Sample) -> tuple[Precision, str] | None:
    votes = Counter[Precision]()
    for region in _spread(regions, LOOKED_AT):
        with suppress(CannotJudge, BadTensor):
            values = sample.read(region.tensor)
            stored = sample.tensors[region.tensor].dtype
            typed = _BY_DTYPE.get(stored.name) if stored else None
            if is_float(values) and (found := stored_in(values) or typed):
                votes[found] += 1
    for precision, count in votes.most_common(1):
        if precision is not FP32 and 2 * count > votes.total():
            return precision, f"{count} of {votes.total()} tensors looked at are rounded to it"
    return None


def _by_errors(
    graph: ModelGraph, regions: Sequence[Region], sample: Sample, single: Precision
) -> tuple[Precision, str]:
    """Asks the matrix products, which are the first thing that a runtime runs in low precision."""
    products = [region for region in regions if region.main.kind == "product"]
    witness = cache(lambda region: _witness(Trial(graph.reference, region, sample), single))

    def heard(regions: Sequence[Region]) -> list[_Witness]:
        found: list[_Witness] = []
        for region in _spread(regions, WITNESSES):
            with suppress(CannotJudge, BadTensor):
                found.append(witness(region))
            if 2 * sum(one.finest is single for one in found) >= WITNESSES:
                break
        return found

    found = heard(products)
    exact = {node for one in found if one.finest is single for node in one.products}
    for precision in (BF16, FP16):
        inexact = {node for one in found if precision in one.likely for node in one.products}
        if len(inexact - exact) > max(len(exact), 1) and any(precision is w.proven for w in found):
            return precision, "the matrix products have the errors that rounding to it makes"
    products = _apart(products)
    finest = [one.finest for one in heard(products if len(products) >= 3 else _apart(regions))]
    for precision in (BF16, FP16):
        needing = finest.count(precision)
        if needing >= 2 and needing > finest.count(single):  # a few could be the faults
            return precision, f"{needing} of {len(finest)} operators tried have errors of its size"
    return single, "nothing in the model or the dump shows a coarser one"


class _Witness(NamedTuple):
    products: list[Node]
    finest: Precision | None
    likely: Sequence[Precision] = ()
    """The 16-bit formats whose rounding its error looks like."""
    proven: Precision | None = None
    """The one whose very roundings it holds, which no other fault would make."""


def _witness(trial: Trial, single: Precision) -> _Witness:
    products = [node for node in trial.region.operators if node.kind == "product"]
    if not (verdict := trial.verdict(single)).failed:
        # A long region may pass by its approximations alone, with an error that 16 bits would make.
        tells = len(trial.region.computing) <= 2 or not trial.expected.size
        tells = tells or (verdict.error or 0) ** 2 < FP16.rounding(trial.expected).mean() / 100
        return _Witness(products, single if tells else None)
    likely = [one for one in (FP16, BF16) if trial.verdict(one).shows_precision]
    proven = (one for one in likely if _holds_roundings(trial, one))
    return _Witness(products, next(iter(likely), None), likely, next(proven, None))


def _holds_roundings(trial: Trial, precision: Precision) -> bool:
    """Its values are rounded so, or err the same way as with the products' factors rounded."""
    if stored_in(trial.actual) is precision and stored_in(trial.expected) is FP32:
        return True
    values = dict(trial.values)
    for node in trial.region.operators:
        inputs: list[Value] = [values.get(name) for name in node.inputs]
        if node.kind == "product":
            inputs[:2] = (precision.rounded(one) if is_float(one) else one for one in inputs[:2])
        outputs = zip(node.outputs, trial.reference.run(node, inputs), strict=True)
        values.update((name, one) for name, one in outputs if name not in trial.region.sources)
    imitated = values[trial.region.tensor]
    if not is_float(imitated) or imitated.shape != trial.expected.shape:
        return False
    agree = np.sign(imitated - trial.expected) * np.sign(trial.actual - trial.expected)
    count = np.count_nonzero(agree)
    return bool(agree.sum() > max(0.2 * count, 4 * count**0.5))


def _apart(regions: Sequence[Region]) -> list[Region]:
    """Regions that share a hidden operator would share its fault, and count as one witness."""
    seen: set[Node] = set()
    apart = []
    for region in sorted(regions, key=lambda region: len(region.computing)):
        if seen.isdisjoint(region.computing):
            seen.update(region.computing)
            apart.append(region)
    return apart


class Habit(NamedTuple):
    """Whether an operator computes in the narrow format, as far as its error shows."""

    family: str
    narrow: bool
    sums: bool = False
    """A long sum shows its arithmetic on any values, and other operators only on some."""


def habit(trial: Trial, stored: Verdict, passed: bool) -> Habit | None:
    """`stored` is its verdict under storage alone. None where that tells nothing."""
    main = trial.region.main
    if not passed or not trial.region.computing:
        return None
    family, sums = main.operator, main.kind in ("product", "sum")
    if sums:
        inputs = [trial.values.get(name) for name in main.inputs]
        terms = trial.reference.terms(main, inputs, trial.values[main.outputs[0]])
        family += " by tiles" * bool(terms.winograd_channels)
        if terms.length < LONG_SUM and not stored.failed:
            return None
    if stored.excess.ratio > NOISY:
        return Habit(family, narrow=True, sums=sums)
    # In a long region, the floor of the other operators hides how the main one computes.
    plain = len(trial.region.computing) <= 2 and stored.excess.ratio < QUIET
    return Habit(family, narrow=False, sums=sums) if plain else None


def is_usual(own: Habit, others: Sequence[Habit], precision: Precision) -> bool:
    """One operator gets no wider floor than the others of its kind show that they need."""
    peers = [other.narrow for other in others if other.family == own.family]
    if own.sums and len(peers) >= 2 and "tiles" not in own.family:
        return 4 * sum(peers) >= len(peers)
    if precision.name == "fp16":  # runtimes choose Winograd, or a float32 sum, kernel by kernel
        kin = [other.narrow for other in others if other.family.split()[0] == own.family.split()[0]]
        return len(kin) < 2 or any(kin) or any(other.narrow for other in others)
    return len(others) < 2 or any(other.narrow for other in others)
