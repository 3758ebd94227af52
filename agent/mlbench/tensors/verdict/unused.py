"""Options that apply only to some tensors. One that applied to none gets a warning."""

from collections.abc import Iterator, Mapping

from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.outcome import Finding
from mlbench.tensors.packed_layouts import plain
from mlbench.tensors.rules import ELEMENT_CRITERIA, LABEL_CRITERIA, Rule, Settings, matches
from mlbench.tensors.tensor import Tensor

_SIDES = ("", "expected_", "actual_")
_WHY = {
    **dict.fromkeys(
        ELEMENT_CRITERIA, "it judged no floats. Integers take `int_tolerance`, or `scale`"
    ),
    "int_tolerance": "it needs integers on both sides, and no `scale`",
    "max_mismatch": "it loosens only the criteria for elements, and `top_k`",
    "labels": "no criterion used them",
    "expected_layout": "no tensor has as many axes. Raw and text files need `shape`",
    **{
        side + key: "it applied to no integer tensor"
        for side in _SIDES
        for key in ("scale", "zero_point")
    },
}


def used_by(expected: Operand, actual: Operand, rule: Rule, finding: Finding) -> frozenset[str]:
    used = {"int_tolerance"} if expected.integral and actual.integral else {*ELEMENT_CRITERIA}
    if finding.limit is not None or rule.top_k:
        used.add("max_mismatch")
    if rule.names_any(LABEL_CRITERIA):
        used.add("labels")
    axes = len(expected.shape) - (expected.dtype.kind == "complex")
    if len(plain(rule.expected_layout) or "") == axes:
        used.add("expected_layout")
    for side, operand in (("expected_", expected), ("actual_", actual)):
        for key in ("scale", "zero_point") if operand.scale is not None else ():
            used.add(key if getattr(rule, side + key) is None else side + key)
    return frozenset(used)


def unused(settings: Settings, findings: Mapping[Tensor, Finding]) -> Iterator[str]:
    """Says nothing while a tensor went unjudged, since the option may be meant for it."""
    if any(finding.max_error is None for finding in findings.values()):
        return
    for pattern, given in ((None, settings.rule._asdict()), *settings.per_tensor.items()):
        reached = [
            finding.used
            for tensor, finding in findings.items()
            if pattern is None or matches(pattern, tensor)
        ]
        for key, why in _WHY.items() if reached else ():
            named = given.get(key) is not None and (key != "max_mismatch" or given[key])
            if named and not any(key in used for used in reached):
                where = "" if pattern is None else f' of "{pattern}"'
                yield f"`{key}`{where} had no effect: {why}"
