"""Runs one operator in LiteRT's interpreter, with no delegate, and in float32 or integers."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from mlbench.runtimes.litert.model import Model
from mlbench.runtimes.litert.replay.excerpt import Excerpt
from mlbench.runtimes.litert.replay.nodes import HALVES, Placed
from mlbench.tensors.replay.reference import CannotJudge, Value
from mlbench.tensors.tensor import Shape

_KEPT = 16
"""A region's operators run again and again, and each interpreter holds a copy of its weights."""
_RANDOM = ("MULTINOMIAL", "RANDOM_")
_NOT_VALUES = ("resource", "variant", "string", "unknown")
_REFERENCE, _FAST = OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


class Kernels:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._interpreter = lru_cache(_KEPT)(self._new_interpreter)

    def run(self, placed: Placed, inputs: Sequence[Value], *, linear: bool = False) -> list[Value]:
        """`linear` leaves out the fused activation. It serves estimates, so speed comes first."""
        operator = placed.operator
        if operator.name.startswith(_RANDOM):
            raise CannotJudge(f"{operator.name} is random")
        for tensor in filter(None, (*operator.inputs, *operator.outputs)):
            if tensor.dtype in _NOT_VALUES:
                raise CannotJudge(f"{operator.name} works on a {tensor.dtype}")
        if operator.name == "DEQUANTIZE" and inputs and inputs[0].dtype.kind == "f":
            return list(inputs)
        arrays = [np.array(one, order="C") if np.ndim(one) == 0 else one for one in inputs]
        forms = tuple((one.shape, one.dtype.name) for one in arrays)
        try:
            interpreter, fed, results = self._interpreter(placed, forms, linear)
            interpreter.reset_all_variables()
            for number, values in zip(fed, arrays, strict=True):
                interpreter.set_tensor(number, values)
            interpreter.invoke()
            return [_result(interpreter, number) for number in results]
        except (RuntimeError, ValueError) as error:
            reason = _reason(str(error))
            raise CannotJudge(f"the reference cannot run {operator.name}: {reason}") from None

    def _new_interpreter(
        self, placed: Placed, forms: Sequence[tuple[Shape, str]], linear: bool
    ) -> tuple[Any, list[int], list[int]]:
        excerpt, fed = Excerpt(self.model), {}
        for slot, (shape, dtype) in zip(placed.slots, forms, strict=True):
            tensor = placed.operator.inputs[slot]
            assert tensor is not None
            as_floats = dtype == "float32" and (tensor.stored or tensor.dtype in HALVES)
            like = np.broadcast_to(0, shape)
            fed[slot] = excerpt.add_input(tensor.index, like, dtype=dtype if as_floats else "")
        operator = excerpt.add_operator(placed.position, fed)
        excerpt.widen(operator.outputs)
        if linear and hasattr(operator.builtinOptions, "fusedActivationFunction"):
            operator.builtinOptions.fusedActivationFunction = 0
        content = excerpt.packed(operator.outputs)
        try:
            interpreter = _allocated(content, _FAST if linear else _REFERENCE)
        except (RuntimeError, ValueError):  # newer operators have no separate reference kernel
            interpreter = _allocated(content, _FAST)
        return interpreter, list(fed.values()), operator.outputs


def _allocated(content: bytes, kernels: Any) -> Any:
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    return interpreter


def _result(interpreter: Any, number: int) -> Value:
    try:
        return np.asarray(interpreter.get_tensor(number))
    except ValueError:  # it refuses to hand over an empty tensor
        details = next(one for one in interpreter.get_output_details() if one["index"] == number)
        if details["shape"].all():
            raise
        return np.empty(details["shape"], details["dtype"])


def _reason(text: str) -> str:
    """Without the places in LiteRT's source, and its advice."""
    text = re.sub(r"\S+\.(?:cc|h):\d+ |(?:See instructions|Node number|Are you using).*", "", text)
    return " ".join(text.split())[:200].rstrip(".")
