"""Lists the tensors of one side: a file, a folder, an array or a mapping of arrays."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlbench.base.errors import InputError, reraise_runner_fault
from mlbench.base.extensions.runtime import (
    built_in_runtimes,
    column,
    model_suffixes,
    plug_in_runtimes,
    resolve,
)
from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.formats.detect import read_file
from mlbench.tensors.rules import Settings
from mlbench.tensors.tensor import BadTensor, NotATensor, Tensor

_DOCUMENTS = re.compile(
    r"(?:^|/)(?:readme|license)(?:\.txt)?$"
    r"|\.(?:md|rst|log|json|ya?ml|toml|xml|html|py|sh|png|jpe?g)$",
    re.IGNORECASE,
)
_MAY_BE_DATA = re.compile(r"\.(?:json|log|ya?ml|png|jpe?g)$", re.IGNORECASE)
_PICTURE = re.compile(r"\.(?:png|jpe?g)$", re.IGNORECASE)
_OUTPUT = re.compile(
    r"(?<![a-z])(?:out(?:put)?|result|pred(?:iction)?|logit)s?(?![a-z])", re.IGNORECASE
)
_SUFFIX = re.compile(
    r"\.(?:np[yz]|bin|raw|pb|pth?|safetensors|txt|csv|tsv|json|out|dat)$", re.IGNORECASE
)
_INDEX = "tensor-index.json"
_MODELS = model_suffixes(built_in_runtimes())
_DIGITS = re.compile(r"(\d{1,30})", re.ASCII)


@dataclass
class Side:
    label: str
    is_folder: bool = False
    tensors: list[Tensor] = field(default_factory=list)
    """In natural order. A file that cannot be read is here too, with its error."""
    passed_over: list[str] = field(default_factory=list)


def stem(file: str) -> str:
    return _SUFFIX.sub("", file)


def natural(text: str) -> list[Any]:
    """A sort key that puts layer2 before layer10."""
    parts: list[Any] = _DIGITS.split(text)
    parts[1::2] = map(int, parts[1::2])
    return parts


def list_side(source: Any, role: str, settings: Settings) -> Side:
    if isinstance(source, Mapping):
        return Side(role, tensors=[_array(source[key], str(key), member=True) for key in source])
    if not isinstance(source, str | os.PathLike):
        return Side(role, tensors=[_array(source, "array", member=False)])
    path = os.fsdecode(source)
    rules = (settings.rule._asdict(), *settings.per_tensor.values())
    raw = any(rule.get(key) for rule in rules for key in ("dtype", f"{role}_dtype"))
    if os.path.isfile(index := os.path.join(path, _INDEX)):
        from mlbench.tensors.formats.index import read_folder

        return Side(path, tensors=read_folder(index))
    if not os.path.isdir(path):
        if not os.path.exists(path):
            raise InputError(f"{path}: no such file or folder.", "Check the path.")
        return Side(path, tensors=_file(path, os.path.basename(path), raw))
    side = Side(path, is_folder=True)
    for file, refusal in sorted(_walk(path), key=lambda entry: (natural(entry[0]), entry[0])):
        inside = f"{path.rstrip('/')}/{file}"
        if _is_model(file):
            side.passed_over.append(file)
        elif _DOCUMENTS.search(file):
            tensors = [] if refusal else _outputs_in(inside, file)
            side.tensors += tensors
            side.passed_over += [] if tensors else [file]
        elif refusal:
            side.tensors.append(_unreadable(refusal, file))
        else:
            side.tensors += _file(inside, file, raw)
    companions = {path for tensor in side.tensors for path in tensor.companions}
    side.tensors = [one for one in side.tensors if one.companions or one.path not in companions]
    _order_by_id(side.tensors)
    for marker, describe in column(built_in_runtimes(), "dump_folders").items():
        if os.path.isfile(os.path.join(path, marker)):
            side.tensors = resolve(describe)(path, side.tensors)
    return side


def _is_model(file: str) -> bool:
    name = file.lower()
    if name.endswith(_MODELS):
        return True
    # Looking for plug-ins is slow, so a name that is plainly a tensor's spares it.
    may_be = "." in name and not _SUFFIX.search(name)
    return may_be and name.endswith(model_suffixes(plug_in_runtimes()))


def _outputs_in(path: str, file: str) -> list[Tensor]:
    """Of a document that is an output by its name or by its form."""
    named = bool(_OUTPUT.search(os.path.basename(file)))
    if file.lower().endswith(".json"):
        first, *rest = _file(path, file, False)
        return (
            [first, *rest]
            if not first.error and (named or first.record or not first.member)
            else []
        )
    return _numbers_in(path, file) if named else []


def _numbers_in(path: str, file: str) -> list[Tensor]:
    """Of a log with nothing but numbers, or of JSON with a list of them."""
    if not file.lower().endswith((".json", ".log")):
        return []
    tensors = _file(path, file, False)
    try:
        with ExitStack() as resources:
            for load in filter(None, (one.load for one in tensors if not one.member)):
                load(resources)
    except BadTensor:
        return []
    return tensors if any(one.shape for one in tensors) else []


def admit_differing(expected: Side, actual: Side) -> None:
    """A file that both sides have, and in which they differ, may be the output itself."""
    for file in filter(_MAY_BE_DATA.search, list(expected.passed_over)):
        ours, theirs = (f"{side.label.rstrip('/')}/{file}" for side in (expected, actual))
        if not actual.is_folder or not _differ(ours, theirs):
            continue
        named = _OUTPUT.search(os.path.basename(file)) and not file.lower().endswith(".log")
        if tensors := _numbers_in(ours, file):
            actual.tensors += _file(theirs, file, False) if file in actual.passed_over else []
        elif named or _PICTURE.search(file):
            remedy = "Save it as .npy, or leave it out with `ignore`."
            cause = "it differs from the actual side's, and cannot be read as a tensor."
            tensors = [_unreadable(NotATensor(ours, cause, remedy), file)]
        else:
            continue
        expected.tensors += tensors
        expected.passed_over.remove(file)


def _differ(*paths: str) -> bool:
    from filecmp import cmp

    plain = all(os.path.isfile(path) and not os.path.islink(path) for path in paths)
    return plain and not cmp(paths[0], paths[1], shallow=False)


def _walk(root: str) -> Iterator[tuple[str, BadTensor | None]]:
    """Hidden files are left out. A link is followed only to a file inside the folder."""
    inside = os.path.join(os.path.realpath(root), "")
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(os.path.join(root, folder)))
        except OSError as error:
            reraise_runner_fault(error)
            raise InputError(f"{error.filename}: {error.strerror}.", "Check its rights.") from None
        for entry in entries:
            if entry.name.startswith(".") and not _is_hidden_tensor(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{folder}{entry.name}/")
            elif entry.is_symlink() and not (
                os.path.isfile(entry) and os.path.realpath(entry).startswith(inside)
            ):
                cause = "a link that does not lead to a file in the same folder."
                yield folder + entry.name, NotATensor(entry.path, cause, "Put a copy there.")
            else:
                yield folder + entry.name, None


def _is_hidden_tensor(name: str) -> bool:
    """`/conv/out` may be saved as `.conv.out.npy`. macOS leaves `._out.npy` beside `out.npy`."""
    return stem(name) != name and not name.startswith("._")


def _file(path: str, file: str, raw_if_unknown: bool) -> list[Tensor]:
    try:
        tensors = read_file(path, raw_if_unknown=raw_if_unknown)
    except BadTensor as error:
        return [_unreadable(error, file)]
    for tensor in tensors:
        tensor.file = file
        if not tensor.named:
            tensor.name = _name_of(file)
        if tensor.node:  # ids mean nothing outside their own folder
            folder = os.path.dirname(file)
            tensor.node = f"{folder}/{tensor.node}"
            tensor.inputs = tuple(f"{folder}/{node}" for node in tensor.inputs)
    in_order = path.lower().endswith((".npz", ".json")) or all(one.in_order for one in tensors)
    if not in_order:
        tensors.sort(key=lambda tensor: natural(tensor.name))
    return tensors


def _name_of(file: str) -> str:
    if "%" not in file:
        return stem(file)
    from urllib.parse import unquote

    return unquote(stem(file))


def _unreadable(error: BadTensor, file: str) -> Tensor:
    return Tensor(error.path, name=_name_of(file), file=file, error=error)


def _order_by_id(tensors: list[Tensor]) -> None:
    """A dump with a graph names files by ids in hex, which natural order would shuffle."""
    if any(tensor.node for tensor in tensors):
        tensors.sort(key=lambda one: (natural(os.path.dirname(one.file)), one.file))


def _array(value: Any, name: str, *, member: bool) -> Tensor:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadTensor(name, f"not an array: {error}.", "Convert it to a NumPy array.") from None
    if array.dtype.name not in DTYPES:
        raise BadTensor(
            name,
            f"an array of {array.dtype} cannot be compared.",
            "Give a path, an array of numbers or a mapping of such arrays.",
        )
    return Tensor(
        name,
        array=array,
        stored_bytes=array.nbytes,
        dtype=DTYPES[array.dtype.name],
        shape=array.shape,
        name=name,
        named=member,
        member=member,
        file=name,
    )
