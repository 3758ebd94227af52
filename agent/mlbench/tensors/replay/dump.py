"""A device's dump, sample by sample, under the model's names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mlbench.base.errors import InputError, did_you_mean
from mlbench.tensors.pairing.layouts import squeezed
from mlbench.tensors.replay.reference import CannotJudge, Input
from mlbench.tensors.replay.regions import ModelGraph
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.rules import Settings
from mlbench.tensors.sides import list_side, natural
from mlbench.tensors.tensor import BadTensor, NotATensor, Tensor, shape_text


@dataclass(frozen=True)
class Dump:
    samples: list[Sample]
    foreign: list[str]
    """Its tensors that the model does not have."""
    account: str = ""
    """How its tensors were paired, if by value."""
    doubt: str = ""
    """Why it cannot pass even if every operator does."""
    partners: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For a tensor of the model, the dumped one and how it was found."""
    beats_names: bool = False


def check_pairs(graph: ModelGraph, settings: Settings) -> None:
    known = dict.fromkeys([*graph.producer, *graph.reference.inputs])
    for name in settings.pairs:
        if name not in known:
            message = f'`pairs` names "{name}", which the model does not have.'
            raise InputError(message, did_you_mean(name, known))


def open_dump(graph: ModelGraph, actual: Any, inputs: Any, settings: Settings) -> Dump:
    check_pairs(graph, settings)
    reference = graph.reference
    known = dict.fromkeys([*graph.producer, *reference.inputs])
    dumped, foreign = _by_sample(listed(actual, settings), _Names(known, graph, settings.pairs))
    for tensor in foreign:
        if tensor.error and not isinstance(tensor.error, NotATensor):
            raise tensor.error
    given = given_inputs(graph, inputs, settings, len(dumped)) if inputs is not None else []
    samples, doubt = [], ""
    for at, (label, tensors) in enumerate(dumped.items()):
        # A dump's own copy of an input is what the device really read.
        meant = Sample("", given[at] if given else {}, settings, dict(reference.inputs))
        tensors = meant.tensors | tensors
        kept = {name: one for name, one in tensors.items() if not _ignored(name, settings)}
        samples.append(Sample(label * (len(dumped) > 1), kept, settings, dict(reference.inputs)))
        doubt = doubt or samples[-1].other_input(meant)
    strangers = [one.name for one in foreign if not (one.error or reference.is_weight(one.name))]
    return Dump(samples, list(dict.fromkeys(strangers)), doubt=doubt)


def unreadable_output(graph: ModelGraph, dump: Dump) -> str:
    """Why an output that the dump holds is not of the model's type, once the model has run."""
    for sample in dump.samples:
        for name in filter(sample.tensors.__contains__, graph.reference.outputs):
            try:
                sample.read(name)
            except CannotJudge as obstacle:
                remedy = "give the model that the device ran, or dump the tensor as its type"
                return f"an output cannot be judged, since {obstacle}; {remedy}"
        sample.last_read.clear()
    return ""


def _ignored(name: str, settings: Settings) -> bool:
    return settings.ignores(Tensor("", name=name))


def listed(source: Any, settings: Settings) -> list[Tensor]:
    side = list_side(source, "actual", settings)
    if not side.is_folder and side.tensors and side.tensors[0].error:
        raise side.tensors[0].error
    return [tensor for tensor in side.tensors if not settings.ignores(tensor)]


def given_inputs(
    graph: ModelGraph, source: Any, settings: Settings, samples: int
) -> list[dict[str, Tensor]]:
    wanted = graph.reference.inputs
    tensors = listed(source, settings)
    found, others = _by_sample(tensors, _Names(wanted, graph, settings.pairs))
    if not found and len(wanted) == 1:  # one input needs no name
        usable = [one for one in others if not isinstance(one.error, NotATensor)]
        found = {str(at): dict.fromkeys(wanted, one) for at, one in enumerate(usable)}
    place = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "inputs"
    for given in found.values() or [{}]:
        for name, form in wanted.items():
            if name not in given:
                hint = did_you_mean(name, [tensor.name for tensor in others])
                raise InputError(f'{place} lacks the model\'s input "{name}".', hint)
            _check_input(name, given[name], form)
    if samples and len(found) != samples:
        raise InputError(
            f"{place} holds {len(found)} input samples, and the dump holds {samples}.",
            "Give each sample a file or a folder of its own, on both sides.",
        )
    return list(found.values())


def _check_input(name: str, tensor: Tensor, form: Input) -> None:
    if tensor.error:
        raise tensor.error
    if form.shape is None or tensor.shape is None or tensor.text:
        return
    fits = len(form.shape) == len(tensor.shape) and all(
        size in (None, given) for size, given in zip(form.shape, tensor.shape, strict=True)
    )
    if not fits and squeezed(tuple(size or 1 for size in form.shape)) != squeezed(tensor.shape):
        shape = shape_text([size or -1 for size in form.shape]).replace("-1", "?")
        cause = f'"{name}" has the shape {shape_text(tensor.shape)}, and the model takes {shape}.'
        raise BadTensor(tensor.path, cause, "Give the inputs that the device ran on.")


class _Names:
    """The one place where a dumped tensor gets the model's name."""

    def __init__(self, known: Collection[str], graph: ModelGraph, pairs: Mapping[str, str]) -> None:
        reference = graph.reference
        ends = {"input": reference.inputs, "output": reference.outputs}
        self.exact = {f"{end}_{at}": name for end in ends for at, name in enumerate(ends[end])}
        self.exact = {alias: name for alias, name in self.exact.items() if name in known}
        self.exact |= {name: name for name in known if name not in pairs}
        self.exact |= {theirs: name for name, theirs in pairs.items() if name in known}
        uses = Counter(map(_as_file_name, known))
        unique = (name for name in known if uses[_as_file_name(name)] == 1 and name not in pairs)
        self.as_files = {_as_file_name(name): name for name in unique}

    def find(self, tensor: Tensor) -> tuple[str, str] | None:
        """Its folder, which tells samples apart, and the model's name for it."""
        if tensor.file in self.exact and not tensor.member:
            return "", self.exact[tensor.file]
        # A name that comes from a path may begin with the sample's folder.
        parts = [tensor.name] if tensor.named else tensor.name.split("/")
        folder = os.path.dirname(tensor.file) if tensor.named and tensor.array is None else ""
        for cut in range(len(parts)):
            rest = "/".join(parts[cut:])
            if name := self.exact.get(rest) or self.as_files.get(_as_file_name(rest)):
                return folder or "/".join(parts[:cut]), name
        return None


def _as_file_name(name: str) -> str:
    """`/conv/out:0` may be saved as `_conv_out_0` or as `conv/out.0`."""
    return re.sub(r"[\W_]+", "_", name).strip("_")


def _by_sample(
    tensors: Sequence[Tensor], names: _Names
) -> tuple[dict[str, dict[str, Tensor]], list[Tensor]]:
    """A sample is a folder, or a file where the files of one folder repeat a name."""
    places = {tensor: names.find(tensor) for tensor in tensors}
    uses = Counter(places.values())
    repeated = Counter(place[1] for place in uses if place)
    by_file = any(count > 1 for place, count in uses.items() if place)
    by_folder = any(count > 1 for count in repeated.values())
    samples = defaultdict[str, dict[str, Tensor]](dict)
    for tensor, place in places.items():
        if place:
            label = tensor.file if by_file and tensor.named else place[0] * by_folder
            samples[label].setdefault(place[1], tensor)
    ordered = {label: samples[label] for label in sorted(samples, key=natural)}
    return ordered, [tensor for tensor, place in places.items() if not place]
