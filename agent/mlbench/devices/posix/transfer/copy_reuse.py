"""Hands a large pushed file on to the next case, if no command has touched it.

Android has no hard links, so each case would otherwise wait for a copy of its runtime.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mlbench.base import limits
from mlbench.base.shell import quote
from mlbench.devices.posix.session import Session
from mlbench.devices.posix.transfer.bundles import SingleFile
from mlbench.devices.pushes import REUSE_BYTES, parents_of

_STRIDE = 8 * limits.MIB
_STAMP = "stat -c '%i %s %y %z'"
# ext4, f2fs, XFS and btrfs, where every write moves a file's times. On tmpfs, one through mmap
# need not.
_WATCHFUL = ("ef53", "f2f52010", "58465342", "9123683e")


@dataclass(frozen=True)
class Copy:
    """A blob's copy in a work folder."""

    path: str
    digest: str
    stamp: str


class ReusableCopies:
    """They wait in the run folder, and are gone before the next command starts."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._digests: set[str] = set()

    @cached_property
    def _shows_writes(self) -> bool:
        kind = self._session.ask("stat -f -c %t .").stdout.decode(errors="replace")
        return kind.strip().endswith(_WATCHFUL)

    def suit(self, file: SingleFile) -> bool:
        return file.size >= REUSE_BYTES and self._shows_writes

    def _path(self, digest: str) -> str:
        return quote(f"{self._session.folder}/spare-{digest}")

    def placing(self, file: SingleFile, digest: str, blob: str) -> str:
        """A script that puts the file in the current folder, and prints its stamp."""
        self._digests.discard(digest)
        spare, to = self._path(digest), file.target
        # An old time, since a write within one tick of the clock would not move a fresh one.
        # Not by -t, on which the touch of Android 8 to 10 crashes.
        fresh = f"{file.copying(blob)}; touch -r / {to}"
        place = f"if [ -f {spare} ]; then mv -f {spare} {to}; else {fresh}; fi"
        return f"{place}; {file.finishing()}; {_STAMP} {to}"

    def copying_meanwhile(self, blocks: Iterable[bytes], part: str) -> Iterator[bytes]:
        """Passes an upload's blocks on, and has the device copy its file as that grows."""
        behind = 0
        for block in blocks:
            yield block
            if (behind := behind + len(block)) >= _STRIDE:
                behind = 0
                self._post([f"_follow {quote(part)} {quote(part)}.copy"])

    def finish_copy(self, file: SingleFile, part: str, digest: str | None) -> None:
        """Keeps the copy for `placing`, if the upload got a digest and the copy is whole."""
        copy = f"{quote(part)}.copy"
        steps = ["_unfollow", f"rm -f {copy}"]
        if digest:
            whole = f'[ "$(stat -c %s {copy})" = {file.size} ]'
            keep = f"{whole} && touch -r / {copy} && mv -f {copy} {self._path(digest)}"
            steps = [f"_follow {quote(part)} {copy}", "_unfollow", f"{keep} || rm -f {copy}"]
            self._digests.add(digest)
        if not self._session.shell.closed:
            self._post(steps)

    def take_back(self, copies: Sequence[Copy]) -> None:
        steps, run = [], f"{self._session.folder}/"
        for copy in copies:
            path = quote(copy.path)
            untouched = f'[ "$({_STAMP} {path})" = {quote(copy.stamp)} ]'
            # Behind a link is a file that the command has moved elsewhere.
            folders = (run + folder for folder in parents_of(copy.path.removeprefix(run)))
            inside = " && ".join(f"[ ! -L {quote(folder)} ]" for folder in folders)
            if self._session.had_strays:
                untouched += f" && ! _is_open {path}"
            steps.append(f"{inside} && {untouched} && mv -f {path} {self._path(copy.digest)}")
            self._digests.add(copy.digest)
        self._post(steps)

    def drop(self, but: Collection[str] = ()) -> None:
        to_remove = self._digests.difference(but)
        self._digests -= to_remove
        self._post([f"rm -f {' '.join(map(self._path, to_remove))}"] if to_remove else [])

    def _post(self, steps: list[str]) -> None:
        if steps:
            self._session.shell.post(f"{{ {'; '.join(steps)}; }} </dev/null 2>/dev/null")
