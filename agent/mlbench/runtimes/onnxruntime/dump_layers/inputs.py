"""Makes a model's inputs: from files, or at random from a seed."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import narrow
from .refusal import Refusal
from .wire import integers, parts

ALL = "*"
"""Stands for every input, as the name of an .npz that holds them."""

_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "str"}
_PACKED = ("float4", "int4", "uint4", "int2", "uint2")
_NPY_HEAD = 32
# By TensorProto.DataType, from 1.
_PROTO_DTYPES = ("f4", "u1", "i1", "u2", "i2", "i4", "i8", None, "?", "f2", "f8", "u4", "u8")
_DIMS, _DATA_TYPE, _FLOATS, _INT32S, _INT64S, _RAW, _DOUBLES, _UINT64S = 1, 2, 4, 5, 7, 9, 10, 11


def make_feed(
    needed: Sequence[Any], optional: Sequence[Any], job: Mapping[str, Any]
) -> dict[str, Any]:
    """`needed` and `optional` are the session's descriptions of its inputs."""
    given = dict(job["inputs"])
    packed = _unpacked(given.pop(ALL)) if ALL in given else {}
    known = {one.name: one for one in (*needed, *optional)}
    names = ", ".join(one.name for one in needed) or "none"
    for name in (*given, *packed):
        if name not in known and not job["is_actual"]:
            raise Refusal(f'the model has no input "{name}".', f"Its inputs: {names}.")
    feed = {}
    for name, wanted in known.items():
        if name in packed and name not in given:
            feed[name] = _converted(packed[name], wanted)
        elif "file" in given.get(name, {}):
            feed[name] = _converted(_read(given[name], wanted, job["dims"]), wanted)
        elif name in given or any(name == one.name for one in needed):
            if job["is_actual"]:
                raise Refusal(
                    f'this model has the input "{name}", which the expected model lacks.',
                    "Give the inputs of both models the same names.",
                )
            feed[name] = _converted(_random(given.get(name, {}), wanted, job), wanted)
    return feed


def _dtype(wanted: Any) -> Any:
    name = wanted.type[len("tensor(") : -1]
    if narrow.name_in(wanted.type):
        return np.dtype("float32")
    if not wanted.type.startswith("tensor(") or name.lower().startswith(_PACKED):
        raise Refusal(
            f'the input "{wanted.name}" is a {wanted.type}, which NumPy cannot feed.',
            "Give the model a plain tensor there, followed by a Cast.",
        )
    return np.dtype(_NUMPY_NAMES.get(name, name))


def _shape(given: Mapping[str, Any], wanted: Any, dims: Mapping[str, int]) -> list[int]:
    if "shape" in given:
        return list(given["shape"])
    shape = [dims.get(size, size) for size in wanted.shape]
    if all(isinstance(size, int) for size in shape):
        return shape
    named = ", ".join(f"{size}: N" for size in shape if isinstance(size, str))
    raise Refusal(
        f'the input "{wanted.name}" has the open shape {wanted.shape}.',
        f"Give it a `shape` or a file under `inputs`, or write `dims: {{{named}}}`."
        if None not in shape
        else "Give it a `shape` or a file under `inputs`.",
    )


def _random(given: Mapping[str, Any], wanted: Any, job: Mapping[str, Any]) -> Any:
    dtype, shape = _dtype(wanted), _shape(given, wanted, job["dims"])
    # Each input has its own stream, so a new input leaves the others as they were.
    generator = np.random.default_rng([job["seed"], zlib.crc32(wanted.name.encode())])
    if dtype.kind == "f":
        return generator.uniform(given.get("min", -1), given.get("max", 1), shape).astype(dtype)
    try:
        low, high = int(given.get("min", 0)), int(given.get("max", 1))
        return generator.integers(low, high, shape, dtype, endpoint=True)
    except (ValueError, TypeError) as error:
        raise Refusal(
            f'cannot draw the {wanted.type} "{wanted.name}" at random: {error}.',
            "Check its `min` and `max`, or give it a file under `inputs`.",
        ) from None


def _converted(array: Any, wanted: Any) -> Any:
    """Floats may be rounded. Any other value must stay as it is."""
    dtype = _dtype(wanted)
    if name := narrow.name_in(wanted.type):
        bits = narrow.bits_dtype(name)
        if array.dtype.kind in "uV" and array.itemsize == bits.itemsize:  # as NumPy can save them
            return narrow.from_bits(
                array.astype(bits) if array.dtype.kind == "u" else array.view(bits), name
            )
        if array.dtype.kind in "fiub":
            return narrow.from_bits(narrow.to_bits(array, name), name)
    elif array.dtype.kind != "V" and (array.dtype.kind in "US") == (dtype.kind == "U"):
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
        if dtype.kind in "fU" or np.array_equal(converted, array):
            return converted
    raise Refusal(
        f'the {array.dtype} values for the input "{wanted.name}" do not fit its {wanted.type}.',
        f"Save them as {dtype.name}.",
    )


def _npy(stream: Any) -> Any:
    head = stream.read(_NPY_HEAD)
    stream.seek(0)
    if b"'<f1'" in head:  # ml_dtypes saves float8_e5m2 so, and NumPy cannot read that back
        stream = io.BytesIO(stream.read().replace(b"'<f1'", b"'|V1'", 1))
    return np.lib.format.read_array(stream, allow_pickle=False)


def _unpacked(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(given["file"]) as archive:
            return {name[: -len(".npy")]: _npy(archive.open(name)) for name in archive.namelist()}
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise Refusal(
            f"cannot read the inputs in {given['source']}: {error}",
            "Write it with numpy.savez, with each array under the name of its input.",
        ) from None


def _read(given: Mapping[str, Any], wanted: Any, dims: Mapping[str, int]) -> Any:
    path, suffix = Path(given["file"]), Path(given["source"]).suffix.lower()
    try:
        if suffix == ".pb":
            return _tensor_proto(path.read_bytes())
        if suffix in (".bin", ".raw"):
            name = narrow.name_in(wanted.type)
            dtype = narrow.bits_dtype(name) if name else _dtype(wanted)
            return np.frombuffer(path.read_bytes(), dtype).reshape(_shape(given, wanted, dims))
        with path.open("rb") as stream:
            return _npy(stream)
    except (ValueError, EOFError, LookupError, TypeError) as error:
        raise Refusal(
            f'cannot read {given["source"]} as the input "{wanted.name}": {error}',
            "Give a .npy file, a TensorProto as .pb, or raw values as .bin or .raw.",
        ) from None


def _tensor_proto(data: bytes) -> Any:
    def numbers(*fields: int) -> list[int]:
        return [one for part in parts(memoryview(data), *fields) for one in integers(part)]

    data_type = numbers(_DATA_TYPE)[-1]
    name = next((name for name, code in narrow.CODES.items() if code == data_type), "")
    code = narrow.bits_dtype(name) if name else dict(enumerate(_PROTO_DTYPES, 1)).get(data_type)
    if code is None:
        raise ValueError("its data type is not a plain number")
    if varints := numbers(_INT32S, _INT64S, _UINT64S):  # each holds the bits of one value
        values = np.array(varints, np.int64).astype(f"u{np.dtype(code).itemsize}").view(code)
    else:
        values = np.frombuffer(b"".join(parts(memoryview(data), _RAW, _FLOATS, _DOUBLES)), code)
    return (narrow.from_bits(values, name) if name else values).reshape(numbers(_DIMS))
