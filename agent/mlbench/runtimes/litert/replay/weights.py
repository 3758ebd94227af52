"""The values of a model's constants."""

from math import prod

import numpy as np

from mlbench.base.errors import InputError
from mlbench.runtimes.litert.model import Model, ModelTensor
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.replay.reference import CannotJudge
from mlbench.tensors.tensor import Array, stored_size


def stored(model: Model, tensor: ModelTensor) -> Array:
    """With floats of under 32 bits widened, and a byte for each integer of under 8."""
    if (dtype := DTYPES.get(tensor.dtype)) is None or tensor.is_sparse:
        raise CannotJudge(f'the weight "{tensor.name}" is no plain array')
    if len(tensor.stored) < (size := stored_size(dtype, tensor.shape)):
        message = f'{model.path}: the weight "{tensor.name}" does not fit its shape or type.'
        raise InputError(message, "Convert the model again.")
    values = np.frombuffer(tensor.stored[:size], dtype.numpy)
    if dtype.bits < 8:  # the first is in the lowest bits; shifting back extends the sign
        shifts = np.arange(8 - dtype.bits, -1, -dtype.bits, dtype=values.dtype)
        values = ((values[:, None] << shifts) >> (8 - dtype.bits)).ravel()[: prod(tensor.shape)]
    is_narrow = dtype.kind == "float" and dtype.bits < 32
    return (values.astype(np.float32) if is_narrow else values).reshape(tensor.shape)


def dequantized(model: Model, tensor: ModelTensor) -> Array:
    values = stored(model, tensor).astype(np.float32)
    if not tensor.quantization.block_tensors:
        scale, zero_point = grid(tensor)
        return np.asarray((values - zero_point) * scale)
    scales, zero_points = (
        stored(model, model.tensors[at]).reshape(-1, 1) if at >= 0 else np.zeros((1, 1), np.float32)
        for at in tensor.quantization.block_tensors
    )
    blocks = (values.reshape(len(scales), -1) - zero_points) * scales
    return np.asarray(blocks.reshape(tensor.shape), np.float32)


def grid(tensor: ModelTensor) -> tuple[Array, Array]:
    """Its scale and zero point, which broadcast against it."""
    form, rank = tensor.quantization, len(tensor.shape)
    along = [-1 if axis == min(form.axis, rank - 1) else 1 for axis in range(rank)]
    scale, zero_point = (
        np.array(one, np.float32).reshape(along if len(one) > 1 else ())
        for one in (form.scale, form.zero_point or (0,))
    )
    return scale, zero_point
