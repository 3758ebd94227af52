"""Bytes that any thread can read at any offset: part of a file, or a temporary copy."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mlbench.base.errors import InputError, MlbenchError

IN_MEMORY_BYTES = 1 << 20

Bytes = NDArray[np.uint8]


class Storage(Protocol):
    def read_into(self, buffer: Bytes, offset: int) -> None: ...

    def write(self, data: Bytes, offset: int) -> None: ...


class FileStorage:
    """Reads rather than maps: mapped pages count as memory, and a shrinking file kills."""

    def __init__(self, descriptor: int, start: int, path: str) -> None:
        self.descriptor = descriptor
        self.start = start
        self.path = path

    def read_into(self, buffer: Bytes, offset: int) -> None:
        while buffer.size:
            count = os.preadv(self.descriptor, [buffer.data], self.start + offset)
            if count == buffer.size:
                return
            if not count:
                raise InputError(f"{self.path} shrank while it was being read.", "Compare again.")
            buffer, offset = buffer[count:], offset + count

    def write(self, data: Bytes, offset: int) -> None:
        try:
            while data.size:
                count = os.pwrite(self.descriptor, data.data, self.start + offset)
                data, offset = data[count:], offset + count
        except OSError as error:
            raise _no_room(error) from None


class MemoryStorage:
    def __init__(self, size: int) -> None:
        self.data = np.empty(size, np.uint8)

    def read_into(self, buffer: Bytes, offset: int) -> None:
        buffer[:] = self.data[offset : offset + buffer.size]

    def write(self, data: Bytes, offset: int) -> None:
        self.data[offset : offset + data.size] = data


def _no_room(error: OSError) -> MlbenchError:
    from mlbench.base.cause import LabFault

    return LabFault(
        "disk-full",
        f"the host cannot keep a temporary copy of a tensor: {error.strerror or error}.",
        "Free some space, or set TMPDIR to a larger disk.",
        passing=False,
    )


def temporary(size: int, resources: ExitStack) -> Storage:
    if size <= IN_MEMORY_BYTES:
        return MemoryStorage(size)
    from tempfile import TemporaryFile

    try:
        file = resources.enter_context(TemporaryFile())  # noqa: SIM115
    except OSError as error:
        raise _no_room(error) from None
    return FileStorage(file.fileno(), 0, "a temporary file")


def gathered(
    blocks: Iterable[bytes | NDArray[Any]], size: int, resources: ExitStack, mismatch: InputError
) -> Storage:
    """The blocks, end to end. Raises `mismatch` unless they come to `size` bytes."""
    storage = temporary(size, resources)
    offset = 0
    for block in blocks:
        data = np.frombuffer(block, np.uint8) if isinstance(block, bytes) else block.view(np.uint8)
        if offset + data.size > size:
            raise mismatch
        storage.write(data, offset)
        offset += data.size
    if offset != size:
        raise mismatch
    return storage
