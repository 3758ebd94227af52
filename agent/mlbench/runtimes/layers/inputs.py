"""Makes a model's inputs on the host: from files, or at random from a seed."""

import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from math import prod
from pathlib import Path

import numpy as np

from mlbench.base.errors import InputError, did_you_mean
from mlbench.runtimes.layers.parameters import ALL, Input
from mlbench.tensors.compare.operands import open_pair
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.replay.reference import Input as Form
from mlbench.tensors.rules import Settings
from mlbench.tensors.sides import list_side
from mlbench.tensors.tensor import Array, Shape, Tensor, shape_text

_UNKNOWN = Form(None, None)


def make_inputs(
    given: Mapping[str, Input], forms: Mapping[str, Form] | None, root: Path, seed: int
) -> dict[str, Array]:
    """In the order of `forms`, which is None where no model states its inputs."""
    files = _files(given, forms, root)
    forms = dict.fromkeys(files, _UNKNOWN) if forms is None else forms
    for name in (*given, *files):
        if name != ALL and name not in forms:
            raise InputError(f'the reference has no input "{name}".', did_you_mean(name, forms))
    made = {}
    for name, form in forms.items():
        wish = given.get(name, Input())
        if name in files and (wish.file or name not in given):
            values = _read(name, files[name], wish, form)
        else:
            values = _random(name, wish, form, seed)
        made[name] = _converted(name, _fitted(name, values, form), form)
    return made


def _files(
    given: Mapping[str, Input], forms: Mapping[str, Form] | None, root: Path
) -> dict[str, Tensor]:
    files: dict[str, Tensor] = {}
    for name, wish in sorted(given.items(), key=lambda item: item[0] != ALL):
        if not wish.file:
            continue
        tensors = list_side(root / wish.file, "inputs", Settings.of({})).tensors
        for tensor in tensors:
            if tensor.error:
                raise tensor.error
        if not tensors or (name != ALL and len(tensors) > 1):
            raise InputError(
                f"{wish.file} holds {len(tensors)} tensors.",
                "Give one file for each input by its name, or `inputs: FILE` for all.",
            )
        if name == ALL and forms and len(tensors) == len(forms) == 1:  # one input needs no name
            (name,) = forms
        files |= {tensor.name if name == ALL else name: tensor for tensor in tensors}
    return files


def _read(name: str, tensor: Tensor, wish: Input, form: Form) -> Array:
    options: dict[str, object] = {}
    if tensor.shape is None:
        options["dtype"] = "float32" if form.dtype is None else form.dtype.name
    if tensor.shape is None or (tensor.text and (wish.shape or form.shape)):
        options["shape"] = _shape(name, wish, form)
    with ExitStack() as resources:
        operand = open_pair(tensor, tensor, Settings.of(options).rule, resources)[0]
        return np.array(operand.values.read(0, operand.size)).reshape(operand.shape)


def _shape(name: str, wish: Input, form: Form) -> Shape:
    """A batch of one suits any model. No other open size can be guessed."""
    if wish.shape is not None:
        return tuple(wish.shape)
    if form.shape is None or None in form.shape[1:]:
        raise InputError(
            f'the input "{name}" has the open shape {_form_text(form)}.',
            f"Give it a .npy file or a shape, as in `inputs: {{{name}: {{shape: 1x3x224x224}}}}`.",
        )
    return tuple(1 if size is None else size for size in form.shape)


def _form_text(form: Form) -> str:
    sizes = ["…"] if form.shape is None else form.shape
    return f"[{', '.join('?' if size is None else str(size) for size in sizes)}]"


def _random(name: str, wish: Input, form: Form, seed: int) -> Array:
    shape = _shape(name, wish, form)
    # Each input has its own stream, so a new input leaves the others as they were.
    generator = np.random.default_rng([seed, zlib.crc32(name.encode())])
    high = 1 if wish.max is None else wish.max
    kind = DTYPES.get(form.dtype.name) if form.dtype is not None else None
    if kind is None:
        raise InputError(f'the input "{name}" is no tensor of numbers, so it cannot be fed.')
    if kind.kind != "integer":
        low = -1 if wish.min is None else wish.min
        return generator.uniform(min(low, high), high, shape)
    if kind.bits == 8 and kind.name != "bool":  # pixels or quantized values, unlike indices
        limits = np.iinfo(kind.numpy)
        low, high = limits.min, limits.max if wish.max is None else high
    else:
        low = 0
    low = min(low if wish.min is None else wish.min, high)
    if max(-low, high) >= 2**63:
        raise _misfit(name, form)
    return generator.integers(int(low), int(high), shape, endpoint=True)


def _fitted(name: str, values: Array, form: Form) -> Array:
    if form.shape is None:
        return values
    for shape in (values.shape, (1, *values.shape)):
        if len(shape) == len(form.shape) and all(
            size in (None, own) for size, own in zip(form.shape, shape, strict=True)
        ):
            return values.reshape(shape)
    if values.size == 1 and None not in form.shape and prod(filter(None, form.shape)) == 1:
        return values.reshape([1] * len(form.shape))
    raise InputError(
        f'the input "{name}" has the shape {shape_text(values.shape)}, '
        f"and the reference takes {_form_text(form)}.",
        "Give one sample, in the reference's layout.",
    )


def _converted(name: str, values: Array, form: Form) -> Array:
    """Floats may be rounded. Any other value must stay as it is."""
    if form.dtype is None:
        return values.astype(np.float32) if values.dtype == np.float64 else values
    with np.errstate(all="ignore"):
        converted = values.astype(form.dtype)
    if form.dtype.kind in "iub" and not np.array_equal(converted, values):
        raise _misfit(name, form)
    return converted


def _misfit(name: str, form: Form) -> InputError:
    return InputError(
        f'the values for the input "{name}" do not fit its type, {form.dtype}.',
        "Check its file, or its `min` and `max`.",
    )
