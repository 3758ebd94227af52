"""A device behind a link."""

import contextlib
import threading
from collections.abc import Sequence
from functools import lru_cache

from mlbench.base.cause import CaseFault
from mlbench.base.shell import quote
from mlbench.devices.posix.deadline_call import DeadlineCall
from mlbench.devices.posix.link import FIRST_WINDOW, Link
from mlbench.devices.posix.session import Session
from mlbench.devices.posix.shell import Shell
from mlbench.devices.posix.timed_stream import frozen, lost
from mlbench.devices.posix.transfer.bundles import Package, packages_of
from mlbench.devices.posix.transfer.cache import Cache
from mlbench.devices.posix.workspace import RemoteWorkspace
from mlbench.devices.protocol import Channel, Push, Reply, Workspace
from mlbench.devices.pushes import expand
from mlbench.devices.waiting import first_output, stop_if
from mlbench.results.device import Facts

_CONNECT_S = 25.0
_CLOSE_S = 10.0
_HASTY_CLOSE_S = 0.7


class RemoteDevice:
    def __init__(self, link: Link, workdir: str | None, cache_size: int) -> None:
        self.link = link
        self._wanted_workdir = workdir
        self._workdir = workdir or ""
        self._cache_size = cache_size
        self._cancel = threading.Event()
        self._open: tuple[Session, Cache] | None = None
        self._channels: set[_RemoteChannel] = set()

    @property
    def workdir(self) -> str:
        return self._workdir

    def connect(self) -> Facts:
        stop_if(self._cancel)
        self._drop()
        self.link.window = FIRST_WINDOW
        connecting = DeadlineCall(self.link.connect, discard=lambda _: self._close_if_cancelled())
        connecting.result(_CONNECT_S, self._cancel, frozen(self.link))
        session = Session(self.link, self._wanted_workdir, self._cancel)
        try:
            self._open = session, Cache(session, self._cache_size)
        except BaseException:
            session.abandon()
            raise
        self._workdir = session.workdir
        return session.system.facts

    def _close_if_cancelled(self) -> None:
        if self._cancel.is_set():
            self.link.close()

    def _connected(self) -> tuple[Session, Cache]:
        stop_if(self._cancel)
        if self._open is None:
            raise lost(self.link)
        return self._open

    def shell(self, script: str, timeout: float = 20) -> Reply:
        return self._connected()[0].shell.ask(f"(eval {quote(script)})", timeout)

    def channel(self, script: str) -> Channel:
        self._connected()
        shell = Shell(self.link, self._cancel)
        early = shell.hand_over(f"exec sh -c {quote(script)} 2>/dev/null")
        shell.stream.ignore_cancel()  # its owner still has to say goodbye
        channel = _RemoteChannel(shell, early)
        self._channels = {other for other in self._channels if not other.closed} | {channel}
        return channel

    def workspace(self, label: str) -> Workspace:
        return RemoteWorkspace(*self._connected(), label)

    def holds(self, pushes: Sequence[Push]) -> int:
        if opened := self._open:
            with contextlib.suppress(CaseFault, OSError):
                packages = (package for push in pushes for package in _recent_packages(push))
                return sum(package.payload for package in packages if opened[1].holds(package))
        return 0

    def make_room(self, size: int) -> None:
        session, cache = self._connected()
        session.flush_removals()
        cache.shrink(size)

    def sweep(self, *, alone: bool = False) -> None:
        self._connected()[0].sweep(alone=alone)

    def interrupt(self) -> None:
        self._cancel.set()

    def close(self) -> None:
        if self._open:
            self._open[0].close(_HASTY_CLOSE_S if self._cancel.is_set() else _CLOSE_S)
        self._drop()
        self.link.close()

    def _drop(self) -> None:
        opened, self._open = self._open, None
        if opened:
            opened[0].abandon()
        for channel in self._channels:
            channel.close(patience=0)


@lru_cache(maxsize=512)
def _recent_packages(push: Push) -> list[Package]:
    """For choosing a device only, where an old answer costs time and nothing else."""
    return packages_of(expand([push]))


class _RemoteChannel:
    def __init__(self, shell: Shell, early: bytes) -> None:
        self._shell = shell
        self._early = early

    @property
    def closed(self) -> bool:
        return self._shell.closed

    def send(self, data: bytes) -> None:
        with self._shell.guarded():
            self._shell.stream.send(data)

    def receive(self, timeout: float) -> bytes | None:
        data, self._early = self._early, b""
        return data or first_output(self._shell.stream.peek, timeout)

    def close(self, patience: float = 0.5) -> None:
        self._shell.close(patience)
