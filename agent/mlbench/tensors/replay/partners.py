"""Finds the model's name for each dumped tensor by its values.

After a wrong layer the dump and the reference drift apart. So the reference is run again from the
device's wrong values: if they have the right partner, all that follows matches closely again.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from mlbench.tensors.pairing import account, gaps
from mlbench.tensors.pairing.align import Alignment, Match, align, refuse_too_many
from mlbench.tensors.pairing.by_value import arrangement, sketched
from mlbench.tensors.pairing.distances import EQUAL, ROUNDED, SAME_TENSOR
from mlbench.tensors.pairing.layouts import squeezed
from mlbench.tensors.pairing.sketch import Sketch, Sketcher
from mlbench.tensors.replay.reference import CannotJudge, Value, is_numeric
from mlbench.tensors.replay.regions import ModelGraph, run_node
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.tensor import Shape, Tensor

_RUNS = 20
"""Of the reference, to settle the partners of wrong tensors."""
_GUESSES = 6
_QUANTIZED = ("int8", "uint8")
_AFTERMATH = 24
"""A wrong tensor among so many after a guess may be that guess's doing."""


@dataclass(frozen=True)
class Found:
    alignment: Alignment
    tensors: dict[str, Tensor]
    """By the model's names, in its layout."""
    how: dict[str, str]
    unpaired: list[Tensor]
    held: set[str]
    """The model's outputs whose values a paired one has, if in another shape."""


class Search:
    def __init__(self, graph: ModelGraph, inputs: Sample, dumped: Sequence[Tensor]) -> None:
        self.graph, self.inputs, self.runs = graph, inputs, 0
        nodes = graph.reference.nodes
        unrounded = {node.inputs[0] for node in nodes if node.kind == "quantize"}
        self.wanted = graph.from_inputs - (unrounded - {*graph.reference.outputs})
        integers = sum(one.dtype is not None and one.dtype.name in _QUANTIZED for one in dumped)
        if 2 * integers > len(dumped):  # each would match its own dequantized form just as well
            restored = {node.outputs[0] for node in nodes if node.kind == "dequantize"}
            self.wanted -= restored - {*graph.reference.outputs, *(one.name for one in dumped)}
        self.wanted |= {*graph.reference.inputs, *inputs.settings.pairs}
        refuse_too_many(len(self.wanted), len(dumped))
        self.harmless: set[int] = set()
        self.shapes: dict[str, Shape] = {}
        self.expected = self._forward({})
        self.columns = {one.name: at for at, one in enumerate(self.expected)}
        sketcher = Sketcher(one.shape for one in self.expected)
        sketches = sketched(dumped, sketcher, inputs.settings, "actual")
        self.dumped, self.actual = list(sketches), list(sketches.values())
        outputs = graph.reference.outputs
        self.outputs = {self.columns[name] for name in outputs if name in self.columns}

    def find(self, chosen: Mapping[str, Tensor], *, search: bool) -> Found:
        rows = {tensor: row for row, tensor in enumerate(self.dumped)}
        fixed = {
            rows[tensor]: self.columns[name]
            for name, tensor in chosen.items()
            if name in self.columns and tensor in rows
        }
        best = align(self.expected, self.actual, self.outputs, fixed, search=search)
        if search:
            best = self._settled(best, {row: best.matches[row] for row in fixed})
        names = {row: self.expected[match.column].name for row, match in best.matches.items()}
        return Found(
            best,
            {name: self._laid_out(row, best.matches[row]) for row, name in names.items()},
            {name: account.how(best.matches[row]) for row, name in names.items()},
            [one for one, row in rows.items() if row not in names and row not in best.copies],
            {self.expected[column].name for column in self.outputs if best.holds(column)},
        )

    def _settled(self, best: Alignment, fixed: dict[int, Match]) -> Alignment:
        forced: dict[int, Match] = {}
        tried = set(fixed)
        while self.runs < _RUNS and (row := _first_wrong(best, tried)) is not None:
            tried.add(row)
            before, changes = _closeness(best, row), [0.0]
            kept = best.matches[row]
            for guess in islice(_guesses(best, row), _GUESSES):
                trial = self._attempt(forced | {row: guess}, fixed | {row: guess})
                changes.append(_closeness(trial, row) - before)
                if changes[-1] > max(changes[:-1]) + 1:
                    best, kept = trial, guess
                    if not row < (_first_wrong(trial, tried) or 0) < row + _AFTERMATH:
                        break
            if max(changes) > 1:
                forced[row] = fixed[row] = kept
            elif changes[1] < -1:  # what follows was not computed from it, or not as its partner's
                self.harmless.add(row)
            else:
                fixed[row] = kept
        if self.harmless:
            best = self._attempt(forced, fixed)
        steady = {row: match for row, match in best.matches.items() if row not in tried}
        if any(best.distance(row) > ROUNDED for row in steady):
            trial = self._attempt(self._without_last_steps(steady) | forced, fixed)
            best = max(best, trial, key=lambda one: _closeness(one, -1))
        return best

    def _without_last_steps(self, matches: Mapping[int, Match]) -> dict[int, Match]:
        """A tensor that may yet prove to hold the next step, such as a bias, is not fed to it."""
        paired = {self.expected[match.column].name for match in matches.values()}
        open_ended = {
            name
            for node in self.graph.reference.nodes
            if node.kind == "elementwise" and paired.isdisjoint(node.outputs)
            if len(read := self.graph.from_inputs.intersection(node.inputs)) == 1
            for name in read
        }
        return {
            row: match
            for row, match in matches.items()
            if match.how == "value" and self.expected[match.column].name not in open_ended
        }

    def _attempt(self, forced: Mapping[int, Match], fixed: Mapping[int, Match]) -> Alignment:
        tensors = {
            self.expected[match.column].name: self._laid_out(row, match)
            for row, match in forced.items()
        }
        again = {one.name: one for one in self._forward(tensors)}
        expected = [again.get(one.name, one) for one in self.expected]
        expected = [
            new if new.shape == old.shape else old
            for new, old in zip(expected, self.expected, strict=True)
        ]
        columns = {row: match.column for row, match in fixed.items()}
        alignment = align(expected, self.actual, self.outputs, columns, harmless=self.harmless)
        alignment.matches |= fixed
        return alignment

    def _laid_out(self, row: int, match: Match) -> Tensor:
        one = self.expected[match.column]
        arranged = arrangement(match.layout, one, self.actual[row], self.shapes[one.name])
        return replace(self.dumped[row], arranged=arranged)

    def _forward(self, forced: Mapping[str, Tensor]) -> list[Sketch]:
        """Node by node. A forced tensor is sketched as computed, then passed on as dumped."""
        self.runs += 1
        reference, sketcher = self.graph.reference, Sketcher()
        device = Sample("", {**self.inputs.tensors, **forced}, self.inputs.settings)
        device.forms.update(reference.inputs)
        last_use = {
            name: node for node in reference.nodes for name in (*node.outputs, *node.inputs)
        }
        values = {name: device.read(name) for name in reference.inputs if name in last_use}
        sketches = []

        def keep(name: str) -> None:
            value: Value = values.get(name)
            if name in self.wanted and is_numeric(value):
                self.shapes.setdefault(name, value.shape)
                sketches.append(sketcher.of_array(name, value))
                if name in forced and squeezed(value.shape) == squeezed(self.shapes[name]):
                    device.note(name, value)
                    with suppress(CannotJudge):
                        if (theirs := device.read(name)).shape == value.shape:
                            values[name] = theirs

        for name in list(values):
            keep(name)
        for node in reference.nodes:
            with suppress(CannotJudge):
                run_node(reference, node, values)
            for name in node.outputs:
                keep(name)
            for name in (*node.outputs, *node.inputs):
                if last_use[name] is node:
                    values.pop(name, None)
        return sketches


def _first_wrong(alignment: Alignment, tried: Collection[int]) -> int | None:
    for row in alignment.matches:
        level = alignment.backbone.level_before(row) or 0
        limit = min(max(SAME_TENSOR, 10 * level), max(10 * ROUNDED, 100 * level))
        if row not in tried and limit < alignment.distance(row) < np.inf:
            return row
    return None


def _guesses(alignment: Alignment, row: int) -> Iterator[Match]:
    """Its present partner, then other free ones nearby and other layouts."""
    distances, present = alignment.distances, alignment.matches[row]
    yield present
    if alignment.distance(row) < SAME_TENSOR:
        return
    earlier = {at: match.column for at, match in alignment.matches.items() if at < row}
    taken = {present.column, *earlier.values()}
    nearby = range(max(present.column - 8, 0), min(present.column + 9, len(distances.expected)))
    free = [at for at in nearby if at not in taken and np.isfinite(distances.table[row, at])]
    merit = gaps.merits(distances, alignment.backbone, earlier, [row], free)[0] if free else []
    others = []
    for at in np.argsort(np.negative(merit)):
        layouts = distances.layouts(row, free[at])
        layout = present.layout if present.layout in layouts else layouts[0]
        others.append(Match(free[at], layout, "order"))
    turned = [one for one in distances.layouts(row, present.column) if one != present.layout]
    turned.sort(key=lambda one: one.axes[-1:] != (len(one.axes) - 1,))  # as attention's heads are
    folded = len(distances.actual[row].shape) != len(distances.expected[present.column].shape)
    unknown = folded or alignment.backbone.level_before(row) is None
    yield from (present._replace(layout=layout) for layout in turned[: 3 * unknown])
    yield from others


def _closeness(alignment: Alignment, after: int) -> float:
    """The digits to which the later pairs agree, all told."""
    actual = alignment.distances.actual
    rows = (row for row in alignment.matches if row > after and actual[row].telling)
    apart_by_content = {actual[row].content: alignment.distance(row) for row in rows}
    if after >= 0:
        apart_by_content.pop(actual[after].content, None)
    apart = np.clip(list(apart_by_content.values()), EQUAL, 1)
    return float(-np.log10(apart).sum())
