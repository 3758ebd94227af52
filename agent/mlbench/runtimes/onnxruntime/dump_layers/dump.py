"""Runs the model, and saves its inputs and the chosen tensors."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice
from pathlib import Path
from typing import Any

from . import archive, files, fusion
from .batches import DataSet, data_set
from .inputs import make_feed
from .model_file import Graph, read_graph
from .opened_model import first_run, open_model
from .quantized import Source, activations, float_sources
from .refusal import Refusal
from .session import RUNTIME


def dump(job: Mapping[str, Any]) -> list[str]:
    """Returns what was done, in lines."""
    graph = read_graph(files.MODEL)
    _find_external_files(graph)
    outline: dict[str, Any] = {"outputs": graph.outputs, "activations": activations(graph)}
    if job["is_actual"]:
        outline = json.loads(Path(files.OUTLINE).read_text(encoding="utf-8"))
    sources = _outside_kernels(_chosen(graph, outline["activations"], job), graph, job)
    _find_outputs([name for name in outline["outputs"] if name not in sources], graph, job)
    wanted = list(dict.fromkeys(name for source in sources.values() for name in source.reads()))
    opened = open_model(wanted, graph, job)
    needed = opened.session.get_inputs()
    data = data_set(make_feed(needed, opened.session.get_overridable_initializers(), job), needed)
    opened, first, where = first_run(opened, next(data.batches()), graph, job)
    saved = {name: one for name, one in sources.items() if set(one.reads()) <= first.keys()}
    runs = chain([first], map(opened.run, islice(data.batches(), 1, None)))
    tensors = (_tensors(saved, values) for values in runs)
    if job["replay"]:
        count = _save_samples(data, tensors)
    else:
        constants = graph.constants()
        fixed = {name for name, source in saved.items() if source.tensor in constants}
        count = _save_joined(data, tensors, fixed)
        if not job["is_actual"]:
            archive.save(files.INPUTS, data.feed)
            Path(files.OUTLINE).write_text(json.dumps(outline), encoding="utf-8")
    if data.rows:
        where += f", on {data.rows:,} samples in batches of {data.batch_size:,}"
    lines = [f"{RUNTIME} ran the model on {where}, and {count:,} of its tensors were saved"]
    if left_out := [name for name in sources if name not in saved]:
        lines.append(f"left out, as NumPy has no type for them: {', '.join(left_out[:20])}")
    return lines


def _tensors(sources: Mapping[str, Source], values: Mapping[str, Any]) -> dict[str, Any]:
    numbers = {name: archive.as_numbers(value) for name, value in values.items()}
    return {name: source.value(numbers) for name, source in sources.items()}


def _save_joined(data: DataSet, runs: Iterable[Mapping[str, Any]], fixed: set[str]) -> int:
    by_batch: dict[str, list[Any]] = {}
    for tensors in runs:
        for name, value in tensors.items():
            if name not in fixed or name not in by_batch:
                by_batch.setdefault(name, []).append(value)
    return archive.save(files.LAYERS, {n: data.joined(by_batch.pop(n)) for n in list(by_batch)})


def _save_samples(data: DataSet, runs: Iterable[Mapping[str, Any]]) -> int:
    """Replay runs the reference on each batch as the device got it."""
    os.makedirs(files.SAMPLES, exist_ok=True)
    feeds, count = data.batches(), 0
    for number, tensors in enumerate(runs):
        feed = next(feeds)
        count = archive.save(f"{files.SAMPLES}/{number}.npz", {**feed, **tensors}) - len(feed)
    return count


def _outside_kernels(
    sources: Mapping[str, Source], graph: Graph, job: Mapping[str, Any]
) -> dict[str, Source]:
    """A comparison keeps the name of a float inside a kernel, for its value after quantizing."""
    inside = fusion.inside_kernels(graph) if fusion.is_quantized(graph) else set()
    restored = {} if job["replay"] else fusion.dequantized_as(graph)
    stand_ins = {name: Source(restored[name]) for name in inside if name in restored}
    chosen = {name: stand_ins.get(source.tensor, source) for name, source in sources.items()}
    return {name: source for name, source in chosen.items() if inside.isdisjoint(source.reads())}


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _find_external_files(graph: Graph) -> None:
    for file in graph.external_files:
        if not os.path.isfile(os.path.join(os.path.dirname(files.MODEL), file)):
            raise Refusal(
                f'the model keeps weights in "{file}", which was not pushed with it.',
                "Put that file beside the model, and list it under `external_data`.",
            )


def _chosen(
    graph: Graph, activated: Mapping[str, str], job: Mapping[str, Any]
) -> dict[str, Source]:
    used = {name for node in graph.nodes for name in node.inputs}
    names = [*(name for name in graph.weights if name in used), *graph.computed(), *graph.outputs]
    sources: dict[str, Source | None] = {name: Source(name) for name in names}
    constants = [node.outputs[0] for node in graph.nodes if node.operator == "Constant"]
    # Replay computes what follows from the weights itself, and each batch would repeat it.
    weights = graph.constants() if job["replay"] else {*graph.weights, *constants}
    if job["dequantize"]:
        sources.update(float_sources(graph, activated))
        weights |= {name for name in sources if f"{name}_quantized" in weights}
    for pattern in job["layers"] if not job["is_actual"] else ():
        if not any(_matches(name, [pattern]) for name in sources):
            raise Refusal(
                f'no tensor of the model matches "{pattern}" of `layers`.',
                f"Patterns match the names of nodes' outputs, such as {graph.computed()[-3:]}.",
            )
    return {
        name: source
        for name, source in sources.items()
        if source
        and (
            name in graph.outputs
            or (_matches(name, job["layers"]) and (job["weights"] or name not in weights))
        )
    }


def _find_outputs(absent: Sequence[str], graph: Graph, job: Mapping[str, Any]) -> None:
    """Two models that share only their first layers must not pass on those alone."""
    for name in absent:
        selected = not job["only"] or _matches(name, job["only"])
        if selected and not _matches(name, job["excused"]):
            raise Refusal(
                f'this model lacks "{name}", an output of the expected model.',
                f"Its outputs: {', '.join(graph.outputs)}. "
                "Under `compare`, give the partner in `pairs`, or list it in `ignore`.",
            )
