"""A device's content-addressed cache. Commands get copies, so they cannot spoil it."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence

from mlbench.base.shell import quote
from mlbench.devices.posix.deadline_call import DeadlineCall
from mlbench.devices.posix.session import Session
from mlbench.devices.posix.timed_stream import frozen
from mlbench.devices.posix.transfer.bundles import Package, SingleFile
from mlbench.devices.posix.transfer.copy_reuse import Copy, ReusableCopies
from mlbench.devices.posix.transfer.soundness import Soundness, stamps_in
from mlbench.devices.posix.transfer.upload import upload
from mlbench.devices.protocol import Transfer

_MOST_BLOBS = 2000
_BLOB = re.compile(rb"(?m)^(\d+) (\d+) \S+ [\d:]+\.?(\d*).* \./([0-9a-f]{40})$")


class Cache:
    """A blob's name is its digest, and its access time that of the last run to use it."""

    def __init__(self, session: Session, capacity: int) -> None:
        self._session = session
        self._capacity = capacity
        self._folder = f"{session.workdir}/cache"
        self.reusable = ReusableCopies(session)
        self._parts = itertools.count()
        self._sizes: dict[str, int] = {}
        """By digest, least recently used first. Replaced whole, since other threads read it."""
        self._soundness = Soundness(session)
        self.refresh()

    def refresh(self) -> None:
        listing = f"find . -type f -exec stat -c '%s %X %x %n' {{}} {self._session.system.exec_end}"
        found = self._session.ask(f"[ -d cache ] || mkdir cache; cd cache; {listing}").stdout
        blobs = sorted(_BLOB.findall(found), key=lambda blob: (int(blob[1]), blob[2]))
        sizes = {digest.decode(): int(size) for size, _, _, digest in blobs}
        used = self._soundness.used
        ours = {name: sizes.pop(name) for name in self._sizes if name in sizes and name in used}
        self._sizes = sizes | ours

    def holds(self, package: Package, digest: str | None = None) -> bool:
        """A blob of the wrong size was cut short by a power cut."""
        size = self._sizes.get(digest or package.known_digest() or "")
        return size is not None and size == package.size

    def deliver(
        self, packages: Sequence[Package], folder: str, *, store: bool
    ) -> tuple[Transfer, list[Copy]]:
        """Unpacks the packages in the folder. Those that the cache lacks are sent."""
        if not all(map(self.holds, packages)):
            self.refresh()
        sent = cached = 0
        # Hits are known before any miss evicts, so that none of them has to go.
        digests = [self._look_up(package) for package in packages]
        in_use = [digest for digest in digests if digest]
        self.reusable.drop(but=in_use)
        steps, stamped, used = [f"cd {quote(folder)}"], [], {}
        for package, digest in zip(packages, digests, strict=True):
            if digest:
                cached += package.payload
            else:
                sent += package.payload
                part, digest = self._send(package, in_use, store=store)
                if not digest:
                    steps.append(package.unpacking(part, use_up=True))
                    continue
            used[digest] = package
            if isinstance(package, SingleFile) and self.reusable.suit(package):
                steps.append(self.reusable.placing(package, digest, self._blob(digest)))
                stamped.append((f"{folder}/{package.item.to}", digest))
            else:
                steps.append(package.unpacking(self._blob(digest), use_up=False))
        if used:  # last, so that the check covers the copying too
            steps.append(f"cd {quote(self._folder)}; _stamp {' '.join(used)}")
        reply = self._session.ask("\n".join(steps))
        printed = reply.stdout.decode(errors="replace")
        if not self._all_sound(used, printed):
            raise self._session.fault("keep a cached file", b"it is damaged or gone")
        if reply.code:
            raise self._session.fault("unpack the pushed files", reply.stderr)
        self._evict(0, in_use=())
        stamps = printed.splitlines()
        copies = [Copy(*copy, stamp) for copy, stamp in zip(stamped, stamps, strict=False)]
        return Transfer(sent, cached), copies

    def _blob(self, digest: str) -> str:
        return f"{self._folder}/{digest}"

    def _look_up(self, package: Package) -> str | None:
        """A package whose size no blob has is new, so it can be hashed while it is sent."""
        if package.size not in self._sizes.values():
            return None
        digest = package.digest(self._session.cancel)
        return digest if self.holds(package, digest) else None

    def _all_sound(self, hits: dict[str, Package], printed: str) -> bool:
        """Marks them as used, and drops those with wrong bytes."""
        self._drop(self._soundness.damaged(hits, stamps_in(printed)))
        sound = {name: self._sizes[name] for name in hits if name in self._sizes}
        self._sizes = {n: size for n, size in self._sizes.items() if n not in sound} | sound
        return len(sound) == len(hits)

    def _send(self, package: Package, in_use: list[str], *, store: bool) -> tuple[str, str | None]:
        """Gives its path on the device, and its digest if the cache has room for it."""
        session = self._session
        part = f"{session.folder}/part-{next(self._parts)}"
        blocks = package.blocks(session.cancel)
        if not (store and self._evict(package.size, in_use=in_use)):
            upload(session, part, blocks)
            return part, None
        if isinstance(package, SingleFile) and self.reusable.suit(package):
            digest = self._upload_and_copy(package, part, blocks)
        else:
            digest = self._upload_hashing(package, part, blocks)
        # Only a whole file gets its name in the cache.
        said = session.do("cache a pushed file", f"_store_blob {quote(part)} {digest}")
        if stamp := stamps_in(said.decode(errors="replace")).get(digest):
            self._soundness.vouch_for(digest, package, stamp)
        self._sizes = self._sizes | {digest: package.size}
        in_use.append(digest)
        return part, digest

    def _upload_hashing(self, package: Package, part: str, blocks: Iterable[bytes]) -> str:
        session = self._session
        hashing = DeadlineCall(lambda: package.digest(session.cancel))
        upload(session, part, blocks)
        return hashing.result(math.inf, session.cancel, frozen(session.link))

    def _upload_and_copy(self, file: SingleFile, part: str, blocks: Iterable[bytes]) -> str:
        """The work folder's copy is made while the link is the bottleneck, and not after."""
        digest = None
        try:
            digest = self._upload_hashing(file, part, self.reusable.copying_meanwhile(blocks, part))
        finally:
            self.reusable.finish_copy(file, part, digest)
        return digest

    def _evict(self, needed: int, in_use: Iterable[str]) -> bool:
        """Makes room for so many bytes, if that can be done."""
        kept = {digest: self._sizes[digest] for digest in in_use if digest in self._sizes}
        if needed + sum(kept.values()) > self._capacity:
            return False
        sizes, to_remove = dict(self._sizes), []
        total = needed + sum(sizes.values())
        for digest in self._sizes:
            if total <= self._capacity and len(sizes) < _MOST_BLOBS:
                break
            if digest not in kept:
                total -= sizes.pop(digest)
                to_remove.append(digest)
        self._drop(to_remove)
        return True

    def shrink(self, by: float) -> None:
        """Gives space back to a device that is short of it."""
        self.reusable.drop()
        self.refresh()
        to_remove = []
        for digest, size in self._sizes.items():
            if by > 0:
                by -= size
                to_remove.append(digest)
        self._drop(to_remove)

    def _drop(self, to_remove: list[str]) -> None:
        if to_remove:
            self._sizes = {
                name: size for name, size in self._sizes.items() if name not in to_remove
            }
            self._session.ask(f"cd cache; rm -f {' '.join(to_remove)}")
