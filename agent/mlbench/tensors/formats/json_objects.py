"""JSON objects: records with a name and values, as trtexec and KServe write, or plain keys.

A bare list of numbers is text, which needs no limit on its size.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.search.repeated_keys import overwritten
from mlbench.base.text import guess_encoding, one_line, read_json
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import Array, NotATensor, Opened, Tensor, checked_shape, shape_text

SUFFIXES: tuple[str, ...] = ()

_OPENING = re.compile(r'[\s\[]*\{\s*"')
_VALUES, _SHAPES = ("values", "data"), ("dimensions", "shape", "dims")


class _Entry(NamedTuple):
    name: str
    values: Array
    shape: Any = None
    """As a record states it."""
    item: str = ""


def recognises(file: Opened) -> bool:
    if b"{" not in file.head:
        return False
    return bool(_OPENING.match(file.head.decode(guess_encoding(file.head), "replace")))


def read(file: Opened) -> list[Tensor]:
    """Beside records, the rest is taken for their description."""
    try:
        found = _entries(read_json(Path(file.path), object_pairs_hook=_without_repeats), "")
        entries = list(islice(found, limits.TENSORS_IN_JSON + 1))
    except InputError as error:
        raise NotATensor(file.path, str(error).removeprefix(file.path).lstrip(": ")) from None
    except RecursionError:
        raise NotATensor(file.path, "the JSON is nested too deep.") from None
    if len(entries) > limits.TENSORS_IN_JSON:
        cause = f"it holds more tensors than the limit of {limits.TENSORS_IN_JSON:,}."
        raise NotATensor(file.path, cause, "Save them with numpy.savez.")
    if not entries:
        remedy = "Save the output as numbers, or leave the file out with `ignore`."
        raise NotATensor(file.path, "it holds no numbers.", remedy)
    records = [entry for entry in entries if entry.shape is not None]
    return [_tensor(file.path, entry) for entry in records or entries]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    last = dict(pairs)
    if len(last) < len(pairs) and (keys := overwritten(pairs, last)):
        cause = f'one object gives the key "{one_line(keys[0], 100)}" several values.'
        raise InputError(cause, "Give each its own key, or put them in a list.")
    return last


def _entries(value: Any, name: str, item: str = "") -> Iterator[_Entry]:
    if isinstance(value, dict):
        values, shape = (
            next((value[key] for key in keys if key in value), None) for keys in (_VALUES, _SHAPES)
        )
        if shape is not None and (array := _numbers(values)) is not None:
            yield _Entry(str(value.get("name", name or "values")), array, shape)
            return
        if shape is not None and isinstance(values, list) and float in map(type, values):
            raise InputError(f'not all values of "{value.get("name", name)}" are numbers.')
        children = list(value.items())
    elif (array := _numbers(value)) is not None:
        yield _Entry(name, array, item=item)
        return
    else:
        children = list(enumerate(value)) if isinstance(value, list) else []
    for key, child in children:
        inner = f"{name}.{key}" if name else str(key)
        yield from _entries(child, inner, inner if isinstance(value, list) else item)


def _numbers(value: Any) -> Array | None:
    """Writers that keep to the standard put null, or a word in quotes, for NaN and infinity."""
    first = value
    while isinstance(first, list) and first:
        first = first[0]
    if value is None or isinstance(first, dict):
        return None
    try:
        if isinstance(value, str) and np.isfinite(float(value)):
            return None
        array = np.array(value)
        exact = array.dtype.kind in "iub"
        return array.astype(np.float64 if not exact else "u8" if array.dtype.kind == "u" else "i8")
    except (TypeError, ValueError, OverflowError):
        return None


def _tensor(path: str, entry: _Entry) -> Tensor:
    values, shape = entry.values, entry.values.shape
    if entry.shape is not None:
        dims = entry.shape
        if not isinstance(dims, list):
            dims = [int(word) for word in re.findall(r"-?[0-9]{1,30}", str(dims))]
        shape = checked_shape(path, dims)
        if prod(shape) != values.size:
            cause = f"has {values.size:,} values, which do not fit {shape_text(shape)}"
            raise NotATensor(path, f'"{one_line(entry.name, 100)}" {cause}.', "Check the writer.")
    return Tensor(
        path,
        load=partial(_load, values.ravel()),
        stored_bytes=values.nbytes,
        dtype=DTYPES[values.dtype.name],
        shape=shape,
        text=True,
        name=entry.name,
        named=True,
        member=True,
        record=entry.shape is not None,
        item=entry.item,
    )


def _load(values: Array, resources: ExitStack) -> Storage:
    return gathered([values], values.nbytes, resources, InputError("the values changed."))
