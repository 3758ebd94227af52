"""A session on a copy of the model in which the wanted tensors are outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import files, fusion
from .model_file import Graph, write_with_outputs
from .refusal import Refusal
from .session import integer_kernels, open_session, placement, profile, run

# NumPy has none of these types. Cast takes the first group in every build that has them.
_WIDENED = ("tensor(bfloat16", "tensor(float8")
_LEFT_OUT = ("tensor(int4", "tensor(uint4", "tensor(int2", "tensor(uint2", "tensor(float4")


class Opened(NamedTuple):
    session: Any
    fetched: dict[str, str]
    """The output that holds each wanted tensor."""
    wanted: Sequence[str]

    def run(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        outputs = list(dict.fromkeys(self.fetched.values()))
        results = run(self.session, outputs, feed)
        values = {name: results[at] for at, name in enumerate(outputs)}
        return {name: values[output] for name, output in self.fetched.items()}


def open_model(
    wanted: Sequence[str], graph: Graph, job: Mapping[str, Any], *, tapped: bool = False
) -> Opened:
    replaced, copies = fusion.taps(graph, set(wanted)) if tapped else ({}, {})
    holders = {name: copies.get(name, name) for name in wanted}
    added = [name for name in holders.values() if name not in graph.outputs]
    profiled = fusion.is_quantized(graph)
    write_with_outputs(files.MODEL, files.OPENED_MODEL, added, {}, replaced)
    session = open_session(files.OPENED_MODEL, job, profiled)
    by_output = {output.name: output.type.lower() for output in session.get_outputs()}
    types = {name: by_output[holder] for name, holder in holders.items()}
    wide = {holders[n]: f"{n}:float32" for n in wanted if types[n].startswith(_WIDENED)}
    if wide:
        profile(session)
        del session
        write_with_outputs(files.MODEL, files.OPENED_MODEL, added, wide, replaced)
        session = open_session(files.OPENED_MODEL, job, profiled)
    readable = [name for name in wanted if not types[name].startswith(_LEFT_OUT)]
    return Opened(
        session, {name: wide.get(holders[name], holders[name]) for name in readable}, wanted
    )


def first_run(
    opened: Opened, feed: Mapping[str, Any], graph: Graph, job: Mapping[str, Any]
) -> tuple[Opened, dict[str, Any], str]:
    """The session that runs the application's kernels, its tensors, and what ran, in words."""
    values = opened.run(feed)
    ran = profile(opened.session)
    if not fusion.is_quantized(graph):
        return opened, values, placement(ran, job)
    application = open_model(graph.outputs, graph, job)
    application.run(feed)
    needed = integer_kernels(profile(application.session))
    del application
    if needed != integer_kernels(ran):
        opened = open_model(opened.wanted, graph, job, tapped=True)
        values = opened.run(feed)
        ran = profile(opened.session)
    where = placement(ran, job)
    if missing := needed - integer_kernels(ran):
        kernels = ", ".join(f"{n} {k.operator} on {k.dtype}" for k, n in sorted(missing.items()))
        raise Refusal(
            f"with these layers saved, kernels that the application runs go untested: {kernels}.",
            "A saved tensor cannot be fused away. Name fewer under `layers`, or give it `[]`.",
        )
    count = sum(needed.values())
    return opened, values, f"{where}, with the application's own integer kernels ({count:,})"
