"""Runs one region on what the device gave it, and holds the device's result against that."""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from mlbench.tensors.replay.excess import WHOLE, Excess, Residual, is_like_rounding, worst_excess
from mlbench.tensors.replay.noise.precision import BF16, FP16, Precision, grid_step, stored_in
from mlbench.tensors.replay.noise.propagation import precision_of, region_noise
from mlbench.tensors.replay.noise.rounding import if_fused
from mlbench.tensors.replay.noise.sampling import ShapeInDoubt
from mlbench.tensors.replay.noise.variance import STEP_VARIANCE, Noise, Step, total
from mlbench.tensors.replay.reference import CannotJudge, Reference, Value, is_float, is_numeric
from mlbench.tensors.replay.regions import Region, run_node
from mlbench.tensors.replay.sample import Sample
from mlbench.tensors.tensor import Array, shape_text

TIE = 1 / 8
"""Within this many steps of a half, a quantized value may round either way."""
WRONG_SHAPE = "its shape is"
_HUGE = 1e18


@dataclass(frozen=True)
class Verdict:
    excess: Excess
    precision: Precision
    error: float | None = None
    explained: float | None = None
    fault: str = ""
    """What is wrong, where that is not a matter of size."""
    residual: Residual | None = field(default=None, repr=False)

    @property
    def failed(self) -> bool:
        return self.excess.ratio > 1

    @property
    def shows_precision(self) -> bool:
        """The error is that precision's rounding, and not only small enough to hide under it."""
        return not self.failed and self.residual is not None and is_like_rounding(self.residual)


class Trial:
    """A region that has run on one sample. Raises `CannotJudge`."""

    def __init__(self, reference: Reference, region: Region, sample: Sample) -> None:
        self.reference, self.region, self.last = reference, region, region.nodes[-1]
        self.values: dict[str, Value] = {name: sample.read(name) for name in region.sources}
        for node in region.nodes:
            run_node(reference, node, self.values)
        self.expected: Array = self.values[region.tensor]
        if not is_numeric(self.expected):
            raise CannotJudge("it is not a tensor of plain numbers")
        sample.note(region.tensor, self.expected)
        self.actual = sample.read(region.tensor)
        if self.last.unordered and self.actual.shape == self.expected.shape:
            self.expected, self.actual = map(self._ordered, (self.expected, self.actual))

    def _ordered(self, result: Array) -> Array:
        """A selection's values, or its positions, from the least value to the greatest."""
        keys, axis = result, self.last.axis
        if self.region.tensor == self.last.outputs[-1]:
            values = self.values[self.last.inputs[0]]
            keys = np.take_along_axis(values, result.clip(0, values.shape[axis] - 1), axis)
        return np.take_along_axis(result, np.argsort(keys, axis), axis)

    def verdict(self, run: Precision, *, narrow: bool = False) -> Verdict:
        precision = max(
            (precision_of(node, run) for node in self.region.operators), key=lambda one: one.unit
        )
        precision = precision.narrowed if narrow else precision
        try:
            return self._verdict(run, precision, narrow)
        except ShapeInDoubt as doubt:
            raise CannotJudge(str(doubt)) from None

    def _verdict(self, run: Precision, precision: Precision, narrow: bool) -> Verdict:
        def noises() -> dict[str, Noise]:
            return region_noise(self.reference, self.region, self.values, run, narrow)

        if self.expected.shape != self.actual.shape:
            noises()  # finds out whether a rounding could have changed the shape
            shapes = f"{shape_text(self.actual.shape)}, not {shape_text(self.expected.shape)}"
            return Verdict(Excess(inf), precision, fault=f"{WRONG_SHAPE} {shapes}")
        if fault := self._non_finite(precision):
            return Verdict(Excess(inf), precision, fault=fault)
        if not self.expected.size:
            return Verdict(Excess(0), precision)
        if is_float(self.expected) and np.isnan(self.expected).all():
            raise CannotJudge("the reference gives nothing but NaN on its inputs")
        if self.last.kind == "select" and self.region.tensor == self.last.outputs[-1]:
            return self._selection(precision, noises())
        stored = self._residual(precision, None)
        largest = float(np.abs(stored.deviations()).max())
        if largest <= 2:  # storing the result explains it all, and spares the rest of the work
            return _sized(stored, Excess(largest / 2 / WHOLE), precision)
        residual = self._residual(precision, noises().get(self.region.tensor))
        verdict = _sized(residual, worst_excess(residual), precision)
        return verdict if verdict.failed else self._if_telling(verdict, residual)

    def _if_telling(self, verdict: Verdict, residual: Residual) -> Verdict:
        if not is_float(self.expected):
            return verdict
        in_half = verdict.precision.name == "fp32" and stored_in(self.actual)
        if in_half in (FP16, BF16) and stored_in(self.expected) not in (FP16, BF16, None):
            fault = f"its result is rounded to {in_half.word}"
            return Verdict(Excess(inf), verdict.precision, verdict.error, verdict.explained, fault)
        signal = np.abs(residual._replace(error=residual.expected).deviations()).max()
        if signal < WHOLE and (len(self.region.computing) > 1 or (verdict.explained or 0) > 1e17):
            raise CannotJudge("rounding alone could change its values beyond recognition")
        return verdict

    def _non_finite(self, precision: Precision) -> str:
        if not is_float(self.actual) or np.isfinite(self.actual).all():
            return ""
        expected, actual = self.expected, self.actual
        wrong = ~np.isfinite(actual) & ~np.isnan(expected) & (actual != expected)
        if not (count := np.count_nonzero(wrong & ~self._masks(precision))):
            return ""
        counted = f"{count:,} of {actual.size:,} values are NaN or infinite"
        return "; ".join(filter(None, (self.overflow(precision), counted)))

    def overflow(self, precision: Precision) -> str:
        """Names the first node whose right result is too large for the format."""
        for node in self.region.operators:
            for value in filter(is_float, (self.values[name] for name in node.outputs if name)):
                peak = np.abs(value[np.isfinite(value)]).max(initial=0)
                if peak > precision.largest:
                    who = "it" if node is self.region.main else f"{node.name} ({node.operator})"
                    return f"{who} overflows {precision.word}, with values up to {peak:.3g}"
        return ""

    def _masks(self, precision: Precision) -> Array:
        """Where a value that came in out of range, as a mask does, went out so."""
        edge = np.float32(0.99 * precision.largest)
        beyond = (np.abs(self.expected) >= edge) & (self.actual * np.sign(self.expected) >= edge)
        if not beyond.any():
            return np.asarray(beyond)
        computed = {name for node in self.region.operators for name in node.outputs}
        given = (value for name, value in self.values.items() if name not in computed)
        came_in = any((np.abs(value) >= edge).any() for value in filter(is_float, given))
        return np.asarray(beyond & (came_in | np.isinf(self.expected)))

    def _residual(self, precision: Precision, inherited: Noise | None) -> Residual:
        if not is_float(self.expected):
            return self._integers(inherited)
        expected, actual = self.expected, self.actual
        if precision.name == "int8" and np.ptp(actual) > 250 * grid_step(actual) > 0:
            expected = np.clip(expected, actual.min(), actual.max())  # the calibrated range
        own = Noise(precision.rounding(actual if precision.name == "int8" else expected))
        if self.last.kind == "elementwise":
            own = total(own, if_fused(self.last, expected, precision))
        noise = total(own, inherited) if inherited else own
        error = np.asarray(actual - expected, np.float32)
        expected = np.asarray(expected, np.float32)
        if precision.name == "fp16" and not actual.all():  # subnormals may be flushed to zero
            error[(actual == 0) & (np.abs(expected) < precision.smallest)] = 0
        edge = min(_HUGE, 0.99 * precision.largest)
        if not -edge < expected.min() <= expected.max() < edge:
            error = np.where(np.isnan(expected) | self._masks(precision), np.float32(0), error)
            huge = ~(np.abs(expected) < _HUGE)  # their squares overflow, so they count as shares
            error = np.where(huge & (error != 0), np.nan_to_num(error / expected, nan=1), error)
            variance = np.where(huge, np.float32(4 * precision.unit**2), noise.variance)
            expected, noise = np.where(huge, np.float32(1), expected), Noise(variance, noise.shared)
        return Residual(expected, np.clip(error, -_HUGE, _HUGE), noise)

    def _integers(self, inherited: Noise | None) -> Residual:
        expected, actual, last = self.expected, self.actual, self.last
        error = np.subtract(actual, expected, dtype=np.float64).astype(np.float32)
        error = np.where((error == 0) & (actual != expected), np.float32(1), error)
        exact = expected.astype(np.float32)
        own = Noise(np.full(expected.shape, 1e-6, np.float32))
        if last.kind == "requantize":
            own = Noise(np.full(expected.shape, STEP_VARIANCE, np.float32), 0.12)
        elif last.kind == "quantize" and self.region.tensor == last.outputs[0]:
            step = Step(self.reference, last, self.values, {}, FP16)
            grid = self.reference.grid(last, step.inputs, step.outputs)
            exact = np.clip(step.inputs[0] / grid.scale + grid.zero_point, grid.low, grid.high)
            error = np.where(np.abs(actual - exact) <= 0.5 + TIE, np.float32(0), error)
            exact = np.nan_to_num(exact - grid.zero_point).astype(np.float32)
            own = Noise(np.full(expected.shape, STEP_VARIANCE, np.float32), 0.03)
        return Residual(exact, error, total(own, inherited) if inherited else own)

    def _selection(self, precision: Precision, noises: dict[str, Noise]) -> Verdict:
        """Positions may differ where the values at them tie."""
        name = self.last.inputs[0]
        values, axis = self.values[name], self.last.axis
        right, chosen = (
            one if one.ndim == values.ndim else np.expand_dims(one, axis)
            for one in (self.expected, self.actual)
        )
        repeats = (np.diff(np.sort(chosen, axis), axis=axis) == 0).any()
        if repeats or chosen.min() < 0 or chosen.max() >= values.shape[axis]:
            fault = "it gives a position twice" if repeats else "it gives a position out of range"
            return Verdict(Excess(inf), precision, fault=fault)
        noise = Step(self.reference, self.last, self.values, noises, precision).entering(name)
        variance = noise.variance if noise else np.full(values.shape, 1e-6, np.float32)
        wanted, taken = (np.take_along_axis(values, one, axis) for one in (right, chosen))
        error = np.where(taken == wanted, 0, np.subtract(taken, wanted, dtype=np.float64))
        both = np.add(*(np.take_along_axis(variance, one, axis) for one in (right, chosen)))
        error = np.clip(np.nan_to_num(error), -_HUGE, _HUGE).astype(np.float32)
        residual = Residual(np.nan_to_num(wanted.astype(np.float32)), error, Noise(both))
        return _sized(residual, worst_excess(residual), precision)


def _sized(residual: Residual, excess: Excess, precision: Precision) -> Verdict:
    error = float(np.sqrt(np.square(residual.error).mean(dtype=np.float64)))
    explained = float(np.sqrt(residual.noise.variance.mean(dtype=np.float64)))
    return Verdict(excess, precision, error, explained, residual=residual)
