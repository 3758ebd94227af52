"""Tells a file's format: by its content where that is possible, else by its suffix."""

import os
import re
import stat
from typing import Protocol

from mlbench.base.errors import reraise_runner_fault
from mlbench.base.extensions.registry import Registry
from mlbench.base.extensions.runtime import built_in_runtimes
from mlbench.tensors.tensor import BadTensor, NotATensor, Opened, Tensor

HEAD_BYTES = 1024
RAW_SUFFIXES = (".bin", ".raw")


class Format(Protocol):
    """A module, or any object, with these names."""

    SUFFIXES: tuple[str, ...]
    """A file with one of these that no format recognises is damaged, not foreign."""

    def recognises(self, file: Opened) -> bool: ...

    def read(self, file: Opened) -> list[Tensor]: ...


FORMATS: Registry[Format] = Registry(
    "mlbench.tensor_formats",
    {
        "npy": "mlbench.tensors.formats.npy",
        "npz": "mlbench.tensors.formats.npz",
        "safetensors": "mlbench.tensors.formats.safetensors",
        "json": "mlbench.tensors.formats.json_objects",
        "text": "mlbench.tensors.formats.text",
    },
    field="tensor_formats",
)
_RAW_NAMED = [name for row in built_in_runtimes().values() for name in row.raw_named_formats]
# One of those may be a special kind of zip archive, which npz would claim. Text has no signature.
# The commonest format is first, so that it loads no other.
_IN_TURN = sorted(
    FORMATS.built_in, key=lambda name: (name != "npy", name == "text", name not in _RAW_NAMED)
)

# Raw values can begin like any other format, so only these signatures count against a raw suffix.
_UNMISTAKABLE = ("npy", "npz")
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\((?:[dl]p\d)|c[a-z_.]+\n\w+\n")
_SURELY_PICKLE = re.compile(
    rb"\x80[\x04\x05]\x95.{3}\0{5}[\x8c\]}(]|\x80[\x02\x03](?:cnumpy|\x8a\nl\xfc)", re.DOTALL
)
_LFS_POINTER = b"version https://git-lfs"


def read_file(path: str, *, raw_if_unknown: bool = False) -> list[Tensor]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # opening a pipe would block
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise NotATensor(path, "not a regular file.", "Save the tensor to a file first.")
            head = os.pread(descriptor, HEAD_BYTES, 0)
            return _read(Opened(path, descriptor, status.st_size, head), raw_if_unknown)
        finally:
            os.close(descriptor)
    except OSError as error:
        reraise_runner_fault(error)
        raise BadTensor(path, f"{error.strerror or error}.", "Check the path.") from None


def _read(file: Opened, raw_if_unknown: bool) -> list[Tensor]:
    if file.head.startswith(_LFS_POINTER):
        raise BadTensor(file.path, "a Git LFS pointer, not the tensor.", "Run `git lfs pull`.")
    if file.size and file.path.lower().endswith(RAW_SUFFIXES):
        return _read_raw(file)
    for name in _IN_TURN:
        if FORMATS[name].recognises(file):
            return FORMATS[name].read(file)
    return _read_unknown(file, raw_if_unknown)


def _read_raw(file: Opened) -> list[Tensor]:
    for name in (*_RAW_NAMED, *_UNMISTAKABLE, "safetensors"):
        if FORMATS[name].recognises(file):
            try:
                return FORMATS[name].read(file)
            except BadTensor:
                if name in _UNMISTAKABLE:
                    raise
    if _SURELY_PICKLE.match(file.head):
        raise _pickle(file)
    return [Tensor(file.path, stored_bytes=file.size)]


def _read_unknown(file: Opened, raw_if_unknown: bool) -> list[Tensor]:
    from mlbench.tensors.formats import text

    names = FORMATS.names()  # looking for plug-ins is slow, so it comes last
    for name in names:
        if name not in FORMATS.built_in and FORMATS[name].recognises(file):
            return FORMATS[name].read(file)
    suffix = os.path.splitext(file.path)[1].lower()
    claimed = suffix in RAW_SUFFIXES or any(suffix in FORMATS[name].SUFFIXES for name in names)
    refusal = BadTensor if claimed else NotATensor
    if not file.size:
        raise refusal(file.path, "the file is empty.", "Check that the program wrote it.")
    if _PICKLE.match(file.head) and file.read(file.size - 1, 1) == b".":
        raise _pickle(file)
    if claimed:
        raise refusal(file.path, f"not a valid {suffix} file.", "Check how it was written.")
    if text.is_prose(file):  # as raw floats, digits are under 0.001, so any two texts would match
        raise refusal(
            file.path,
            "it is text that does not begin with a number.",
            "Start titles and headers with #, name raw values .bin, or leave it out with `ignore`.",
        )
    if raw_if_unknown:
        return [Tensor(file.path, stored_bytes=file.size)]
    raise refusal(
        file.path,
        f"not a tensor in a known format ({', '.join(names)}).",
        "For raw values give `dtype`; leave other files out with `ignore`.",
    )


def _pickle(file: Opened) -> BadTensor:
    return BadTensor(
        file.path,
        "a pickle, which is never loaded since it can run code.",
        "Save the tensor with numpy.save or as safetensors.",
    )
