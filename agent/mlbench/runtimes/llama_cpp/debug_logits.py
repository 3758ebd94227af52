"""What `llama-debug --save-logits` writes: raw values, which only the file's name describes."""

import os
from fnmatch import fnmatchcase

from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.tensor import Opened, Tensor

SUFFIXES: tuple[str, ...] = ()


def recognises(file: Opened) -> bool:
    return file.size % 4 == 0 and fnmatchcase(os.path.basename(file.path), "llamacpp-*.bin")


def read(file: Opened) -> list[Tensor]:
    dtype = DTYPES["int32" if file.path.endswith("-tokens.bin") else "float32"]
    return [Tensor(file.path, stored_bytes=file.size, dtype=dtype, shape=(file.size // 4,))]
