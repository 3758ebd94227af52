"""NumPy's .npz. A member's name is only ever a tensor's name, never a path."""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from mlbench.base import limits
from mlbench.base.errors import reraise_runner_fault
from mlbench.base.text import format_size, one_line
from mlbench.tensors.formats import npy
from mlbench.tensors.storage import Storage, gathered
from mlbench.tensors.tensor import BadTensor, Opened, Tensor

if TYPE_CHECKING:
    from zipfile import ZipInfo

SUFFIXES = (".npz",)
_STORED, _DEFLATED = 0, 8
_BLOCK = 1 << 18
_REWRITE = "Write it again with numpy.savez."


def recognises(file: Opened) -> bool:
    return file.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def read(file: Opened) -> list[Tensor]:
    members = _members(file)
    if any(member.filename.endswith(".pkl") for member in members):
        raise BadTensor(
            file.path,
            "an archive of pickles, which are never loaded since they can run code.",
            "Save the tensors with numpy.savez or as safetensors.",
        )
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(limits.TENSOR_UNPACKED_BYTES, limits.TENSOR_UNPACK_RATIO * file.size):
        raise BadTensor(
            file.path,
            f"it unpacks to {format_size(unpacked)}, past the limit of "
            f"{format_size(limits.TENSOR_UNPACKED_BYTES)} and {limits.TENSOR_UNPACK_RATIO} times "
            "its size, like a zip bomb.",
            "If it is sound, save it without compression.",
        )
    if len({member.filename.removesuffix(".npy") for member in members}) < len(members):
        raise BadTensor(file.path, "two of its members have the same name.", _REWRITE)
    if sum(member.compress_size for member in members) > file.size:
        raise BadTensor(file.path, "its members overlap or are cut short.", _REWRITE)
    return [_tensor(file, member) for member in members]


class _Bounded(io.FileIO):
    """zipfile loads the list of members in one read, however long it claims to be."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > limits.TENSOR_HEADER_BYTES:
            limit = format_size(limits.TENSOR_HEADER_BYTES)
            raise ValueError(f"its list of members is past the limit of {limit}")
        return super().read(size)


def _members(file: Opened) -> list["ZipInfo"]:
    from zipfile import BadZipFile, ZipFile

    try:
        with _Bounded(file.descriptor, closefd=False) as stream, ZipFile(stream) as archive:
            return [member for member in archive.infolist() if not member.filename.endswith("/")]
    except (BadZipFile, ValueError, NotImplementedError, OverflowError, OSError) as error:
        reraise_runner_fault(error)
        raise BadTensor(
            file.path, f"the archive is cut short or damaged ({error}).", _REWRITE
        ) from None


def _tensor(file: Opened, member: "ZipInfo") -> Tensor:
    try:
        tensor = _describe(file, member)
    except BadTensor as error:
        name = one_line(member.filename, 100)
        raise BadTensor(file.path, f'member "{name}": {error.cause}') from None
    tensor.name = member.filename.removesuffix(".npy")
    tensor.named = tensor.member = True
    return tensor


def _describe(file: Opened, member: "ZipInfo") -> Tensor:
    if member.flag_bits & 1 or member.compress_type not in (_STORED, _DEFLATED):
        raise BadTensor(file.path, "it is encrypted, or packed other than by deflate.", _REWRITE)
    signature, name, extra = struct.unpack("<4s22xHH", file.read(max(member.header_offset, 0), 30))
    start = member.header_offset + 30 + name + extra
    stored = member.compress_type == _STORED
    end = start + (member.file_size if stored else member.compress_size)
    if signature != b"PK\x03\x04" or member.header_offset < 0 or end > file.size:
        raise BadTensor(file.path, "it is cut short or damaged.", _REWRITE)
    if stored:
        tensor = npy.describe(
            file.path, member.file_size, lambda at, size: file.read(start + at, size)
        )
        tensor.offset += start
        return tensor
    head = next(_inflate(file.path, start, member, npy.LONGEST_HEADER + 12), b"")
    tensor = npy.describe(file.path, member.file_size, Opened(file.path, -1, len(head), head).read)
    tensor.load = partial(_unpack, file.path, start, member, tensor.offset)
    return tensor


def _inflate(path: str, start: int, member: "ZipInfo", block_size: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    end, checksum = start + member.compress_size, 0
    with open(path, "rb", buffering=0) as stream:
        while not inflater.eof:
            packed = inflater.unconsumed_tail
            if not packed:
                packed = os.pread(stream.fileno(), min(2 * block_size, end - start), start)
                start += len(packed)
            try:
                block = inflater.decompress(packed, block_size)
            except zlib.error:
                break
            if not block and not packed:
                break
            checksum = zlib.crc32(block, checksum)
            yield block
    if not inflater.eof or checksum != member.CRC:
        raise _damaged(path, member)


def _damaged(path: str, member: "ZipInfo") -> BadTensor:
    name = one_line(member.filename, 100)
    return BadTensor(path, f'the packed data of "{name}" is damaged.', _REWRITE)


def _unpack(path: str, start: int, member: "ZipInfo", header: int, resources: ExitStack) -> Storage:
    blocks = _inflate(path, start, member, _BLOCK)
    values = chain([next(blocks, b"")[header:]], blocks)
    return gathered(values, member.file_size - header, resources, _damaged(path, member))
