"""A work folder on a remote device."""

import contextlib
import math
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlbench.base import limits
from mlbench.base.cause import CaseFault, LabFault
from mlbench.base.errors import Cancelled
from mlbench.base.shell import join, quote
from mlbench.devices import pulls
from mlbench.devices.commands import folder_name
from mlbench.devices.posix.command import run_command
from mlbench.devices.posix.session import Session
from mlbench.devices.posix.transfer.bundles import Package, SingleFile, packages_of
from mlbench.devices.posix.transfer.cache import Cache
from mlbench.devices.posix.transfer.copy_reuse import Copy
from mlbench.devices.posix.transfer.listing import Listed, fetch, list_folder
from mlbench.devices.posix.transfer.upload import upload
from mlbench.devices.protocol import Entry, Exit, Push, Sink, Transfer
from mlbench.devices.pushes import Item, expand
from mlbench.devices.waiting import stop_if

UNCACHED_BYTES = 32 * limits.KIB
"""A lone file below this is sent again, which is quicker than copying it from the cache."""

_BYTEWISE_REQUEST = 4 * limits.KIB
_SMALL_FOLDER = 1 * limits.MIB
_ESCAPES = {byte: f"\\0{byte:03o}" for byte in range(256) if not 32 <= byte < 127 or byte == 92}


class RemoteWorkspace:
    def __init__(self, session: Session, cache: Cache, label: str) -> None:
        self._session = session
        self._cache = cache
        self._label = label
        self._name = session.new_folder()
        self._kept = ""
        self._pushed: list[Sequence[Push]] = []
        self._copies: list[Copy] = []
        self._listed: dict[str, Listed] | None = None

    @property
    def path(self) -> str:
        return self._kept or f"{self._session.folder}/{self._name}"

    def _begin(self) -> None:
        stop_if(self._session.cancel)
        self._listed = None

    def push(self, pushes: Sequence[Push]) -> Transfer:
        self._pushed.append(pushes)
        return self._place_patiently([pushes])

    def reset(self) -> None:
        self._begin()
        self._give_back()
        self._empty()
        self._place_patiently(self._pushed)

    def _give_back(self) -> None:
        copies, self._copies = self._copies, []
        self._cache.reusable.take_back(copies)

    def _empty(self) -> None:
        session, self._copies = self._session, []
        name = self._name
        script = f"cd {quote(session.folder)}; _remove {name} {name}.probe part-*; mkdir {name}"
        session.do("clear the work folder", script)

    def _place_patiently(self, rounds: Sequence[Sequence[Push]]) -> Transfer:
        """Another run may have evicted a blob, or the cache may hold the space that is needed."""
        self._begin()
        try:
            return self._place(rounds, store=True)
        except LabFault as fault:
            if fault.code not in ("disk-full", "device-error"):
                raise
            full = fault.code == "disk-full"
        self._session.flush_removals()
        self._cache.shrink(math.inf if full else 0)
        self._empty()
        try:
            return self._place(self._pushed, store=not full)
        except LabFault as fault:
            if fault.code == "disk-full":
                self._empty()
            raise

    def _place(self, rounds: Sequence[Sequence[Push]], *, store: bool) -> Transfer:
        groups = expand([push for pushes in rounds for push in pushes])
        packages = packages_of(groups)
        tiny = [p.item for p in packages if isinstance(p, SingleFile) and p.size < UNCACHED_BYTES]
        larger: list[Package] = [
            p for p in packages if not isinstance(p, SingleFile) or p.item not in tiny
        ]
        if parents := {posixpath.dirname(group[0].to) for group in groups if group} - {""}:
            self._do("make a folder", f"mkdir -p {join(f'./{parent}' for parent in parents)}")
        moved = Transfer(0, 0)
        if larger:
            moved, copies = self._cache.deliver(larger, self.path, store=store)
            self._copies += copies
        if tiny:
            self._do("store a pushed file", "\n".join(map(self._write_tiny, tiny)))
        return Transfer(moved.sent_bytes + sum(item.size for item in tiny), moved.cached_bytes)

    def _do(self, action: str, script: str) -> None:
        self._session.do(action, f"cd {quote(self.path)}; {script}")

    def _write_tiny(self, file: Item) -> str:
        """Gives a script that finishes the file. Mostly it holds the bytes themselves."""
        session, to = self._session, quote(f"./{file.to}")
        content = b"".join(SingleFile(file).blocks(session.cancel))
        text = content.decode("latin-1").translate(_ESCAPES)
        chmod = f"chmod {file.mode:o} {to}"
        if session.system.reads_bytewise and len(text) > _BYTEWISE_REQUEST:
            upload(session, f"{self.path}/{file.to}", [content])
            return chmod
        write = f"umask {~file.mode & 0o777:03o}; _decode {quote(text)} >{to}"
        return f"{write}; {chmod}" if file.mode & 0o111 else write

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        self._begin()
        self._cache.reusable.drop()
        return run_command(self._session, self._name, script, env, timeout, stdout, stderr)

    def entries(self) -> list[Entry]:
        self._begin()
        self._listed = list_folder(self._session, self._name)
        return [self._listed[path].entry for path in sorted(self._listed)]

    def pull(self, entries: Sequence[Entry], destination: Path) -> None:
        if self._listed is None or self._session.cancel.is_set():
            self.entries()
        listed = self._listed or {}
        with pulls.storable_names():
            paths = dict.fromkeys(file.path for file in pulls.prepare(entries, destination))
            for path in paths:
                if path not in listed or listed[path].entry.kind != "file":
                    raise CaseFault("pull", f"{path} is no longer in the work folder.")
            fetch(self._session, self._name, [listed[path] for path in paths], destination)

    def remove(self) -> None:
        listed = self._listed
        small = listed is not None and sum(i.entry.size for i in listed.values()) < _SMALL_FOLDER
        if not self._kept:
            with contextlib.suppress(LabFault, Cancelled):  # the session's end removes it then
                self._give_back()
                self._session.remove(self._name, small=small)

    def keep(self) -> str:
        session = self._session
        if not self._kept:
            self._begin()
            name = f"{session.name[-8:]}-{self._name}-{folder_name(self._label)}"
            folder = quote(self.path)
            session.do("keep the work folder", f"mkdir -p kept {folder}; mv {folder} kept/{name}")
            self._kept = f"{session.workdir}/kept/{name}"
        return session.link.shell_command(self._kept)
