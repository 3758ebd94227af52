"""The verdict on one pair of tensors, with its figures and the tolerance that would pass."""

from collections.abc import Sequence
from math import ceil, floor, isfinite, isnan, log10

import numpy as np

from mlbench.tensors.compare.measures import UNJUDGED, Measure, measures_for
from mlbench.tensors.compare.operands import Operand
from mlbench.tensors.compare.scan import Scan, Tally, Worst
from mlbench.tensors.compare.top_k import disagreeing_rows, row_length
from mlbench.tensors.outcome import Finding
from mlbench.tensors.rules import Rule
from mlbench.tensors.tensor import Shape, shape_text
from mlbench.tensors.values import Zeros

_LEAST = {"min_cosine": "cosine", "min_snr_db": "snr_db", "min_psnr_db": "psnr_db"}
_WORDS = {"cosine": "cosine {}", "snr_db": "SNR {} dB", "psnr_db": "PSNR {} dB"}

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
    shown = min(tally.worst, default=0)
    finding.max_error = float(tally.max_errors[shown])
    finding.limit = None if scan.measures[shown] is UNJUDGED else float(scan.measures[shown].limit)
    finding.bad_elements = tally.misses + tally.non_finite
    if tally.first_bad is not None:
        finding.first_bad_index = index_of(tally.first_bad, expected.shape)
    finding.bias_limit = rule.max_mean_bias_percent
    if faults := _faults(scan, tally, expected.shape, finding.figures):
        finding.status = "failed"
        finding.message = "; ".join(fault for fault, _ in faults)
        if all(remedy for _, remedy in faults):
            finding.would_pass = ", ".join(remedy for _, remedy in faults)
        return
    if tally.misses:
        finding.message = f"{_count(tally.misses, scan.size)}, which max_mismatch allows"
    finding.zeros_would_pass = _zeros_would_pass(scan, tally, expected.shape)


def index_of(position: int, shape: Shape) -> list[int]:
    return [int(at) for at in np.unravel_index(position, shape)] if shape else []


def rounded_up(value: float, digits: int = 2) -> str:
    """Short, and never less than the value."""
    if not value or abs(value) < 1e-300:
        return repr(value)
    unit = 10.0 ** (floor(log10(abs(value))) - digits + 1)
    texts = (f"{(ceil(value / unit) + more) * unit:.{digits + 1}g}" for more in (0, 1))
    return next(text for text in texts if float(text) >= value)


def _rounded_down(value: float, digits: int) -> str:
    return f"{-float(rounded_up(-value, digits)) + 0.0:.{digits + 1}g}"


def _faults(scan: Scan, tally: Tally, shape: Shape, figures: dict[str, float]) -> list[Fault]:
    faults = []
    if first := tally.first_non_finite:
        verb = "is" if tally.non_finite == 1 else "are"
        count = f"{tally.non_finite:,} of {scan.size:,} values {verb} NaN or an unmatched infinity"
        faults.append((f"{count}; first {_element(first, shape)}", ""))
    if tally.misses > scan.rule.allowed_misses(scan.size):
        faults.append(_misses(scan, tally, shape))
    if tally.sums:
        faults += _whole(scan.rule, tally.sums.figures(), figures)
    if (k := scan.rule.top_k) and scan.size:
        length = row_length(shape)
        rows = scan.size // length
        wrong = disagreeing_rows(scan.expected, scan.actual, scan.size, length, k)
        figures["top_k_agreement"] = 1 - wrong / rows
        if wrong > scan.rule.allowed_misses(rows):
            remedy = f"max_mismatch: {rounded_up(100 * wrong / rows)}%" if wrong < rows else ""
            faults.append((f"the top {k} differ in {wrong:,} of {rows:,} rows", remedy))
    return faults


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
    remedies = [
        _remedy(scan.measures[at], tally.worst[at], scan.rule) for at in sorted(tally.worst)
    ]
    return (
        f"{_count(tally.misses, scan.size)}; worst {_element(worst, shape)} ({size})",
        ", ".join(remedies) if all(remedies) else "",
    )


def _remedy(measure: Measure, worst: Worst, rule: Rule) -> str:
    if not worst.error < 1e300:
        return ""
    if measure.key == "rtol":
        bounds = (("atol", rule.atol), ("rtol", rule.rtol))
        factor = worst.error * (1 + 1e-9)
        return ", ".join(
            f"{key}: {rounded_up(min(factor * old, 1e300))}" for key, old in bounds if old
        )
    whole = measure.key in ("int_tolerance", "max_ulp")
    return f"{measure.key}: {int(worst.error) if whole else rounded_up(worst.error)}"


def _whole(rule: Rule, found: dict[str, float], figures: dict[str, float]) -> Sequence[Fault]:
    if rule.max_mean_bias_percent is not None:
        figures["mean_bias_percent"] = found["max_mean_bias_percent"]
    faults = []
    for key, name in _LEAST.items():
        if (limit := getattr(rule, key)) is None:
            continue
        figures[name] = value = found[key]
        if isnan(value) or value < limit:
            digits = 6 if name == "cosine" else 3
            text = _rounded_down(value, digits) if isfinite(value) else str(value)
            remedy = f"{key}: {text}" if isfinite(value) else ""
            faults.append((f"{_WORDS[name].format(text)} is under the limit of {limit:g}", remedy))
    return faults


def _zeros_would_pass(scan: Scan, tally: Tally, shape: Shape) -> bool:
    """False too where all zeros is the right answer."""
    rule = scan.rule
    if not rule.max_mismatch and any(tally.peak > one.zero_passes_up_to for one in scan.measures):
        return False
    if any((getattr(rule, key) or 0) > 0 for key in ("min_cosine", "min_snr_db")):
        return False
    against_zeros = scan._replace(actual=Zeros(scan.expected.dtype))
    tally = against_zeros.part(0, scan.size, give_up=True)
    if tally.non_finite or tally.misses > rule.allowed_misses(scan.size):
        return False
    figures: dict[str, float] = {}
    return (
        any(tally.max_errors)
        and not _faults(against_zeros, tally, shape, figures)
        and figures.get("mean_bias_percent", 0) <= (rule.max_mean_bias_percent or 0)
    )
