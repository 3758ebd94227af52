"""The noise of long sums: pools and reductions, matrix products and convolutions."""

import numpy as np

from mlbench.tensors.replay.noise.precision import RMS_PER_UNIT, Precision, capped
from mlbench.tensors.replay.noise.variance import Noise, Step, total
from mlbench.tensors.replay.reference import Terms
from mlbench.tensors.tensor import Array

WINOGRAD_GAIN = 31
"""How much F(6×6, 3×3), the noisiest form in use, magnifies one rounding of its inner terms.

Along one axis the variance at place k of a tile grows by Σᵢ A[k,i]²·|G[i]|²·|B[i]|² / 3: by 46 at
the ends and by 21 on average. This is the gain along a tile's edge, √(46 · 21).
"""
_WIDE_TILE = np.array([4, 7, 21, 95, 552, 5109], np.float32)
"""The same growth with the points 0, ±1, ±2 and ±3, which only float32 can bear.

It stays small in most of a tile, and there a kernel in half precision still shows.
"""
_TILE_REACH = 5


def of_elements(step: Step) -> list[Noise]:
    name, rest = step.node.inputs[0], step.inputs[1:]
    values = step.values[name]

    def squared(variance: Array) -> Array:
        return capped(step.reference.run_squared(step.node, [variance.astype(values.dtype), *rest]))

    parts = [Noise(squared(step.precision.rounding(values)))]
    if noise := step.noises.get(name):
        together = step.run_with({name: np.sqrt(noise.variance).astype(values.dtype)})[0]
        apart = squared(noise.variance)
        parts.append(Noise(capped(noise.shared * together**2 + (1 - noise.shared) * apart)))
    if step.precision.narrow:
        terms = step.reference.terms(step.node, step.inputs, step.output)
        parts += _running_sum(step, terms, squared(capped(values * values)))
    return [total(*parts)]


def of_products(step: Step) -> list[Noise]:
    node, precision = step.node, step.precision
    subnormal = np.float32(2 * precision.smallest**2)  # they are rounded as that value is
    squares = _squared(
        step, *(one if one is None else one * one + subnormal for one in step.inputs)
    )
    by_element = precision.name == "int8" or (precision.narrow and precision.name != "fp32")
    if by_element or node.quantizes_input or any(name in step.noises for name in node.inputs):
        parts = _from_operands(step)
    else:  # both factors of each term are rounded once
        parts = [Noise(squares * np.float32(2 * (RMS_PER_UNIT * precision.unit) ** 2))]
    if precision.narrow and precision.name in ("fp16", "fp32"):
        parts += _running_sum(step, step.reference.terms(node, step.inputs, step.output), squares)
    return [total(*parts)]


def _from_operands(step: Step) -> list[Noise]:
    names, (left, right, *bias) = step.node.inputs, step.inputs
    noises = [step.entering(name) if name else None for name in names]
    variances = [noise and noise.variance for noise in noises]
    no_bias = [one if one is None else np.zeros_like(one) for one in bias]
    # Only weights keep independent errors independent; attention gives all rows the same ones.
    shared = noises[0].shared if noises[0] and names[1] not in step.noises else 1
    return [
        Noise(_squared(step, variances[0], right * right, *no_bias), shared),
        Noise(_squared(step, left * left, *variances[1:])),
    ]


def _squared(step: Step, *operands: Array | None) -> Array:
    alike = [one if one is None else one.astype(step.output.dtype, copy=False) for one in operands]
    return capped(step.reference.run_squared(step.node, alike))


def _running_sum(step: Step, terms: Terms, squares: Array) -> list[Noise]:
    """`squares` is the sum of the squared terms. Each partial sum is rounded."""
    result = np.square(step.output, dtype=np.float32)
    rounding = (RMS_PER_UNIT * step.precision.sum_unit) ** 2
    partial_sums = result / 3 + squares * (terms.alike / 6)  # their mean square
    parts = [Noise(capped(partial_sums * (rounding * terms.length)), 0)]
    if step.precision.name == "fp16":
        of_one_sign = np.fmin(result / squares, terms.length)
        if step.node.kind == "sum":  # activations crowd at some values, which all round one way
            of_one_sign = of_one_sign**0.25 * terms.length**0.75
        parts.append(Noise(capped(result * drift(of_one_sign, step.precision) ** 2)))
    if terms.winograd_channels:
        roundings = 4 + terms.winograd_channels / 2  # of the transforms, and of the channels' sum
        gains = np.full(squares.shape[-2:], WINOGRAD_GAIN**2, np.float32)
        if step.precision.name == "fp32":
            rows, columns = squares.shape[-2], squares.shape[-1]
            by_place = np.outer(np.resize(_WIDE_TILE, rows), np.resize(_WIDE_TILE, columns))
            gains = np.maximum(gains, by_place)
        variance = _over_tiles(squares) * (gains * np.float32(rounding * roundings))
        parts.append(Noise(capped(variance), 1 / roundings))
    return parts


def drift(terms: Array, precision: Precision) -> Array:
    """The relative bias of a running sum of so many terms of one sign, which loses the small ones.

    It is capped, since a sum that has stopped growing is a fault and not a rounding.
    """
    unit = precision.sum_unit
    return np.asarray(np.fmin(np.square(terms * unit) / 16, 16 * unit))


def _over_tiles(squares: Array) -> Array:
    """Winograd spreads each error over its tile, wherever the tiles' borders lie."""
    for _ in range(2):
        at = np.arange(squares.shape[-1])
        if at.size > 512:
            return np.asarray(np.maximum(squares, squares.mean((-2, -1), keepdims=True)))
        window = (np.abs(at[:, None] - at) <= _TILE_REACH).astype(np.float32)
        rows = squares.reshape(-1, at.size) @ (window / window.sum(0))
        squares = rows.reshape(squares.shape).swapaxes(-1, -2)
    return squares
