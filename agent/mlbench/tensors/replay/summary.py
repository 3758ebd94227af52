"""The verdict of a replay, in words."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from mlbench.base.text import one_line
from mlbench.tensors.replay.dump import Dump
from mlbench.tensors.replay.end_to_end import EndToEnd
from mlbench.tensors.replay.reference import Node
from mlbench.tensors.replay.regions import ModelGraph
from mlbench.tensors.replay.result import Culprit, Replay, ReplayedOperator
from mlbench.tensors.replay.survey import Taken
from mlbench.tensors.rules import Settings, too_few
from mlbench.tensors.wording import listing

LINES = 20
_NOT_REACHED = "the dump has no tensor at or after it"


def summarise(
    graph: ModelGraph,
    operators: Sequence[ReplayedOperator],
    culprits: Sequence[Culprit],
    reached: Collection[Node],
    taken: Taken,
    whole: EndToEnd,
    dump: Dump,
    settings: Settings,
    gated: bool,
) -> Replay:
    judged = {one.tensor for one in operators if one.status != "unjudged"}
    everything = [*operators, *_not_reached(graph, reached)]
    tensors = len(graph.dumpable() | judged)
    if not judged & graph.from_inputs:
        fault = f"nothing was judged: {_why_nothing(operators, dump)}"
    elif culprits:
        fault = _headline(culprits)
    elif dump.doubt:
        fault = dump.doubt
    elif whole.gate and whole.gate.status == "failed":
        fault = f"every operator is sound, but the result is too far off: {whole.gate.message}"
    elif gated and whole.obstacle:
        fault = f"the end-to-end error cannot be gated: {whole.obstacle}"
    else:
        fewest = min(len(judged & sample.tensors.keys()) for sample in dump.samples)
        fault = too_few(settings.min_compared, fewest, tensors)
    details = [_line(culprit) for culprit in culprits[:LINES]]
    if len(culprits) > LINES:
        details.append(f"and {len(culprits) - LINES:,} more")
    details.append(f"precision: {taken.name} ({taken.reason})")
    details += [dump.account] * bool(dump.account)
    if dump.account and dump.foreign:
        details.append(f"no partner in the model: {listing(dump.foreign)}")
    samples = f" on {len(dump.samples):,} samples" * (len(dump.samples) > 1)
    return Replay(
        status="failed" if fault else "passed",
        message=fault
        or f"{len(judged):,} of {tensors:,} tensors judged{samples}; {taken.name} explains all",
        details=details + _end_to_end(whole),
        warnings=_warnings(graph, operators, dump) if judged else [],
        precision=taken.name,
        precision_reason=taken.reason,
        judged=len(judged),
        unjudged=[one.tensor for one in everything if one.status == "unjudged"],
        culprits=list(culprits),
        operators=everything,
        end_to_end=whole.errors,
        end_to_end_gate=whole.gate,
    )


def _not_reached(graph: ModelGraph, reached: Collection[Node]) -> list[ReplayedOperator]:
    needed = graph.upstream(filter(graph.producer.__contains__, graph.reference.outputs), ())
    return [
        ReplayedOperator(
            tensor=name,
            operator=node.operator,
            node=node.name,
            inputs=[one for one in node.inputs if one in graph.from_inputs],
            status="unjudged",
            message=_NOT_REACHED,
        )
        for node in needed
        for name in node.outputs[:1]
        if node not in reached and name in graph.from_inputs and node.kind != "dequantize"
    ]


def _why_nothing(operators: Sequence[ReplayedOperator], dump: Dump) -> str:
    if reasons := [one.message for one in operators if one.message]:
        return reasons[0]
    if dump.doubt:
        return dump.doubt
    if dump.foreign:
        names = listing(dump.foreign)
        remedy = "give `pairs`, or `pair_by: value` with `inputs`"
        return f"the model has none of the dump's names ({names}); {remedy}"
    return "the dump holds no tensor that the model computes from its inputs"


def _headline(culprits: Sequence[Culprit]) -> str:
    if len(culprits) == 1:
        return f"{_suspects(culprits[0])} is wrong on the inputs that it was given"
    names = listing([_name(culprit) for culprit in culprits])
    return f"{len(culprits):,} operators are wrong on the inputs that they were given: {names}"


def _suspects(culprit: Culprit) -> str:
    others = len(culprit.region) - 1
    if others < 1:
        return _name(culprit)
    which = "the operator" if others == 1 else f"one of the {others:,} operators"
    return f"{_name(culprit)}, or {which} judged with it,"


def _name(one: ReplayedOperator) -> str:
    return f"{one.node} ({one.operator})"


def _line(culprit: Culprit) -> str:
    others = [one for one in culprit.region if one != _name(culprit)]
    together = f"; judged together with {listing(others)}" if others else ""
    sample = f"; on {culprit.sample}" if culprit.sample else ""
    return f"{_name(culprit)}: {culprit.message}{together}{sample}"


def _end_to_end(whole: EndToEnd) -> list[str]:
    lines = [
        f"end to end, {one.tensor}: cosine {one.cosine:.6g}, SNR {one.snr_db:.3g} dB, "
        f"largest error {one.max_abs_error:.3g}"
        for one in whole.errors[:LINES]
    ]
    return lines or [f"end to end: unknown, since {whole.obstacle}"]


def shortfall(graph: ModelGraph, dump: Dump) -> str:
    """Names the first sample that lacks an output."""
    outputs = [name for name in graph.reference.outputs if name in graph.producer]
    for sample in dump.samples:
        dumped = sample.tensors.keys()
        if missing := [one for one in outputs if not dumped & {one, graph.quantized_form(one)}]:
            where = f" in sample {one_line(sample.label)}" if sample.label else ""
            return f"the dump stops short of the model's outputs{where}: {listing(missing)}"
    return ""


def _warnings(graph: ModelGraph, operators: Sequence[ReplayedOperator], dump: Dump) -> list[str]:
    by_reason = defaultdict[str, list[str]](list)
    for one in operators:
        if one.status == "unjudged":
            by_reason[one.message].append(_name(one))
    warnings = [f"not judged, since {why}: {listing(who)}" for why, who in by_reason.items()]
    if short := shortfall(graph, dump):
        warnings.insert(0, short)
    if dump.foreign and not dump.account:
        warnings.append(f"not judged, since the model has no such names: {listing(dump.foreign)}")
    return warnings[:LINES]
