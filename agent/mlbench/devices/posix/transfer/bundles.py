"""Packs pushed items for the cable: a large file alone, and small ones together as a tar."""

import tarfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from mlbench.base import limits
from mlbench.base.shell import quote
from mlbench.devices.commands import PROBE_BYTES
from mlbench.devices.posix.transfer import digests
from mlbench.devices.pushes import Item, is_settled, may_change_unseen

_LARGE = 1 * limits.MIB
_BUNDLE_BYTES = 4 * limits.MIB
_FEW_FILES = 8
_BLOCK = tarfile.BLOCKSIZE
_TAR_TYPES = {"file": tarfile.REGTYPE, "link": tarfile.SYMTYPE, "dir": tarfile.DIRTYPE}
_MTIME = 946684800  # always the same, so that a fresh checkout makes the same bundle

_bundle_digests: dict[tuple[Item, ...], str] = {}


@dataclass(frozen=True)
class SingleFile:
    item: Item

    @property
    def size(self) -> int:
        return self.item.size

    @property
    def payload(self) -> int:
        return self.item.size

    def known_digest(self) -> str | None:
        return digests.known_digest(self.item)

    def digest(self, cancel: threading.Event) -> str:
        return digests.file_digest(self.item, cancel)

    def blocks(self, cancel: threading.Event) -> Iterable[bytes]:
        return digests.read_blocks(self.item, cancel)

    @property
    def target(self) -> str:
        return quote(f"./{self.item.to}")

    def unpacking(self, blob: str, *, use_up: bool) -> str:
        """A script that puts it in the current folder."""
        place = f"mv -f {quote(blob)} {self.target}" if use_up else self.copying(blob)
        return f"{place}; {self.finishing()}"

    def copying(self, blob: str) -> str:
        return f"_copy {quote(blob)} {self.target}"

    def finishing(self) -> str:
        """toybox's `cp` reports success when the disk fills up under it."""
        whole = f'[ "$(stat -c %s {self.target})" = {self.size} ]'
        return f"{whole}; chmod {self.item.mode:o} {self.target}"


@dataclass(frozen=True)
class Bundle:
    items: tuple[Item, ...]

    @cached_property
    def _headers(self) -> list[bytes]:
        return [_tar_header(item) for item in self.items]

    @cached_property
    def size(self) -> int:
        contents = sum(item.size + -item.size % _BLOCK for item in self.items)
        return sum(map(len, self._headers)) + contents + 2 * _BLOCK

    @property
    def payload(self) -> int:
        return sum(item.size for item in self.items)

    def known_digest(self) -> str | None:
        return _bundle_digests.get(self.items)

    def digest(self, cancel: threading.Event) -> str:
        known = None if any(map(may_change_unseen, self.items)) else self.known_digest()
        return known or self._pack(cancel)[1]

    def blocks(self, cancel: threading.Event) -> Iterable[bytes]:
        return [self._pack(cancel)[0]]

    def _pack(self, cancel: threading.Event) -> tuple[bytes, str]:
        settled = all(map(is_settled, self.items))
        pieces = []
        for item, header in zip(self.items, self._headers, strict=True):
            pieces.append(header)
            if item.kind == "file":
                pieces += [*digests.read_blocks(item, cancel), bytes(-item.size % _BLOCK)]
        archive = b"".join([*pieces, bytes(2 * _BLOCK)])
        digest = digests.digest_of([archive])
        if settled:
            _bundle_digests[self.items] = digest
        return archive, digest

    def unpacking(self, blob: str, *, use_up: bool) -> str:
        # Android's tar before 11 needs -o unless it is root, and reports success on a full disk.
        extract = f"(umask 0; exec tar -xof {quote(blob)}); _has_room ../probe {PROBE_BYTES}"
        return f"{extract}; rm {quote(blob)}" if use_up else extract


Package = SingleFile | Bundle


def packages_of(groups: Sequence[Sequence[Item]]) -> list[Package]:
    """Bundles come first, since they make the folders. Each pushed folder has its own."""
    items = [item for group in groups for item in group]
    loose = [group[0] for group in groups if len(group) == 1 and group[0].kind == "file"]
    alone = {item.to for item in items if item.size >= _LARGE}
    if len(small := [item for item in loose if item.to not in alone]) <= _FEW_FILES:
        alone |= {item.to for item in small}
    folders = [group for group in groups if len(group) > 1 or (group and group[0].kind != "file")]
    bundles = [
        bundle
        for group in (*folders, loose)
        for bundle in _bundles(item for item in group if item.to not in alone and item.to != ".")
    ]
    return [*bundles, *(SingleFile(item) for item in items if item.to in alone)]


def _bundles(items: Iterable[Item]) -> Iterator[Bundle]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.size + _BLOCK
        if size >= _BUNDLE_BYTES:
            yield Bundle(tuple(batch))
            batch, size = [], 0
    if batch:
        yield Bundle(tuple(batch))


@lru_cache(maxsize=1 << 15)  # each case asks for the size of its bundles
def _tar_header(item: Item) -> bytes:
    member = tarfile.TarInfo(item.to)
    member.type, member.mode = _TAR_TYPES[item.kind], item.mode
    member.size, member.mtime = item.size, _MTIME
    member.linkname = item.source if item.kind == "link" else ""
    return member.tobuf(tarfile.GNU_FORMAT)
