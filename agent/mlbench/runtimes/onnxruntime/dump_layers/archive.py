"""Saves what ONNX Runtime returns as .npz. Unlike numpy.savez, it takes any tensor name."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def save(path: str, values: Mapping[str, Any]) -> int:
    """Returns the number of tensors."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in values.items():
            for part, array in _arrays(name, value):
                with archive.open(f"{part}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        return len(archive.namelist())


def as_numbers(value: Any) -> Any:
    """Text becomes its UTF-8 bytes, which are compared exactly."""
    if getattr(value, "dtype", None) == np.dtype(object):
        return np.frombuffer("\0".join(value.flat).encode(), np.uint8)
    return value


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (list, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _arrays(f"{name}[{key}]", item)
    elif value is not None:
        yield name, np.asarray(value)
