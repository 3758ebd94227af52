"""Adds the pattern, the picture and the worst elements to a failing tensor's finding."""

from math import inf

import numpy as np

from mlbench.tensors.compare.judge import index_of, scan_of
from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.compare.scan import Worst
from mlbench.tensors.diagnosis import arithmetic, order, places
from mlbench.tensors.diagnosis.evidence import Evidence, Piece
from mlbench.tensors.diagnosis.picture import Canvas
from mlbench.tensors.outcome import Finding
from mlbench.tensors.result import Element
from mlbench.tensors.rules import Rule
from mlbench.tensors.tensor import Array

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


def diagnose(expected: Operand, actual: Operand, rule: Rule, finding: Finding) -> None:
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
    )
    if expected.shape != actual.shape:
        finding.pattern = order.other_shape(evidence, actual.shape)
        return
    canvas = Canvas(expected.shape, evidence.max_error)
    worst: list[Worst] = []
    for piece in evidence.pieces():
        canvas.add(piece)
        evidence.sums.add(piece.left, piece.right)
        evidence.sums.count -= int(np.count_nonzero(~np.isfinite(piece.expected)))
        evidence.total_difference += float((piece.right - piece.left).sum())
        worst = _worst(worst, piece, measure.limit if finding.bad_elements else 0)
    evidence.worst_positions = [one.position for one in worst]
    finding.picture = canvas.picture()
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


def _worst(kept: list[Worst], piece: Piece, floor: float) -> list[Worst]:
    """Of equal errors, the earliest stay."""
    places = np.flatnonzero(
        piece.errors > (kept[-1].error if len(kept) == WORST_ELEMENTS else floor)
    )
    if floor == inf:
        places = np.flatnonzero(np.isinf(piece.errors))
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
