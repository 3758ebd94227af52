"""A folder of raw values, with a `tensor-index.json` that says what they are."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from mlbench.base.errors import reraise_runner_fault
from mlbench.base.spec import OneOrMore, Spec
from mlbench.base.text import read_json
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.options import DTypeName, Layout, Scale, Shape
from mlbench.tensors.packed_layouts import block_of, stored_count, unpacked
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import BadTensor, Tensor, shape_text, stored_size

_REMEDY = "Check the program that wrote it."


class Entry(Spec):
    name: str
    file: str
    dtype: DTypeName
    shape: Shape
    """As the model has it, with no packing or padding."""
    offset: Annotated[int, Field(ge=0)] | None = None
    """In bytes. The default is where the previous entry of the same file ends."""
    layout: Layout | None = None
    channel_step: Annotated[int, Field(ge=0)] = 0
    """The positions from one block of channels to the next, if that is padded."""
    scale: OneOrMore[Scale] = []
    zero_point: OneOrMore[int] = [0]
    axis: int = 1
    """Of several scales."""
    source: str = ""
    """Where the model's code computes it."""


def read_folder(index: str) -> list[Tensor]:
    folder, ends, tensors = os.path.dirname(index), dict[str, int](), []
    for entry in _entries(index):
        path = os.path.join(folder, entry.file)
        start = ends.get(path, 0) if entry.offset is None else entry.offset
        tensor = _tensor(index, entry, path, start)
        ends[path] = max(ends.get(path, 0), start + tensor.stored_bytes)
        plain = not (entry.layout or entry.channel_step or entry.scale)
        tensors.append(tensor if plain else _decoded(tensor, entry))
    for path, end in ends.items():
        _check_file(path, end, folder)
    return tensors


def _entries(index: str) -> Sequence[Entry]:
    try:
        return TypeAdapter(list[Entry]).validate_python(read_json(Path(index)))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise BadTensor(index, f"not a list of tensors: {place} {cause}.", _REMEDY) from None


def _tensor(index: str, entry: Entry, path: str, start: int) -> Tensor:
    dtype, shape = DTYPES[entry.dtype], tuple(entry.shape)
    try:
        if entry.layout and not block_of(entry.layout):
            raise ValueError(f"{entry.layout} is no packed layout, such as NC4HW4 or C8HW8")
        count = stored_count(shape, entry.layout, entry.channel_step)
        _check_quantization(entry)
    except ValueError as error:
        raise BadTensor(index, f'"{entry.name}" {shape_text(shape)}: {error}.', _REMEDY) from None
    return Tensor(
        path,
        offset=start,
        stored_bytes=stored_size(dtype, (count,)),
        dtype=dtype,
        shape=shape,
        name=entry.name,
        named=True,
        member=True,
        file=os.path.basename(index),
        source=entry.source,
    )


def _check_quantization(entry: Entry) -> None:
    dtype, counts = DTYPES[entry.dtype], {len(entry.scale) or 1, len(entry.zero_point)} - {1}
    if dtype.bits < 8 and (entry.scale or entry.layout or entry.channel_step):
        raise ValueError(f"{dtype.name} is read only as it is stored")
    if (entry.scale and dtype.kind != "integer") or (entry.zero_point != [0] and not entry.scale):
        raise ValueError("only integers have a scale, and a zero point needs one")
    has_axis = -len(entry.shape) <= entry.axis < len(entry.shape)
    if counts and not (has_axis and counts == {entry.shape[entry.axis]}):
        raise ValueError(f"its scales and zero points do not fit axis {entry.axis}")


def _check_file(path: str, needed: int, folder: str) -> None:
    inside = os.path.join(os.path.realpath(folder), "")
    if "\0" in path or not os.path.realpath(path).startswith(inside) or not os.path.isfile(path):
        raise BadTensor(path, "the index names it, and it is no file in the folder.", _REMEDY)
    if (held := os.path.getsize(path)) != needed:
        fault = "is cut short" if held < needed else "has bytes left over"
        cause = f"the file {fault}: its tensors need {needed:,} bytes, and it holds {held:,}."
        raise BadTensor(path, cause, _REMEDY)


def _decoded(stored: Tensor, entry: Entry) -> Tensor:
    dtype = DTYPES["float32" if entry.scale else entry.dtype]
    size = stored_size(dtype, tuple(entry.shape))
    load = partial(_load, stored, entry, size)
    return replace(stored, load=load, offset=0, stored_bytes=size, dtype=dtype)


def _load(stored: Tensor, entry: Entry, size: int, resources: ExitStack) -> Storage:
    dtype, shape = DTYPES[entry.dtype].numpy, tuple(entry.shape)
    try:
        data = np.fromfile(stored.path, np.uint8, stored.stored_bytes, offset=stored.offset)
    except OSError as error:
        reraise_runner_fault(error)
        raise BadTensor(stored.path, f"{error.strerror or error}.", "Check the path.") from None
    shrank = BadTensor(stored.path, "it shrank while it was being read.", "Compare again.")
    if data.size != stored.stored_bytes:
        raise shrank
    values = unpacked(data.view(dtype), shape, entry.layout, entry.channel_step)
    if entry.scale:
        along = [-1 if axis == entry.axis % len(shape) else 1 for axis in range(len(shape))]
        zero, scale = (
            np.reshape(one, along if len(one) > 1 else ())
            for one in (entry.zero_point, entry.scale)
        )
        values = ((values.astype(np.int64) - zero) * scale).astype(np.float32)
    return gathered([np.ascontiguousarray(values).reshape(prod(shape))], size, resources, shrank)
