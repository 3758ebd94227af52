"""Pairs the two sides of a comparison by value, or by a file of pairs."""

from collections.abc import Sequence

import numpy as np

from mlbench.base.errors import InputError, did_you_mean
from mlbench.tensors.graph import Flow, Graph, Node
from mlbench.tensors.pairing import account
from mlbench.tensors.pairing.align import align, refuse_too_many
from mlbench.tensors.pairing.layouts import Layout, squeezed
from mlbench.tensors.pairing.partners import Pairing
from mlbench.tensors.pairing.saved import by_key
from mlbench.tensors.pairing.sketch import Sketch, Sketcher, settle_form
from mlbench.tensors.rules import Settings
from mlbench.tensors.sides import Side, admit_differing
from mlbench.tensors.tensor import Arrangement, BadTensor, NotATensor, Shape, Tensor
from mlbench.tensors.wording import listing


def pair_by_value(expected: Side, actual: Side, settings: Settings, model: Graph | None) -> Pairing:
    admit_differing(expected, actual)
    refuse_too_many(len(expected.tensors), len(actual.tensors))
    flow = Flow(expected.tensors, [], {}, model)
    left = sketched(flow.ordered(), Sketcher(), settings, "expected")
    offered = [
        one for one in Flow(actual.tensors, [], {}, None).ordered() if not settings.ignores(one)
    ]
    right = sketched(offered, Sketcher(one.shape for one in left.values()), settings, "actual")
    chosen, absent = _chosen(list(left), list(right), settings)
    left = {tensor: sketch for tensor, sketch in left.items() if tensor not in absent}
    columns, rows = list(left), list(right)
    column_of, row_of = ({one: at for at, one in enumerate(side)} for side in (columns, rows))
    outputs = _outputs(columns, flow)
    search = settings.pair_by == "value"
    alignment = align(
        list(left.values()),
        list(right.values()),
        {column_of[one] for one in outputs},
        {row_of[other]: column_of[one] for one, other in chosen.items()},
        search=search,
    )
    pairing = Pairing(dict.fromkeys(filter(settings.selects, expected.tensors)), [])
    for row, match in alignment.matches.items():
        if (tensor := columns[match.column]) in pairing.partners:
            rows[row].arranged = arrangement(
                match.layout, left[tensor], right[rows[row]], tensor.shape
            )
            pairing.partners[tensor] = rows[row]
            pairing.how[tensor] = account.how(match)
    for tensor in offered:
        row = row_of.get(tensor, -1)
        if isinstance(tensor.error, NotATensor) and actual.is_folder:
            pairing.foreign.append(tensor.file)
        elif row not in alignment.matches and alignment.copies.get(row) not in alignment.matches:
            pairing.extra += [tensor] * (settings.selects(tensor) or bool(tensor.error))
    known = alignment.backbone.ordered or bool(flow.nodes)
    needed = {one for one in outputs if known and not alignment.holds(column_of[one])} | absent
    pairing.inner = {one for one in columns if one not in needed}
    pairing.account = account.how_paired(alignment)
    pairing.doubt = account.doubt(alignment) if search and len(chosen) < len(columns) else ""
    if search and not flow.nodes and not settings.only_common and settings.min_compared is None:
        ends, unfused = account.possible_outputs(alignment)
        lost = [columns[at] for at in ends if columns[at] in pairing.partners.keys() - needed]
        pairing.possible_outputs = set(lost)
        if lost and unfused and not needed:
            pairing.doubt = pairing.doubt or (
                f"the actual side lacks {listing([one.name for one in lost])}, with no sign of "
                "fusion. If that is no output, give `graph` or `only_common`"
            )
    return pairing


def sketched(
    tensors: Sequence[Tensor], sketcher: Sketcher, settings: Settings, role: str
) -> dict[Tensor, Sketch]:
    """One that cannot be read gets its error instead."""
    sketches = {}
    with np.errstate(all="ignore"):
        for tensor in (one for one in tensors if not one.error):
            rule = settings.rule_for(tensor)
            try:
                settle_form(tensor, rule, role)
                sketches[tensor] = sketcher.of_tensor(tensor, rule, role)
            except BadTensor as error:
                tensor.error = error
    return sketches


def arrangement(
    layout: Layout, expected: Sketch, actual: Sketch, shape: Shape | None
) -> Arrangement | None:
    if expected.size != actual.size or shape is None:
        return None
    parts = () if squeezed(shape) == expected.shape else (2,)  # of complex numbers
    return Arrangement(layout.stored, layout.axes, shape + parts)


def _chosen(
    expected: Sequence[Tensor], actual: Sequence[Tensor], settings: Settings
) -> tuple[dict[Tensor, Tensor], set[Tensor]]:
    """The pairs that the user chose, and the expected tensors whose chosen partner is absent."""
    ours, theirs = by_key(expected), by_key(actual)
    for name in settings.pairs:
        if name not in ours:
            message = f'`pairs` names "{name}", which the expected side does not have.'
            raise InputError(message, did_you_mean(name, ours))
    found = {ours[left]: theirs.get(right) for left, right in settings.pairs.items()}
    chosen = {one: other for one, other in found.items() if other}
    if len(set(chosen.values())) < len(chosen):
        raise InputError("`pairs` gives one actual tensor to two expected ones.", "Keep one.")
    return chosen, found.keys() - chosen


def _outputs(tensors: Sequence[Tensor], flow: Flow) -> list[Tensor]:
    """What nothing reads, but for an operator's unused outputs. With no graph, the last tensor."""
    if not flow.nodes:
        return list(tensors[-1:])
    read = {name for node in flow.graph.values() for name in node.inputs}
    used: set[Node] = {node for name, node in flow.graph.items() if name in read}
    ends = {name for name, node in flow.graph.items() if node.inputs and node not in used}
    inside = [one for one in tensors if one in flow.nodes]
    return [one for one in inside if flow.nodes[one] in ends] or inside[-1:]
