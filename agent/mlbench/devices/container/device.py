"""A container as a device: a remote one that is replaced after a timeout."""

from collections.abc import Mapping

from mlbench.devices.posix.device import RemoteDevice
from mlbench.devices.posix.session import Session
from mlbench.devices.posix.transfer.cache import Cache
from mlbench.devices.posix.workspace import RemoteWorkspace
from mlbench.devices.protocol import Exit, Sink, Workspace
from mlbench.results.device import Facts


class ContainerDevice(RemoteDevice):
    """Only the container's end is sure to free all that a hung command held, such as a GPU."""

    spoiled = False
    _in_use: frozenset[Workspace] = frozenset()

    def workspace(self, label: str) -> Workspace:
        workspace = _ContainerWorkspace(*self._connected(), label, self)
        self._in_use |= {workspace}
        return workspace

    def connect(self) -> Facts:
        self.spoiled, self._in_use = False, frozenset()
        return super().connect()

    def done_with(self, workspace: Workspace) -> None:
        self._in_use -= {workspace}
        if self.spoiled and not self._in_use and not self._cancel.is_set():
            self.connect()


class _ContainerWorkspace(RemoteWorkspace):
    def __init__(self, session: Session, cache: Cache, label: str, device: ContainerDevice) -> None:
        super().__init__(session, cache, label)
        self._device = device

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        exit = super().run(script, env, timeout, stdout, stderr)
        self._device.spoiled |= exit.timed_out
        return exit

    def remove(self) -> None:
        try:
            super().remove()
        finally:
            self._device.done_with(self)

    def keep(self) -> str:
        try:
            return super().keep()
        finally:
            self._device.done_with(self)
