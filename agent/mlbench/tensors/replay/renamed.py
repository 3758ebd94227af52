"""A dump whose tensors do not go by the model's names: a converter renamed or fused them."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlbench.base.errors import InputError
from mlbench.tensors.pairing import account
from mlbench.tensors.pairing.saved import by_key, unique_keys
from mlbench.tensors.replay.dump import Dump, check_pairs, given_inputs, listed
from mlbench.tensors.replay.partners import Found, Search
from mlbench.tensors.replay.reference import CannotJudge
from mlbench.tensors.replay.regions import ModelGraph
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.rules import Settings
from mlbench.tensors.sides import natural
from mlbench.tensors.tensor import NotATensor, Tensor
from mlbench.tensors.wording import listing


def open_by_value(graph: ModelGraph, actual: Any, inputs: Any, settings: Settings) -> Dump:
    check_pairs(graph, settings)
    groups = _samples(listed(actual, settings))
    given = given_inputs(graph, inputs, settings, len(groups)) if inputs is not None else []
    dumps = [
        _paired(graph, label * (len(groups) > 1), tensors, given[at] if given else {}, settings)
        for at, (label, tensors) in enumerate(groups.items())
    ]
    if not dumps:
        return Dump([], [])
    return replace(
        dumps[0],
        samples=[sample for one in dumps for sample in one.samples],
        foreign=list(dict.fromkeys(name for one in dumps for name in one.foreign)),
        doubt=next((one.doubt for one in dumps if one.doubt), ""),
    )


def _samples(tensors: Sequence[Tensor]) -> dict[str, list[Tensor]]:
    """A sample is an archive or a folder, where those repeat each other's names."""
    for tensor in tensors:
        if tensor.error and not isinstance(tensor.error, NotATensor):
            raise tensor.error
    usable = [tensor for tensor in tensors if not tensor.error]
    names = Counter(one.name if one.named else os.path.basename(one.name) for one in usable)
    several = 2 * len(names) <= len(usable)
    groups = defaultdict[str, list[Tensor]](list)
    for one in usable:
        groups[(one.file if one.member else os.path.dirname(one.file)) * several].append(one)
    return {label: groups[label] for label in sorted(groups, key=natural)}


def _paired(
    graph: ModelGraph,
    label: str,
    tensors: Sequence[Tensor],
    given: dict[str, Tensor],
    settings: Settings,
) -> Dump:
    reference = graph.reference
    inside = {os.path.relpath(one.name, label): one for one in tensors if label and not one.named}
    keys = inside | by_key(tensors)
    own = {name: keys.get(settings.pairs.get(name, name)) for name in reference.inputs}
    inputs = {name: replace(one) for name, one in own.items() if one} | given
    if missing := [name for name in reference.inputs if name not in inputs]:
        message = f"pairing by value needs the model's inputs, and lacks {listing(missing)}."
        raise InputError(message, "Give `inputs`.")
    dumped = [one for one in tensors if not reference.is_weight(one.name)]
    try:
        search = Search(graph, Sample(label, inputs, settings), dumped)
    except CannotJudge as obstacle:
        raise InputError(f"the inputs do not fit: {obstacle}.", "Check `inputs`.") from None
    for tensor in dumped:
        if tensor.error:
            raise tensor.error
    chosen = {name: keys[key] for name, key in settings.pairs.items() if key in keys}
    searching = settings.pair_by == "value" or not settings.pairs_file
    found = search.find(chosen, search=searching)
    kept = {
        name: one
        for name, one in found.tensors.items()
        if name in graph.producer and not settings.ignores(Tensor("", name=name))
    }
    names = {(one.file, one.name): key for one, key in unique_keys(tensors).items()}
    absent = [key for name, key in settings.pairs.items() if name not in chosen]
    return Dump(
        [Sample(label, inputs | kept, settings, dict(reference.inputs))],
        [one.name for one in found.unpaired],
        account=account.how_paired(found.alignment),
        doubt=(f"the dump lacks what `pairs` names: {listing(absent)}" if absent else "")
        or (account.doubt(found.alignment) if searching else "")
        or _lost_outputs(graph, found, settings),
        partners={
            name: (
                names[one.file, one.name].removeprefix(f"{label}/" * bool(label)),
                found.how[name],
            )
            for name, one in kept.items()
        },
        beats_names=_beats_names(found),
    )


def _lost_outputs(graph: ModelGraph, found: Found, settings: Settings) -> str:
    lost = [
        name
        for name in graph.reference.outputs
        if name in graph.from_inputs and not settings.ignores(Tensor("", name=name))
        if not {name, graph.quantized_form(name)} & {*found.tensors, *found.held}
    ]
    return f"the dump has no partner for the model's outputs: {listing(lost)}" if lost else ""


def _beats_names(found: Found) -> bool:
    """Whether the values show that the dump's names mislead, or that most are not the model's."""
    distances = found.alignment.distances
    columns = {one.name: at for at, one in enumerate(distances.expected)}
    dumped = {one.name for one in distances.actual}
    named, renamed, turned = len(dumped & columns.keys()), 0, 0
    for row, match in found.alignment.matches.items():
        namesake = columns.get(distances.actual[row].name)
        if match.how != "value":
            continue
        turned += match.layout.turns and namesake == match.column
        if distances.expected[match.column].name in dumped:
            continue
        if namesake is None:
            renamed += 1
        elif namesake < match.column and (
            distances.table[row, namesake] > 100 * distances.table[row, match.column] + 1e-6
        ):
            return True  # a fused operator that kept the name of its first part
    return renamed > named or turned > 1 or (not named and bool(found.tensors))
