"""A file of pairs: a JSON object with the actual tensor for each expected one."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from mlbench.base.errors import InputError, reraise_runner_fault
from mlbench.tensors.tensor import Tensor


def write_pairs(path: "str | os.PathLike[str]", pairs: Mapping[str, str]) -> None:
    import json
    from pathlib import Path

    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(json.dumps(pairs, indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        reraise_runner_fault(error)
        raise InputError(f"{os.fspath(path)}: {error.strerror}.", "Check the path.") from None


def _keys(tensor: Tensor) -> tuple[str, ...]:
    return tensor.name, tensor.file, f"{tensor.file}:{tensor.name}"


def unique_keys(tensors: Sequence[Tensor]) -> dict[Tensor, str]:
    """Its name; where that is repeated its file, or both."""
    uses = Counter(key for tensor in tensors for key in set(_keys(tensor)))
    return {one: next((key for key in _keys(one) if uses[key] == 1), one.name) for one in tensors}


def by_key(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    """The first of several wins."""
    return {key: tensor for tensor in reversed(list(tensors)) for key in _keys(tensor)[::-1]}
