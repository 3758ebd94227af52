"""Says what is wrong with a culprit, and writes its reproducer."""

import re
import shutil
from math import isfinite
from pathlib import Path

import numpy as np

from mlbench.tensors.replay.excess import Excess
from mlbench.tensors.replay.judge import Trial, Verdict
from mlbench.tensors.replay.noise.precision import BF16, FP16
from mlbench.tensors.replay.reference import Reproducer, is_float
from mlbench.tensors.result import TensorResult
from mlbench.tensors.verdict.api import compare

_TOLERATED = 5
"""Standard deviations."""


def tolerance(trial: Trial, verdict: Verdict, share: float = 1) -> tuple[float, float]:
    """The `atol` and `rtol` that allow this share of the elements what the precision explains."""
    if not verdict.residual or trial.last.kind == "select":
        return 0, 8 * verdict.precision.unit * is_float(trial.expected)
    deviation = np.sqrt(verdict.residual.noise.variance)
    if not is_float(trial.expected):
        worst = float(np.abs(verdict.residual.error).max())
        return max(min(float(np.floor(4 * deviation.max())), worst - 1), 0), 0
    rtol = 4 * verdict.precision.unit
    allowed, error = _TOLERATED * deviation, np.abs(verdict.residual.error)
    relative = rtol * np.abs(verdict.residual.expected)
    atol = float(np.quantile(allowed - relative, share))
    if (plain := (error - relative)[error > 2 * allowed]).size:  # a few noisy rows must not hide it
        atol = min(atol, float(plain.max()) / 2)
    return max(atol, 0), rtol


def diagnose(trial: Trial, verdict: Verdict) -> TensorResult:
    name, (atol, rtol) = trial.region.tensor, tolerance(trial, verdict, 0.99)
    bounds = {"atol": atol, "rtol": rtol} if is_float(trial.expected) else {"int_tolerance": 0}
    sides = {name: trial.expected}, {name: trial.actual}
    found = compare(*sides, **bounds).tensors[0]
    if found.status == "passed":  # no single element is wrong, so only the whole can fail
        found = compare(*sides, min_snr_db=1e300).tensors[0].model_copy(update={"message": ""})
    return found.model_copy(update={"operator": trial.region.main.operator, "would_pass": ""})


def describe(trial: Trial, verdict: Verdict, diagnosis: TensorResult) -> str:
    if verdict.fault:
        return verdict.fault
    pattern = diagnosis.pattern.description.rstrip(".") if diagnosis.pattern else ""
    if is_float(trial.expected) or trial.last.kind in ("quantize", "requantize"):
        word = verdict.precision.word if is_float(trial.expected) else "quantization"
        size = f"{_times(verdict.excess.ratio)} times the error that {word} explains"
    else:
        wrong = np.count_nonzero(trial.expected != trial.actual)
        size = f"{wrong:,} of {trial.expected.size:,} values differ"
    hint = trial.overflow(verdict.precision) or _coarser(trial, verdict)
    return "; ".join(filter(None, (size, pattern or _structure(verdict.excess), hint)))


def _times(ratio: float) -> str:
    if not isfinite(ratio) or ratio >= 1e6:
        return "over a million"
    return f"{ratio:,.0f}" if ratio >= 10 else f"{max(ratio, 1.1):.1f}"


def _structure(excess: Excess) -> str:
    where = f"at index {excess.at} of axis {excess.axis}"
    values = "the values" if excess.axis is None else f"the values {where}"
    return {
        "scale": f"{values} are scaled by about {1 + excess.amount:.3g}",
        "offset": f"{values} are off by {excess.amount:+.2g} on average",
        "size": "" if excess.axis is None else f"it is worst {where}",
        "element": "",
    }[excess.test]


def _coarser(trial: Trial, verdict: Verdict) -> str:
    if verdict.precision.name == "fp32" and is_float(trial.expected):
        for precision in (FP16, BF16):
            coarse = trial.verdict(precision)
            if coarse.excess.ratio <= 0.6 and coarse.shows_precision:
                return f"{precision.word} would explain it, so give that precision if it is meant"
    return ""


def write_reproducer(trial: Trial, verdict: Verdict, parent: Path, taken: set[str]) -> Path:
    """`taken` holds the names that this replay has used, in lower case."""
    region = trial.region
    name = stem = re.sub(r"[^\w.-]+", "_", region.tensor, flags=re.ASCII).strip("_.-")[-100:] or "_"
    while name.lower() in taken:
        name = f"{stem}-{len(taken)}{name.removeprefix(stem)}"
    taken.add(name.lower())
    folder = parent / name
    shutil.rmtree(folder / "test_data_set_0", ignore_errors=True)  # it may hold more inputs
    folder.mkdir(parents=True, exist_ok=True)
    inputs = {name: trial.values[name] for name in region.sources}
    bounds = tolerance(trial, verdict)
    case = Reproducer(region.nodes, inputs, region.tensor, trial.expected, trial.actual, bounds)
    trial.reference.write_reproducer(folder, case)
    return folder
