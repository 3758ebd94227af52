"""Where the pickle and the storages lie in the two forms that torch.save writes."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlbench.base.text import format_size
from mlbench.runtimes.pytorch.inert_pickle import Unpickler, Unreadable, byte_size
from mlbench.runtimes.pytorch.limits import PT_PICKLE_BYTES
from mlbench.tensors.tensor import BadTensor, Opened

_TOO_LARGE = f"its pickle is past the limit of {format_size(PT_PICKLE_BYTES)}"


class Place(NamedTuple):
    """Of a storage."""

    start: int
    size: int
    member: str = ""
    """Its name in the archive, if somebody has compressed that."""

    def read(self, path: str, offset: int, size: int) -> bytes:
        try:
            with open(path, "rb") as stream:
                if not self.member:
                    stream.seek(self.start + offset)
                    data = stream.read(size)
                else:
                    with zipfile.ZipFile(stream) as archive, archive.open(self.member) as member:
                        member.seek(offset)
                        data = member.read(size)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError):
            data = b""
        if len(data) != size:
            raise BadTensor(path, "its values are cut short or damaged.", "Save it again.")
        return data


class Contents(NamedTuple):
    value: Any
    places: Mapping[str, Place]
    big_endian: bool


def read_archive(file: Opened) -> Contents:
    with io.FileIO(file.descriptor, closefd=False) as stream, zipfile.ZipFile(stream) as archive:
        members = {one.filename.partition("/")[2]: one for one in archive.infolist()}
        if members["data.pkl"].file_size > PT_PICKLE_BYTES:
            raise Unreadable(_TOO_LARGE)
        pickle = Unpickler(io.BytesIO(archive.read(members["data.pkl"])))
        value, order = pickle.load(), members.get("byteorder")
        big_endian = order is not None and order.file_size == 3 and archive.read(order) == b"big"
    places = {key: _place(file, members[f"data/{key}"]) for key in pickle.storages}
    return Contents(value, places, big_endian)


def _place(file: Opened, member: zipfile.ZipInfo) -> Place:
    if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1:
        return Place(0, member.file_size, member.filename)
    start = member.header_offset + 30
    start += sum(struct.unpack("<HH", file.read(start - 4, 4)))
    if start + member.file_size > file.size:
        raise file.cut_short(start + member.file_size)
    return Place(start, member.file_size)


def read_stream(file: Opened) -> Contents:
    """The form before PyTorch 1.6: five pickles, then each storage after its length."""
    stream = io.BytesIO(file.read(0, min(file.size, PT_PICKLE_BYTES)))
    pickles = [Unpickler(stream) for _ in range(5)]
    *_, system, value, keys = (one.load() for one in pickles)
    places, end = {}, stream.tell()
    for key in keys:
        places[key] = Place(end + 8, byte_size(pickles[3].storages[key]))
        end += 8 + places[key].size
    if end > file.size:
        raise file.cut_short(end)
    return Contents(value, places, not system["little_endian"])
