"""Turns the reference's inputs into those of the converted model."""

import re
from collections.abc import Mapping

import numpy as np

from mlbench.base.errors import InputError
from mlbench.runtimes.litert.model import Model, ModelTensor
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import Array, shape_text


def model_inputs(model: Model, given: Mapping[str, Array]) -> dict[ModelTensor, Array]:
    """In the model's order."""
    if len(given) != len(model.inputs):
        raise InputError(
            f"{model.path} has {len(model.inputs)} inputs, and the reference has {len(given)}.",
            "Give the reference that it was converted from.",
        )
    names = {tensor: _name_among(model, tensor, list(given)) for tensor in model.inputs}
    others = (name for name in given if name not in names.values())
    if len(set(filter(None, names.values()))) < sum(map(bool, names.values())):
        names, others = dict.fromkeys(names, ""), (name for name in given)
    return {
        tensor: _typed(tensor, _laid_out(tensor, given[name or next(others)]))
        for tensor, name in names.items()
    }


def _name_among(model: Model, tensor: ModelTensor, names: list[str]) -> str:
    """Converters shuffle the inputs. litert-torch numbers them in the signature, as `args_0`."""
    own = model.signature.input_names.get(tensor.index, "")
    bare = re.sub(r"^serving_default_|:\d+$", "", tensor.name)
    if found := next((name for name in (tensor.name, own, bare) if name in names), ""):
        return found
    numbered = re.fullmatch(r"args_(\d{1,4})", own or bare)
    return names[int(numbered[1])] if numbered and int(numbered[1]) < len(names) else ""


def _laid_out(tensor: ModelTensor, values: Array) -> Array:
    """Converters from ONNX move the channels to the end."""
    for one in (values, *([np.moveaxis(values, 1, -1)] if values.ndim > 2 else [])):
        sizes = zip(tensor.signature, one.shape, strict=False)
        if one.ndim == len(tensor.signature) and all(size in (-1, own) for size, own in sizes):
            return one
    raise InputError(
        f'the input "{tensor.name}" takes {shape_text(tensor.signature).replace("-1", "?")}, '
        f"and the reference's has the shape {shape_text(values.shape)}.",
        "Give inputs that fit both, and the reference that the model was converted from.",
    )


def _typed(tensor: ModelTensor, values: Array) -> Array:
    if tensor.dtype not in DTYPES or DTYPES[tensor.dtype].bits < 8:
        raise InputError(f'the input "{tensor.name}" is of {tensor.dtype}, so it cannot be fed.')
    dtype, form = DTYPES[tensor.dtype].numpy, tensor.quantization
    if dtype.kind in "iu" and values.dtype.kind == "f" and form.scale:
        steps = np.rint(values / form.scale[0]) + (form.zero_point or (0,))[0]
        values = np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max)
    converted = np.array(values, dtype, order="C")
    if dtype.kind in "iub" and not np.array_equal(converted, values):
        raise InputError(
            f'the values for the input "{tensor.name}" do not fit its type, {dtype}.',
            "Check its file, or its `min` and `max`.",
        )
    return converted
