"""For each kind of node, the noise of its outputs before they are stored.

Every bound here follows from the arithmetic. docs/replay.md gives the derivations.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mlbench.tensors.replay.noise import sums
from mlbench.tensors.replay.noise.precision import FP32, RMS_PER_UNIT, Precision, capped
from mlbench.tensors.replay.noise.sampling import jittered_outputs, nudged
from mlbench.tensors.replay.noise.variance import (
    STEP_VARIANCE,
    Noise,
    Step,
    combined,
    glance,
    total,
)
from mlbench.tensors.replay.reference import Kind, Node, is_float, is_numeric
from mlbench.tensors.tensor import Array

APPROXIMATION = 4e-5
"""What a polynomial for exp or tanh may be off by: a fifth of one rounding to float16."""
ESTIMATE = 2.0**-10
"""The deviation of Arm's estimate of a reciprocal, which float16 kernels need not refine."""
REACH = 4
"""Inputs are nudged by this many standard deviations, so that a nearby kink or tie is felt."""
_MASK = 5e3

Noises = Sequence[Noise | None]


def _elementwise(step: Step) -> Noises:
    """Nudges one input at a time, up and down, and sees how far each output moves."""
    found: list[Noise | None] = [None] * len(step.node.outputs)
    for name in step.data:
        if (noise := step.entering(name)) is None:
            continue
        value = step.values[name]
        reach = np.sqrt(noise.variance) * (REACH if is_float(value) else 1)
        up, down = (step.run_with({name: nudged(value, way * reach)}) for way in (1, -1))
        for at, output in enumerate(step.outputs):
            if is_numeric(output) and up[at].shape == down[at].shape == output.shape:
                moved = np.fmax(_distance(up[at], output), _distance(down[at], output))
                if is_float(output):
                    moved = moved / (REACH if is_float(value) else 1)
                shared = 1 if value.size < output.size else noise.shared
                variance = capped(np.where(np.isfinite(output), moved * moved, 0))
                found[at] = combined(found[at], Noise(variance, shared))
    return found


def if_fused(node: Node, output: Array, precision: Precision) -> Noise:
    """A fused kernel does not read the dumped steps before it, and errs as its large values do.

    GELU, SiLU and normalizations end in a product, so in float16 only that gets the allowance.
    """
    some = np.abs(glance(output))
    some = np.sort(some[some < _MASK])
    peak = np.asarray(some[some.size * 99 // 100] if some.size else 0)
    if node.operator.lower() == "mul" and precision.name == "fp16" and precision.narrow:
        return Noise(capped(precision.rounding(peak) + np.square(ESTIMATE * output)))
    return Noise(FP32.rounding(peak))


def _distance(one: Array, other: Array) -> Array:
    wide = one.dtype if is_float(one) else np.float64
    return np.asarray(np.abs(np.subtract(one, other, dtype=wide)), np.float32)


def _approximated(step: Step) -> Noises:
    inherited, output, precision = _elementwise(step)[0], step.output, step.precision
    if not is_float(output):
        return [inherited]
    size = np.abs(step.inputs[0]).astype(np.float32)
    variance = precision.rounding(output) + np.square(APPROXIMATION * output)
    if step.node.kind == "function" and precision.name == "fp16" and precision.narrow:
        variance = variance + np.square(ESTIMATE * output)
    if step.node.kind != "function":  # as in 1 + erf(x), which cancels
        # A polynomial's coefficients and steps make about eight roundings near 1.
        arithmetic = precision if precision.narrow else FP32
        near_one = 8 * arithmetic.rounding(np.ones((), np.float32)) + APPROXIMATION**2 / 16
        # Those of erf are up to 1.5 and cancel, so that each counts several times.
        bare = 2 if step.node.approximation else 0.25
        variance = variance + near_one * (size * size / 4 if step.node.kind == "gate" else bare)
    if step.node.approximation:
        envelope = np.where(size < 6, np.minimum(size, 1), 0)
        variance = variance + np.square(envelope * step.node.approximation / 2)
    return [combined(inherited, Noise(capped(variance)))]


def _softmax(step: Step) -> Noises:
    """By the extremes: a row of masks alone is rounded so coarsely that no slope describes it."""
    node, precision, output = step.node, step.precision, step.output
    scores = step.inputs[0].astype(np.float64)
    first = node.axis % scores.ndim
    axes = tuple(range(first, scores.ndim)) if node.flattens else (first,)
    noise = step.entering(node.inputs[0])
    reach = 3 * np.sqrt(noise.variance) if noise else 0
    top = (scores + reach).max(axes, keepdims=True)
    high, low = np.exp(scores + reach - top), np.exp(scores - reach - top)
    most = high / (high + (low.sum(axes, keepdims=True) - low))
    least = low / (low + (high.sum(axes, keepdims=True) - high))
    # The extremes add an element's own error and that of the sum, which are independent.
    inherited = np.square(np.fmax(most - output, output - least) / 3) / 2
    squares = output * output
    variance = inherited + precision.rounding(output) + APPROXIMATION**2 * squares
    variance += (node.approximation / 2) ** 2 * squares
    if precision.narrow:
        length = output.size / max(top.size, 1)
        exponent = np.log(np.maximum(output, 1e-30))  # x - max is rounded before exp
        variance += squares * 2 * np.square(RMS_PER_UNIT * precision.unit * exponent)
        variance += squares * (RMS_PER_UNIT * precision.sum_unit) ** 2 * length / 3
        variance += squares * sums.drift(1 / squares.sum(axes, keepdims=True), precision) ** 2
        variance += precision.smallest**2 / 4
    return [Noise(capped(variance))]


def _quantize(step: Step) -> Noises:
    """In steps. A device may round the other way, or fuse a hidden quantization away."""
    grid = step.reference.grid(step.node, step.inputs, step.outputs)
    exact = step.inputs[0] / grid.scale + grid.zero_point
    entering = step.entering(step.node.inputs[0]) or Noise(np.zeros(exact.shape, np.float32))
    inherited = capped(entering.variance / np.square(grid.scale))
    margin = REACH * np.sqrt(inherited)
    inside = (exact > grid.low - margin) & (exact < grid.high + margin)
    rounds = inside & ((np.abs(exact - np.rint(exact)) > 1e-3) | (inherited > 1e-3))
    own = np.where(rounds, STEP_VARIANCE + np.minimum(inherited, STEP_VARIANCE), 0)
    steps = total(Noise(capped(inherited * inside), entering.shared), Noise(capped(own), 0))
    # A scale and a zero point that are computed follow the input's extremes.
    extremes = 2 * float(inherited.max(initial=0))
    scale = capped(extremes * np.square(grid.scale / (grid.high - grid.low)))
    return [steps, Noise(scale), Noise(capped(np.array(extremes + STEP_VARIANCE)))]


def _dequantize(step: Step) -> Noises:
    name = step.node.inputs[0]
    zero = step.run_with({name: np.full_like(step.values[name], 0)})[0]
    if (noise := step.noises.get(name)) is None:  # as q·scale - zero_point·scale, it cancels
        return [Noise(2 * step.precision.rounding(step.output) + FP32.rounding(zero))]
    one = step.run_with({name: np.full_like(step.values[name], 1)})[0]
    return [Noise(capped(noise.variance * np.square(one - zero)), noise.shared)]


def _opaque(step: Step) -> Noises:
    """Runs it on jittered inputs, and adds roundings of terms as large as the output's own."""
    found = []
    for output, inherited in zip(step.outputs, jittered_outputs(step), strict=True):
        own = None
        if is_float(output) and output.size and step.node.kind != "select":
            own = Noise(_inner_roundings(step, output))
        elif is_numeric(output) and step.node.kind == "requantize":
            own = Noise(np.full(output.shape, STEP_VARIANCE, np.float32), 0)
        found.append(combined(inherited, own))
    return found


def _inner_roundings(step: Step, output: Array) -> Array:
    precision, unknown = step.precision, step.node.kind != "normalization"
    squares = capped(np.where(np.abs(output) < 1e18, output * output, 0))
    sizes = squares + (squares.mean(-1, keepdims=True) if output.ndim else 0)
    roundings = (4 if unknown else 1) * (4 if precision.narrow else 1)
    terms = step.reference.terms(step.node, step.inputs, output)
    relative = RMS_PER_UNIT**2 * (roundings * precision.unit**2)
    relative += (RMS_PER_UNIT * terms.coordinate * FP32.unit) ** 2
    relative += RMS_PER_UNIT**2 * terms.length / (3 if unknown else 6) * precision.sum_unit**2
    return capped(sizes * (relative + unknown * APPROXIMATION**2 / 2))


RULES: dict[Kind, Callable[[Step], Noises]] = {
    "dequantize": _dequantize,
    "quantize": _quantize,
    "move": _elementwise,
    "elementwise": _elementwise,
    "function": _approximated,
    "activation": _approximated,
    "gate": _approximated,
    "select": _opaque,
    "sum": sums.of_elements,
    "softmax": _softmax,
    "normalization": _opaque,
    "opaque": _opaque,
    "requantize": _opaque,
    "product": sums.of_products,
}


def output_noise(step: Step) -> dict[str, Noise]:
    kind, first = step.node.kind, step.outputs[0]
    floats_only = kind in ("sum", "softmax", "product") and not (is_float(first) and first.size)
    inherits = [name for name in step.data if name in step.noises]
    uncertain_positions = kind == "move" and any(not is_float(step.values[n]) for n in inherits)
    rule = _opaque if floats_only else jittered_outputs if uncertain_positions else RULES[kind]
    noises = zip(step.node.outputs, rule(step), strict=False)
    return {name: noise for name, noise in noises if name and noise is not None}
