"""Whether a device's cached files still hold the right bytes, which a power cut can spoil."""

import hashlib
import re
import time
from collections.abc import Mapping
from typing import NamedTuple

from mlbench.devices.posix.session import Session
from mlbench.devices.posix.transfer import records
from mlbench.devices.posix.transfer.bundles import Package

_STAMP = re.compile(r"(?m)^([0-9a-f]{40}) (.+)/(.+)$")
_SUM = re.compile(r"(?m)^(\w+) +(\w+)$")


class Stamp(NamedTuple):
    written: str
    """The inode and its modification time."""
    changed: str
    """Its change time. No program can set that back, but dating a blob as used moves it."""


def stamps_in(printed: str) -> dict[str, Stamp]:
    return {name: Stamp(*times) for name, *times in _STAMP.findall(printed)}


class Soundness:
    """A blob is hashed at its first use on a connection, and again if it was written since.

    A large one is spared that if it was sound earlier today, in this boot, and is untouched.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.used: dict[str, str] = {}
        """When each blob was written that this connection has sent, or has found to be sound."""

    def vouch_for(self, name: str, package: Package, stamp: Stamp) -> None:
        self.used[name] = stamp.written
        if package.size >= records.WORTH_STORING and self._session.system.boot:
            records.remember(self._key(name), _today(stamp))

    def damaged(self, blobs: Mapping[str, Package], now: Mapping[str, Stamp]) -> list[str]:
        """Also dates the others as used. `now` is empty after a copy that failed."""
        doubtful = [n for n in blobs if n not in now or now[n].written != self.used.get(n)]
        if not doubtful:
            return []
        to_hash = [n for n in doubtful if not (n in now and self._was_sound(n, blobs[n], now[n]))]
        # In this order, a write at any moment shows in the stamps or in the sums.
        script = f"cd cache; set +e; _date_blobs {' '.join(doubtful)}; _hash {' '.join(to_hash)}"
        said = self._session.ask(script).stdout.decode(errors="replace")
        dated, sums = stamps_in(said), {name: value for value, name in _SUM.findall(said)}

        def is_sound(name: str) -> bool:
            if name in to_hash:
                return self._fits(sums.get(name, ""), name, blobs[name])
            return dated[name].written == now[name].written

        sound = [name for name in doubtful if name in dated and is_sound(name)]
        for name in sound:
            self.vouch_for(name, blobs[name], dated[name])
        return [name for name in doubtful if name not in sound]

    def _was_sound(self, name: str, package: Package, stamp: Stamp) -> bool:
        large = package.size >= records.WORTH_STORING
        return large and records.recall(self._key(name)) == _today(stamp)

    def _key(self, name: str) -> tuple[str, ...]:
        session = self._session
        return session.link.address, session.system.boot, session.workdir, name

    def _fits(self, found: str, digest: str, package: Package) -> bool:
        md5 = hashlib.md5(usedforsecurity=False)
        if len(found) != 2 * md5.digest_size:
            return found.startswith(digest)
        for block in package.blocks(self._session.cancel):
            md5.update(block)
        return found == md5.hexdigest()


def _today(stamp: Stamp) -> str:
    return " ".join([time.strftime("%F"), *stamp])
