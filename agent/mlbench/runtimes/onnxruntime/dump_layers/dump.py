"""Runs the model once, and saves its inputs and the chosen tensors."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from . import archive, files
from .inputs import make_feed
from .model_file import Graph, read_graph, write_with_outputs
from .quantized import Source, activations, float_sources
from .refusal import Refusal
from .session import RUNTIME, open_session, placement

# NumPy has none of these types. Cast takes the first group in every build that has them.
_WIDENED = ("tensor(bfloat16", "tensor(float8")
_LEFT_OUT = ("tensor(int4", "tensor(uint4", "tensor(int2", "tensor(uint2", "tensor(float4")


def dump(job: Mapping[str, Any]) -> list[str]:
    """Returns what was done, in lines."""
    graph = read_graph(files.MODEL)
    _find_external_files(graph)
    outline: dict[str, Any] = {"outputs": graph.outputs, "activations": activations(graph)}
    if job["is_actual"]:
        outline = json.loads(Path(files.OUTLINE).read_text(encoding="utf-8"))
    sources = _chosen(graph, outline["activations"], job)
    _find_outputs([name for name in outline["outputs"] if name not in sources], graph, job)
    wanted = list(dict.fromkeys(name for source in sources.values() for name in source.reads()))
    session, fetched = _session_for(wanted, graph, job)
    feed = make_feed(session.get_inputs(), session.get_overridable_initializers(), job)
    try:
        results = session.run(list(fetched.values()), feed)
    except Exception as error:
        raise Refusal(f"{RUNTIME} cannot run the model: {error}") from None
    where = placement(session, job)
    values = {name: archive.as_numbers(results[at]) for at, name in enumerate(fetched)}
    tensors = {
        name: source.value(values)
        for name, source in sources.items()
        if all(part in values for part in source.reads())
    }
    count = archive.save(files.LAYERS, tensors)
    if not job["is_actual"]:
        archive.save(files.INPUTS, feed)
        Path(files.OUTLINE).write_text(json.dumps(outline), encoding="utf-8")
    lines = [f"{RUNTIME} ran the model on {where}, and {count:,} of its tensors were saved"]
    if len(tensors) < len(sources):
        left_out = [name for name in sources if name not in tensors]
        lines.append(f"left out, as NumPy has no type for them: {', '.join(left_out[:20])}")
    return lines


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
    weights = {*graph.weights, *constants}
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


def _session_for(
    wanted: Sequence[str], graph: Graph, job: Mapping[str, Any]
) -> tuple[Any, dict[str, str]]:
    """The session, and the output that holds each wanted tensor."""
    added = [name for name in wanted if name not in graph.outputs]
    write_with_outputs(files.MODEL, files.OPENED_MODEL, added, {})
    session = open_session(files.OPENED_MODEL, job)
    types = {output.name: output.type for output in session.get_outputs()}
    copies = {name: f"{name}:float32" for name in wanted if types[name].startswith(_WIDENED)}
    if copies:
        del session
        write_with_outputs(files.MODEL, files.OPENED_MODEL, added, copies)
        session = open_session(files.OPENED_MODEL, job)
    readable = [name for name in wanted if not types[name].startswith(_LEFT_OUT)]
    return session, {name: copies.get(name, name) for name in readable}
