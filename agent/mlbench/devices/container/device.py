"""A container as a device: a remote one that is replaced after a timeout."""

from collections.abc import Mapping

from mlbench.devices.protocol import Exit, Sink, Workspace
from mlbench.devices.remote.device import RemoteDevice
from mlbench.devices.remote.workspace import RemoteWorkspace


class ContainerDevice(RemoteDevice):
    """Only the container's end is sure to free all that a hung command held, such as a GPU."""

    spoiled = False
    _in_use: frozenset[str] = frozenset()

    def workspace(self, label: str) -> Workspace:
        workspace = _ContainerWorkspace(*self._connected(), label)
        workspace.device = self
        self._in_use |= {workspace.path}
        return workspace

    def done_with(self, path: str) -> None:
        self._in_use -= {path}
        if self.spoiled and not self._in_use and not self._cancel.is_set():
            self.spoiled = False
            self.connect()


class _ContainerWorkspace(RemoteWorkspace):
    device: ContainerDevice

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        exit = super().run(script, env, timeout, stdout, stderr)
        self.device.spoiled |= exit.timed_out
        return exit

    def remove(self) -> None:
        try:
            super().remove()
        finally:
            self.device.done_with(self.path)
