"""Adds the pattern, the picture and the worst elements to a failing tensor's finding."""

from dataclasses import dataclass, field
from functools import partial
from math import inf

import numpy as np

from mlbench.tensors.compare.judge import index_of, scan_of
from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.compare.sums import Sums
from mlbench.tensors.compare.tally import Worst
from mlbench.tensors.diagnosis import arithmetic, order, places
from mlbench.tensors.diagnosis.channels import worst_planes
from mlbench.tensors.diagnosis.evidence import Evidence, Piece
from mlbench.tensors.diagnosis.picture import Canvas
from mlbench.tensors.outcome import Element, Finding, Picture
from mlbench.tensors.rules import Rule
from mlbench.tensors.tensor import Array
from mlbench.tensors.threads import in_threads

WORST_ELEMENTS = 10

# Those that account for the values come before those that only say where they are wrong.
DETECTORS = (
    arithmetic.non_finite,
    arithmetic.zeros,
    arithmetic.saturation,
    order.transpose,
    order.swapped_channels,
    arithmetic.rounding,
    arithmetic.one_step,
    arithmetic.scale_or_offset,
    order.shift,
    places.region,
)


def diagnose(
    expected: Operand, actual: Operand, rule: Rule, finding: Finding, threads: int = 1
) -> None:
    complex_sides = (expected.dtype.kind, actual.dtype.kind).count("complex")
    if not expected.size or expected.size != actual.size or complex_sides == 1:
        return
    scan = scan_of(expected, actual, rule)
    measure = next((one for one in scan.measures if one.limit == finding.limit), scan.measures[0])
    evidence = Evidence(
        scan,
        expected.shape,
        measure,
        finding.max_error or 0,
        finding.bad_elements,
        actual.scale or expected.scale,
        layout=rule.expected_layout
        if len(rule.expected_layout or "") == len(expected.shape)
        else None,
        threads=threads,
    )
    if expected.shape != actual.shape:
        finding.pattern = order.other_shape(evidence, actual.shape)
        return
    # Freeing a large block makes glibc keep smaller ones, which spares each piece its page faults.
    np.empty(1 << 24, np.uint8)
    floor = measure.limit if finding.bad_elements else 0
    survey, *rest = in_threads(partial(_survey, evidence, floor), evidence.stretches(), threads)
    for later in rest:
        survey.extend(later)
    evidence.sums, evidence.total_difference, worst = survey.sums, survey.difference, survey.worst
    evidence.worst_positions = [one.position for one in worst]
    finding.picture = _picture(evidence, survey.canvas, finding.downstream)
    finding.worst = [
        Element(
            index=index_of(one.position, expected.shape),
            expected=one.expected,
            actual=one.actual,
            error=one.error,
        )
        for one in worst
    ]
    if not finding.bad_elements:  # it failed as a whole, so no element's limit says anything
        evidence.measure = measure._replace(limit=inf)
    if worst:
        finding.pattern = next(filter(None, (detect(evidence) for detect in DETECTORS)), None)
        if not finding.non_finite:
            finding.explained_by = arithmetic.precision(evidence, finding.pattern)


def _picture(evidence: Evidence, canvas: Canvas, downstream: bool) -> Picture:
    """One that only follows from another's fault gets less, which keeps results small."""
    if downstream:
        return canvas.picture()._replace(positions=[])
    return canvas.picture()._replace(channels=worst_planes(evidence, canvas))


@dataclass
class _Survey:
    canvas: Canvas
    sums: Sums = field(default_factory=Sums)
    difference: float = 0
    worst: list[Worst] = field(default_factory=list)

    def extend(self, later: "_Survey") -> None:
        self.canvas.extend(later.canvas)
        self.sums.extend(later.sums)
        self.difference += later.difference
        self.worst = sorted(self.worst + later.worst, key=lambda one: -one.error)[:WORST_ELEMENTS]


def _survey(evidence: Evidence, floor: float, stretch: range) -> _Survey:
    survey = _Survey(Canvas(evidence.shape, evidence.max_error))
    for piece in evidence.pieces(stretch):
        survey.canvas.add(piece)
        difference = piece.right - piece.left
        rough = difference.dtype == np.float32
        if rough and (sums := Sums.of_float32(piece.left, difference)):
            survey.sums.extend(sums)
        else:
            survey.sums.add(piece.expected, piece.actual)
        survey.difference += float(np.einsum("i->", difference))
        survey.worst = _worst(survey.worst, piece, floor)
    return survey


def _worst(kept: list[Worst], piece: Piece, floor: float) -> list[Worst]:
    """Of equal errors, the earliest stay."""
    places = np.flatnonzero(
        piece.errors > (kept[-1].error if len(kept) == WORST_ELEMENTS else floor)
    )
    if floor == inf:
        places = np.flatnonzero(np.isinf(piece.errors))
    if not places.size:
        return kept
    if places.size > WORST_ELEMENTS:
        errors = piece.errors[places]
        places = places[errors >= np.partition(errors, -WORST_ELEMENTS)[-WORST_ELEMENTS]]
    places = places[np.argsort(-piece.errors[places], kind="stable")[:WORST_ELEMENTS]]
    found = [
        Worst(
            float(piece.errors[at]),
            piece.start + at,
            _number(piece.expected, at),
            _number(piece.actual, at),
        )
        for at in places.tolist()
    ]
    return sorted(kept + found, key=lambda one: -one.error)[:WORST_ELEMENTS]


def _number(values: Array, at: int) -> float:
    return int(values[at]) if values.dtype.kind in "iub" else float(values[at])
