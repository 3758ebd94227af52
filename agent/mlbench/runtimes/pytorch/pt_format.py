"""The tensors in a file of torch.save, read without PyTorch."""

import pickle
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from math import prod
from typing import Any

import numpy as np

from mlbench.base import limits
from mlbench.base.text import format_size, one_line
from mlbench.runtimes.pytorch.containers import Contents, read_archive, read_stream
from mlbench.runtimes.pytorch.inert_pickle import NumPyPart, Object, Unreadable, View
from mlbench.runtimes.pytorch.limits import PT_DEPTH, PT_ITEMS
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import Array, BadTensor, Opened, Tensor, checked_shape, stored_size

SUFFIXES = (".pt", ".pth")

_MAGIC_NUMBER = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")
"""Left out of a name, so that a whole module reads as its state dict does."""
_DAMAGE = (
    *(pickle.UnpicklingError, zipfile.BadZipFile, zlib.error, struct.error, EOFError),
    *(ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError),
    MemoryError,
)
"""Unpickling a damaged file may raise nearly anything."""


def recognises(file: Opened) -> bool:
    head = file.head
    if head.startswith(b"PK\x03\x04"):
        name = head[30 : 30 + int.from_bytes(head[26:28], "little")]
        # torch.save writes the pickle first, and torch.jit.save the values.
        return name.endswith((b"/data.pkl", b"/data/0")) or file.path.lower().endswith(SUFFIXES)
    return head.startswith(b"\x80") and _MAGIC_NUMBER in head[:24]


def read(file: Opened) -> list[Tensor]:
    try:
        contents = (read_archive if file.head.startswith(b"PK") else read_stream)(file)
        found = list(_walk(contents.value, (), count()))
        tensors = [_tensor(file.path, contents, ".".join(keys), one) for keys, one in found]
    except Unreadable as error:
        cause = f"{one_line(str(error), 200)}."
        raise BadTensor(file.path, cause, "Save only tensors, or a state_dict().") from None
    except _DAMAGE:
        cause = "not a file of torch.save, or it is cut short or damaged."
        raise BadTensor(file.path, cause, "Save it again.") from None
    if not tensors:
        raise BadTensor(file.path, "it holds no tensor.", "Check what was saved.")
    if len({tensor.name for tensor in tensors}) < len(tensors):
        raise BadTensor(file.path, "two of its tensors have the same name.", "Rename a key.")
    return tensors


def _walk(
    value: Any, keys: tuple[str, ...], seen: Iterator[int], above: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[str, ...], View | NumPyPart]]:
    if isinstance(value, View) or (isinstance(value, NumPyPart) and len(value.state or ()) == 5):
        yield keys, value
    if not isinstance(value, Object | dict | list | tuple | View) or id(value) in above:
        return
    if len(above) > PT_DEPTH:
        raise Unreadable(f"it nests deeper than the limit of {PT_DEPTH} levels")
    if next(seen) > PT_ITEMS:
        raise Unreadable(f"it holds more items than the limit of {PT_ITEMS:,}")
    above = (*above, id(value))
    if isinstance(value, Object):
        for part in (value.arguments, value.items, value.state):
            yield from _walk(part, keys, seen, above)
    elif not isinstance(value, View):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            named = keys if key in _MODULE_PARTS else (*keys, str(key))
            yield from _walk(item, named, seen, above)


def _tensor(path: str, contents: Contents, name: str, saved: View | NumPyPart) -> Tensor:
    tensor = _of_view(path, contents, saved) if isinstance(saved, View) else _of_array(path, saved)
    tensor.name, tensor.in_order = name, True
    tensor.named = tensor.member = bool(name)
    return tensor


def _of_array(path: str, array: NumPyPart) -> Tensor:
    _, shape, kind, fortran, data = array.state
    dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
    if dtype.name not in DTYPES:
        raise Unreadable(f"it holds a NumPy array of {dtype}, which cannot be compared")
    values = np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")
    values = values.astype(dtype.name)
    return Tensor(
        path, array=values, stored_bytes=values.nbytes, dtype=DTYPES[dtype.name], shape=values.shape
    )


def _of_view(path: str, contents: Contents, view: View) -> Tensor:
    if view.dtype not in DTYPES or DTYPES[view.dtype].bits < 8:
        raise Unreadable(f"it holds a tensor of {view.dtype}, which cannot be compared")
    shape, place = checked_shape(path, view.shape), contents.places[view.storage.key]
    start, size = _extent(view)
    if min((start, *view.strides)) < 0 or (size and start + size > place.size):
        raise ValueError
    dtype = DTYPES["float32" if view.quantizer else view.dtype]
    tensor = Tensor(path, stored_bytes=stored_size(dtype, shape), dtype=dtype, shape=shape)
    in_rows = all(
        length == 1 or stride == prod(shape[axis + 1 :])
        for axis, (length, stride) in enumerate(zip(shape, view.strides, strict=True))
    )
    if not size or (in_rows and not (place.member or view.quantizer or any(view.flags.values()))):
        tensor.offset, tensor.big_endian = place.start + start, contents.big_endian
        return tensor
    backed = 4 * place.size if not place.member else 0
    if max(size, tensor.stored_bytes) > max(limits.TENSOR_UNPACKED_BYTES, backed):
        limit = format_size(limits.TENSOR_UNPACKED_BYTES)
        raise Unreadable(f"a tensor in it expands or unpacks to more than the limit of {limit}")
    tensor.load = partial(_load, path, contents, view)
    return tensor


def _extent(view: View) -> tuple[int, int]:
    """Where its first element starts in the storage, and the bytes up to the end of its last."""
    steps = zip(view.shape, view.strides, strict=True)
    reach = 1 + sum((length - 1) * stride for length, stride in steps) if all(view.shape) else 0
    width = DTYPES[view.dtype].bits // 8
    return view.offset * width, reach * width


def _values(path: str, contents: Contents, view: View) -> Array:
    dtype, place = DTYPES[view.dtype].numpy, contents.places[view.storage.key]
    strides = [stride * dtype.itemsize for stride in view.strides]
    values: Array = np.ndarray(view.shape, dtype, place.read(path, *_extent(view)), 0, strides)
    values = values.byteswap() if contents.big_endian else values
    values = values.conj() if view.flags.get("conj") else values
    values = -values if view.flags.get("neg") else values
    if not view.quantizer:
        return values
    scale, zero_point, *axis = view.quantizer
    if axis:
        along = [-1 if one == axis[0] else 1 for one in range(values.ndim)]
        scale, zero_point = (
            np.reshape(_values(path, contents, one) if isinstance(one, View) else one, along)
            for one in (scale, zero_point)
        )
    return np.asarray((values.astype(np.int64) - zero_point) * scale, np.float32)


def _load(path: str, contents: Contents, view: View, resources: ExitStack) -> Storage:
    damaged = BadTensor(path, "a tensor in it is damaged.", "Save it again.")
    try:
        values = np.ascontiguousarray(_values(path, contents, view)).reshape(-1)
    except (LookupError, TypeError, ValueError):
        raise damaged from None
    return gathered([values], values.nbytes, resources, damaged)
