"""A whole replay: cut the model at the dumped tensors, judge each region, explain the culprits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mlbench.base.errors import InputError
from mlbench.base.text import one_line
from mlbench.tensors.pairing.saved import write_pairs
from mlbench.tensors.replay import culprits
from mlbench.tensors.replay.dump import Dump, open_dump, unreadable_output
from mlbench.tensors.replay.end_to_end import EndToEnd, end_to_end
from mlbench.tensors.replay.judge import WRONG_SHAPE, Trial, Verdict
from mlbench.tensors.replay.noise.precision import FP32, Precision
from mlbench.tensors.replay.reference import CannotJudge, Node, Reference, is_float
from mlbench.tensors.replay.regions import ModelGraph, Region
from mlbench.tensors.replay.result import Culprit, Replay, ReplayedOperator
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.replay.summary import shortfall, summarise
from mlbench.tensors.replay.survey import NOISY, Habit, Taken, habit, is_usual, take_precision
from mlbench.tensors.rules import Settings

Operator = TypeVar("Operator", bound=ReplayedOperator)

DIAGNOSED = 20
"""So many culprits get a diagnosis and a reproducer."""
FEW_FOREIGN = 0.05
"""Up to this share of strange names, as of inserted casts, the names are tried before values."""


@dataclass(frozen=True)
class Judged:
    region: Region
    sample: Sample
    verdict: Verdict | None = None
    obstacle: str = ""
    habit: Habit | None = None
    stored: Verdict | None = None
    """The verdict under storage alone, where narrow arithmetic explains the error better."""

    @property
    def failed(self) -> bool:
        return bool(self.verdict and self.verdict.failed)


def run(
    reference: Reference,
    actual: Any,
    inputs: Any,
    settings: Settings,
    *,
    precision: str = "auto",
    criteria: Mapping[str, Any] | None = None,
    reproducers: Path | None = None,
    save_pairs: Any = None,
    require_outputs: bool = False,
) -> Replay:
    graph = ModelGraph(reference)
    with np.errstate(all="ignore"):  # NaN and overflow are values to judge
        dump = (_open_by_value if settings.by_value else open_dump)(graph, actual, inputs, settings)
        undecided = settings.pair_by == "auto" and not settings.by_value
        named = len(dump.samples[0].tensors) if dump.samples else 0
        if undecided and len(dump.foreign) > FEW_FOREIGN * named:
            dump, undecided = _better_by_value(graph, actual, inputs, settings) or dump, False
        whole, taken, worst = _judge_dump(graph, dump, precision, criteria)
        doubts = _unexplained(worst) if dump.foreign else sum(one.failed for one in worst) > 1
        suspect = undecided and doubts
        if suspect and (renamed := _better_by_value(graph, actual, inputs, settings)):
            again = _judge_dump(graph, renamed, precision, criteria)
            # Among the model's own names alone, it must do more than move or hide culprits.
            if dump.foreign or _unexplained(again[2]) < _unexplained(worst):
                dump, (whole, taken, worst) = renamed, again
        dump = replace(dump, doubt=dump.doubt or unreadable_output(graph, dump))
        found = [
            _partnered(one, dump) for one in _culprits(reference, worst, taken.floats, reproducers)
        ]
    if save_pairs and worst:
        own = {name: (one.name, "") for name, one in dump.samples[0].tensors.items()}
        pairs = (dump.partners or own).items()
        write_pairs(save_pairs, {name: key for name, (key, _) in pairs if name in graph.producer})
    operators = [_partnered(ReplayedOperator(**_fields(one)), dump) for one in worst]
    messages = {culprit.tensor: culprit.message for culprit in found}
    operators = [
        one.model_copy(update={"message": messages.get(one.tensor, "it shares a culprit's fault")})
        if one.status == "failed"
        else one
        for one in operators
    ]
    reached = {node for one in worst for node in one.region.nodes}
    gates_all = criteria and criteria.keys().isdisjoint(("only", "ignore", "only_common"))
    if (require_outputs or (gates_all and whole.gate)) and not dump.doubt:
        dump = replace(dump, doubt=shortfall(graph, dump))
    return summarise(graph, operators, found, reached, taken, whole, dump, settings, bool(criteria))


def _open_by_value(graph: ModelGraph, actual: Any, inputs: Any, settings: Settings) -> Dump:
    from mlbench.tensors.replay.renamed import open_by_value

    return open_by_value(graph, actual, inputs, settings)


def _better_by_value(
    graph: ModelGraph, actual: Any, inputs: Any, settings: Settings
) -> Dump | None:
    with suppress(InputError, CannotJudge):  # without inputs, say, the names are all there is
        dump = _open_by_value(graph, actual, inputs, settings)
        return dump if dump.beats_names else None
    return None


def _unexplained(judged: Sequence[Judged]) -> int:
    return sum(one.failed or one.verdict is None for one in judged)


def _partnered(operator: Operator, dump: Dump) -> Operator:
    partner, how = dump.partners.get(operator.tensor, ("", ""))
    return operator.model_copy(update={"partner": partner, "paired_by": how}) if how else operator


def _judge_dump(
    graph: ModelGraph, dump: Dump, precision: str, criteria: Mapping[str, Any] | None
) -> tuple[EndToEnd, Taken, list[Judged]]:
    whole = end_to_end(graph, dump.samples, criteria)
    cuts = [(sample, graph.regions(sample.tensors)) for sample in dump.samples]
    taken = Taken(FP32, precision.replace("auto", "fp32"), "the dump tells none")
    if cuts:
        taken = take_precision(precision, graph, cuts[0][1], cuts[0][0])
    judged = [one for cut in cuts for one in _judge_sample(graph.reference, *cut, taken.floats)]
    return whole, taken, _worst_samples(graph, _without_lone_excuses(judged))


def _judge_sample(
    reference: Reference, sample: Sample, regions: Sequence[Region], floats: Precision
) -> list[Judged]:
    judged = []
    spoiled: dict[str, str] = {}  # tensors with a NaN or an infinity that is not the model's own
    misshapen: set[str] = set()
    for region in regions:
        one = Judged(region, sample)
        if origin := next((spoiled[name] for name in region.sources if name in spoiled), ""):
            one = replace(one, obstacle=f'its input holds NaN or infinity from "{origin}"')
        else:
            try:
                one = _judge(Trial(reference, region, sample), one, floats)
            except CannotJudge as obstacle:
                one = replace(one, obstacle=str(obstacle))
        if one.verdict and one.verdict.fault.startswith(WRONG_SHAPE):
            if cause := next(filter(misshapen.__contains__, region.sources), ""):
                one = Judged(region, sample, obstacle=f'its input "{cause}" has a wrong shape')
            misshapen.add(region.tensor)
        if (one.failed or one.obstacle) and _is_spoiled(sample, region.tensor):
            spoiled[region.tensor] = origin or region.tensor
        judged.append(one)
    sample.last_read.clear()
    return judged


def _is_spoiled(sample: Sample, name: str) -> bool:
    try:
        values = sample.read(name)
    except CannotJudge:
        return False
    return is_float(values) and not np.isfinite(values).all()


def _judge(trial: Trial, blank: Judged, floats: Precision) -> Judged:
    """First under the rounding of stored values alone, which is cheaper and sees more."""
    stored = verdict = replace(trial.verdict(floats), residual=None)
    if stored.precision.name not in ("fp16", "bf16"):
        return replace(blank, verdict=stored)
    if stored.excess.ratio > NOISY:
        narrow = replace(trial.verdict(floats, narrow=True), residual=None)
        verdict = min(stored, narrow, key=lambda one: one.excess.ratio)
    shown = habit(trial, stored, not verdict.failed)
    return replace(
        blank, verdict=verdict, habit=shown, stored=None if verdict is stored else stored
    )


def _without_lone_excuses(judged: Sequence[Judged]) -> list[Judged]:
    habits: dict[str, Habit] = {}
    for one in judged:
        if one.habit and (one.habit.narrow or one.region.tensor not in habits):
            habits[one.region.tensor] = one.habit

    def held(one: Judged) -> Judged:
        if not one.stored:
            return one
        others = [found for name, found in habits.items() if name != one.region.tensor]
        main = one.region.main
        own = one.habit or Habit(main.operator, narrow=True, sums=main.kind in ("product", "sum"))
        usual = is_usual(own, others, one.stored.precision)
        return one if usual else replace(one, verdict=one.stored)

    return list(map(held, judged))


def _worst_samples(graph: ModelGraph, judged: Sequence[Judged]) -> list[Judged]:
    """A failure outweighs a sample that could not be judged, and that outweighs a pass."""

    def badness(one: Judged) -> float:
        return one.verdict.excess.ratio if one.verdict else 1

    worst = {one.region.tensor: one for one in sorted(judged, key=badness)}
    return [worst[name] for name in graph.producer if name in worst]


def _culprits(
    reference: Reference, worst: Sequence[Judged], floats: Precision, reproducers: Path | None
) -> list[Culprit]:
    """A hidden operator that feeds two dumped tensors is one culprit, at the first of them."""
    sound = {
        node
        for one in worst
        if one.verdict and not one.failed
        for node in one.region.computing
        if len(node.outputs) == 1
    }
    suspects: set[Node] = set()
    found: list[Culprit] = []
    folders: set[str] = set()
    for one in worst:
        if not (one.verdict and one.failed) or suspects.intersection(one.region.computing):
            continue
        # A passing region may have seen only a slice of the main operator's result.
        suspects.update(set(one.region.computing) - (sound - {one.region.main}))
        extra: dict[str, Any] = {"message": one.verdict.fault or "it is wrong on its own inputs"}
        if len(found) < DIAGNOSED:
            trial = Trial(reference, one.region, one.sample)
            verdict = trial.verdict(
                floats, narrow=one.verdict is not one.stored and bool(one.stored)
            )
            extra["diagnosis"] = culprits.diagnose(trial, verdict)
            extra["message"] = culprits.describe(trial, verdict, extra["diagnosis"])
            if reproducers:
                folder = culprits.write_reproducer(trial, verdict, reproducers, folders)
                extra["reproducer"] = str(folder)
        if source := one.sample.tensors[one.region.tensor].source:
            extra["message"] += f"; in {one_line(source, 200)}"
        found.append(Culprit(**_fields(one) | extra))
    return found


def _fields(one: Judged) -> dict[str, Any]:
    region, verdict = one.region, one.verdict
    proper = [node for node in region.operators if node.kind not in ("quantize", "dequantize")]
    named = [f"{node.name} ({node.operator})" for node in proper]
    fields = {
        "tensor": region.tensor,
        "operator": region.main.operator,
        "node": region.main.name,
        "region": named if len(named) > 1 else [],
        "inputs": list(region.sources),
        "sample": one_line(one.sample.label),
    }
    if verdict is None:
        return fields | {"status": "unjudged", "message": one.obstacle}
    in_steps = region.nodes[-1].kind in ("quantize", "requantize")
    return fields | {
        "status": "failed" if verdict.failed else "passed",
        "precision": "int8" if in_steps else verdict.precision.name,
        "error": verdict.error,
        "explained": verdict.explained,
        "ratio": min(verdict.excess.ratio, 1e30),
    }
