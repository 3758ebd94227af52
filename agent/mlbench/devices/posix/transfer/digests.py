"""Digests of host files. A file is hashed once, however many devices and runs want it."""

import hashlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator

from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.devices.posix.transfer import records
from mlbench.devices.pushes import Item, is_settled, may_change_unseen, stamp_of, unreadable
from mlbench.devices.waiting import stop_if

_DIGEST = re.compile(r"[0-9a-f]{40}")

_known: dict[Item, str] = {}
_hashing: defaultdict[Item, threading.Lock] = defaultdict(threading.Lock)


def digest_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()[:40]


def read_blocks(file: Item, cancel: threading.Event) -> Iterator[bytes]:
    """The file's bytes, provided that it is still the file that was listed."""
    left = file.size
    try:
        with open(file.source, "rb", buffering=0) as source:
            while left and (block := source.read(min(left, limits.MIB))):
                stop_if(cancel)
                left -= len(block)
                yield block
            # Not its change time, which a new link to it moves too.
            unchanged = stamp_of(os.fstat(source.fileno()))[:-1] == file.stamp[:-1]
    except OSError as error:
        error.filename = file.source
        raise unreadable(error) from None
    if left or not unchanged:
        message = f"{file.source} changed while it was being pushed."
        raise CaseFault("push", message, "Make the stage need the one that writes it.")


def known_digest(file: Item) -> str | None:
    """Good enough to choose a device. Only `file_digest` may name what a case gets."""
    key = _content_of(file)
    if key in _known or file.size < records.WORTH_STORING:
        return _known.get(key)
    if _DIGEST.fullmatch(stored := records.recall((key.source, key.stamp))):
        _known[key] = stored
    return _known.get(key)


def file_digest(file: Item, cancel: threading.Event) -> str:
    key = _content_of(file)
    with _hashing[key]:
        known = known_digest(file)
        if known and not may_change_unseen(file):
            return known
        settled = is_settled(file)
        digest = digest_of(read_blocks(file, cancel))
        if settled and digest != known:
            _known[key] = digest
            if file.size >= records.WORTH_STORING:
                records.remember((key.source, key.stamp), digest)
        return digest


def _content_of(file: Item) -> Item:
    return Item("", "file", file.source, 0, file.size, file.stamp)
