"""What `llama-perplexity --save-all-logits` writes: each row's log-probabilities in 16 bits."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from mlbench.tensors.dtypes import DTYPES
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import Array, BadTensor, Opened, Tensor, check_size

SUFFIXES: tuple[str, ...] = ()

_HEADER = struct.Struct("<8s3i")


def recognises(file: Opened) -> bool:
    return file.head.startswith(b"_logits_")


def read(file: Opened) -> list[Tensor]:
    _, context, vocabulary, chunks = _HEADER.unpack(file.read(0, _HEADER.size))
    # The first half of each chunk is only context, and its last token predicts nothing.
    first_label = context // 2 + 1
    if min(context - first_label, vocabulary, chunks) < 1:
        raise BadTensor(file.path, "its header has a size below 1.", "Check how it was written.")
    shape = (chunks * (context - first_label), vocabulary)
    row_bytes = 8 + 4 * ((vocabulary + 1) // 2)
    start = _HEADER.size + 4 * chunks * context
    check_size(file.path, "logits", shape, start + shape[0] * row_bytes, file.size)
    path, size = file.path, 4 * shape[0] * vocabulary
    changed = BadTensor(path, "the file changed while it was read.")

    def rows() -> Iterator[Array]:
        with open(path, "rb") as stream:
            stream.seek(start)
            while len(row := stream.read(row_bytes)) == row_bytes:
                scale, least = np.frombuffer(row, "<f4", 2)
                yield np.frombuffer(row, "<u2", vocabulary, 8).astype("<f4") * scale + least

    def load(resources: ExitStack) -> Storage:
        return gathered(rows(), size, resources, changed)

    tokens = np.frombuffer(file.read(_HEADER.size, start - _HEADER.size), "<i4")
    predicted = tokens.reshape(chunks, context)[:, first_label:].tobytes()
    labels = Tensor(
        path,
        lambda resources: gathered([predicted], len(predicted), resources, changed),
        stored_bytes=len(predicted),
        dtype=DTYPES["int32"],
        shape=shape[:1],
    )
    return [
        Tensor(path, load, stored_bytes=size, dtype=DTYPES["float32"], shape=shape, labels=labels)
    ]
