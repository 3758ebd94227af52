"""The verdict on one pair of tensors, with its figures and the tolerance that would pass."""

from math import ceil, floor, isfinite, log10, nan

import numpy as np

from mlbench.tensors.compare import float32
from mlbench.tensors.compare.measures import UNJUDGED, Measure, measures_for
from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.compare.scan import PIECE, Scan
from mlbench.tensors.compare.tally import Tally, Worst
from mlbench.tensors.compare.top_k import disagreeing_rows, row_length
from mlbench.tensors.compare.whole import WHOLE, near_a_limit, task_figures
from mlbench.tensors.outcome import Finding, Judged
from mlbench.tensors.rules import SUMMED_CRITERIA, TASK_CRITERIA, Rule
from mlbench.tensors.tensor import Shape, shape_text
from mlbench.tensors.values import Zeros

_SHARE_SLACK = 1e-14  # 57% is read as 0.5700000000000001

Fault = tuple[str, str]
"""What is wrong, and the option under which it would not be; that is empty if there is none."""


def scan_of(expected: Operand, actual: Operand, rule: Rule) -> Scan:
    measures = measures_for(rule, expected, actual)
    return Scan(expected.values, actual.values, expected.size, measures, rule)


def judge(expected: Operand, actual: Operand, rule: Rule, finding: Finding, threads: int) -> None:
    names = (expected.dtype.name, actual.dtype.name)
    finding.dtype = names[0] if names[0] == names[1] else " / ".join(names)
    finding.shape = expected.shape
    if (expected.dtype.kind == "complex") != (actual.dtype.kind == "complex"):
        finding.status, finding.message = "failed", f"expected {names[0]}, got {names[1]}"
        return
    if expected.shape != actual.shape:
        shapes = f"expected {shape_text(expected.shape)}, got {shape_text(actual.shape)}"
        finding.status, finding.message = "failed", f"the shapes differ: {shapes}"
        return
    scan = scan_of(expected, actual, rule)
    tally = scan.run(threads)
    if tally.rough and tally.sums and near_a_limit(tally.sums, rule):
        tally = scan._replace(exact=True).run(threads)
    shown = min(tally.worst, default=0)
    finding.max_error = float(tally.max_errors[shown])
    finding.limit = None if scan.measures[shown] is UNJUDGED else float(scan.measures[shown].limit)
    finding.bad_elements, finding.non_finite = tally.misses + tally.non_finite, tally.non_finite
    if tally.first_bad is not None:
        finding.first_bad_index = index_of(tally.first_bad, expected.shape)
    finding.bias_limit = rule.max_mean_bias_percent
    task = task_figures(expected, actual, rule, finding) if rule.names_any(TASK_CRITERIA) else {}
    if faults := _faults(scan, tally, finding, task):
        finding.status = "failed"
        finding.message = "; ".join(fault for fault, _ in faults)
        if all(remedy for _, remedy in faults):
            finding.would_pass = ", ".join(remedy for _, remedy in faults)
        return
    if rule.allow_nan and _all_nan(scan):
        finding.warnings += ("allow_nan passed these, in which every value is NaN",)
    as_a_whole = rule.names_any((*SUMMED_CRITERIA, *TASK_CRITERIA))
    finding.excused = rule.max_mismatch > 1 - 1e-12 and not as_a_whole
    if tally.misses:
        finding.message = f"{_count(tally.misses, scan.size)}, which max_mismatch allows"
    finding.zeros_would_pass = _zeros_would_pass(scan, tally, expected.shape)


def _all_nan(scan: Scan) -> bool:
    pieces = (
        scan.actual.read(start, min(PIECE, scan.size - start))
        for start in range(0, scan.size, PIECE)
    )
    return bool(scan.size) and all(np.isnan(values).all() for values in pieces)


def index_of(position: int, shape: Shape) -> list[int]:
    return [int(at) for at in np.unravel_index(position, shape)] if shape else []


def rounded_up(value: float, digits: int = 2) -> str:
    """Short, and never less than the value."""
    if not value or abs(value) < 1e-300:
        return repr(value)
    unit = 10.0 ** (floor(log10(abs(value))) - digits + 1)
    texts = (f"{(ceil(value / unit) + more) * unit:.{digits + 1}g}" for more in (0, 1))
    return next((text for text in texts if float(text) >= value), repr(value))


def _rounded_down(value: float, digits: int) -> str:
    return f"{-float(rounded_up(-value, digits)) + 0.0:.{digits + 1}g}"


def _faults(scan: Scan, tally: Tally, finding: Finding, task: dict[str, float]) -> list[Fault]:
    """Also gives the finding its figures and criteria."""
    faults, shape = [], finding.shape
    if first := tally.first_non_finite:
        verb = "is" if tally.non_finite == 1 else "are"
        count = f"{tally.non_finite:,} of {scan.size:,} values {verb} NaN or an unmatched infinity"
        faults.append((f"{count}; first {_element(first, shape)}", ""))
    too_many = tally.misses > scan.rule.allowed_misses(scan.size)
    if too_many:
        faults.append(_misses(scan, tally, shape))
    finding.criteria = [
        Judged(one.key, float(error), float(one.limit), not (too_many and at in tally.worst))
        for at, (one, error) in enumerate(zip(scan.measures, tally.max_errors, strict=True))
        if one is not UNJUDGED
    ]
    if tally.sums or task:
        faults += _whole(scan.rule, (tally.sums.figures() if tally.sums else {}) | task, finding)
    if scan.rule.top_k and scan.size:
        faults += _top_k(scan, scan.rule.top_k, finding)
    if tally.non_finite:  # figures of the finite rest would look like a pass
        finding.criteria = [one._replace(value=nan, passed=False) for one in finding.criteria]
    finding.criteria.sort(key=lambda one: one.passed)
    return faults


def _top_k(scan: Scan, k: int, finding: Finding) -> list[Fault]:
    length = row_length(finding.shape)
    rows = scan.size // length
    wrong = disagreeing_rows(scan.expected, scan.actual, scan.size, length, k)
    finding.figures["top_k_agreement"] = agreement = 1 - wrong / rows
    passed = wrong <= scan.rule.allowed_misses(rows)
    finding.criteria.append(Judged("top_k", agreement, 1 - scan.rule.max_mismatch, passed, True))
    if passed:
        return []
    remedy = f"max_mismatch: {rounded_up(100 * wrong / rows)}%" if wrong < rows else ""
    return [(f"the top {k} differ in {wrong:,} of {rows:,} rows", remedy)]


def _count(misses: int, size: int) -> str:
    return f"{misses:,} of {size:,} values differ{'s' if misses == 1 else ''}"


def _element(worst: Worst, shape: Shape) -> str:
    values = (worst.expected, worst.actual)
    if isinstance(worst.expected, int):
        texts = [str(value) for value in values]
    else:
        for digits in (4, 6, 9, 17):
            texts = [f"{value:.{digits}g}" for value in values]
            shown = abs(float(texts[0]) - float(texts[1]))
            if not abs(shown - abs(values[0] - values[1])) > 0.1 * shown:
                break
    index = shape_text(index_of(worst.position, shape))
    return f"at {index}: expected {texts[0]}, got {texts[1]}"


def _misses(scan: Scan, tally: Tally, shape: Shape) -> Fault:
    which = min(tally.worst)
    measure, worst = scan.measures[which], tally.worst[which]
    if measure.key == "rtol":
        size = f"{worst.error:.3g} times what atol and rtol allow"
    elif measure.key in ("int_tolerance", "max_ulp") and isfinite(worst.error):
        unit = " ULP" if measure.key == "max_ulp" else ""
        size = f"off by {int(worst.error):,}{unit}, limit {measure.limit:,}"
    else:
        size = f"err {worst.error:.3g}, limit {measure.limit:g}"
    margin = float32.SLACK if tally.rough else 1
    remedies = [
        _remedy(scan.measures[at], tally.worst[at].error * margin, scan.rule)
        for at in sorted(tally.worst)
    ]
    return (
        f"{_count(tally.misses, scan.size)}; worst {_element(worst, shape)} ({size})",
        ", ".join(remedies) if all(remedies) else "",
    )


def _remedy(measure: Measure, error: float, rule: Rule) -> str:
    if not error < 1e300:
        return ""
    if measure.key == "rtol":
        bounds = (("atol", rule.atol), ("rtol", rule.rtol))
        factor = error * (1 + 1e-9)
        return ", ".join(
            f"{key}: {rounded_up(min(factor * old, 1e300))}" for key, old in bounds if old
        )
    whole = measure.key in ("int_tolerance", "max_ulp")
    return f"{measure.key}: {int(error) if whole else rounded_up(error)}"


def _whole(rule: Rule, found: dict[str, float], finding: Finding) -> list[Fault]:
    if rule.max_mean_bias_percent is not None:
        finding.figures["mean_bias_percent"] = found["mean_bias_percent"]
    faults = []
    for key, whole in WHOLE.items():
        if (limit := getattr(rule, key)) is None or whole.figure not in found:
            continue
        finding.figures |= {name: found[name] for name in (whole.figure, *whole.beside)}
        value, at_least = found[whole.figure], key.startswith("min_")
        slack = _SHARE_SLACK if whole.unit else 0
        passed = value >= limit - slack if at_least else value <= limit + slack
        finding.criteria.append(Judged(key, value, limit, passed, at_least))
        if not passed:
            factor, rounded = 100 if whole.unit else 1, _rounded_down if at_least else rounded_up
            text = rounded(value * factor, whole.digits) if isfinite(value) else str(value)
            said = f"{whole.words.format(text + whole.unit)} is {'under' if at_least else 'over'}"
            remedy = f"{key}: {text}{whole.unit}" if isfinite(value) else ""
            faults.append((f"{said} the limit of {limit * factor:g}{whole.unit}", remedy))
    return faults


def _zeros_would_pass(scan: Scan, tally: Tally, shape: Shape) -> bool:
    """False too where all zeros is the right answer."""
    rule = scan.rule
    if not rule.max_mismatch and any(tally.peak > one.zero_passes_up_to for one in scan.measures):
        return False
    if any((getattr(rule, key) or 0) > 0 for key in ("min_cosine", "min_snr_db")):
        return False
    if rule.names_any(TASK_CRITERIA):
        return False
    against_zeros = scan._replace(actual=Zeros(scan.expected.dtype))
    tally = against_zeros.part(0, scan.size, give_up=True)
    if tally.non_finite or tally.misses > rule.allowed_misses(scan.size):
        return False
    trial = Finding("", "", "passed", shape=shape)
    return (
        any(tally.max_errors)
        and not _faults(against_zeros, tally, trial, {})
        and trial.figures.get("mean_bias_percent", 0) <= (rule.max_mean_bias_percent or 0)
    )
