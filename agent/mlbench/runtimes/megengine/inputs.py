"""Refuses an input file that `load_and_run --input` would abort on, or misread."""

import re
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.base.limits import KIB

_SUFFIXES = (".npy", ".json", ".ppm", ".pgm")
_TYPES = {"f4", "i4", "i2", "u2", "i1", "u1"}
_TYPE = re.compile(rb"'descr': *'([<>|=])(\w+)")
_FORTRAN = re.compile(rb"'fortran_order': *True")


def checked_suffix(root: Path, path: str) -> str:
    """The suffix to push it under, since that is how the tool tells the format."""
    file = root / path
    suffix = file.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(
            f"load_and_run cannot read the input {path}: it takes only {', '.join(_SUFFIXES)}.",
            "Save the values with numpy.save.",
        )
    if suffix == ".npy" and file.is_file() and not _is_of_an_earlier_run(file):
        with file.open("rb") as stream:
            _check_header(path, stream.read(KIB))
    return suffix


def _is_of_an_earlier_run(file: Path) -> bool:
    """A stage of this run will make it anew."""
    return any(
        folder.name == "cases" and (folder.parent / "results.json").exists()
        for folder in file.parents
    )


def _check_header(path: str, header: bytes) -> None:
    found = _TYPE.search(header)
    order, code = (found[1].decode(), found[2].decode()) if found else ("<", "f4")
    if code not in _TYPES or order == ">":
        advised = code if code in _TYPES else "f4" if code[0] in "fc" else "i4"
        raise InputError(
            f"load_and_run cannot read the {order}{code} values of {path}: it takes "
            "little-endian float32, int32, and integers of 16 and 8 bits.",
            f'Save `array.astype("<{advised}")`.',
        )
    if _FORTRAN.search(header):
        raise InputError(
            f"{path} is in Fortran order, whose values load_and_run would scramble.",
            "Save `numpy.ascontiguousarray(array)`.",
        )
