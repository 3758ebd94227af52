"""All that the runner knows of a device.

Every call has a deadline. A device that is lost, frozen, full or refusing raises `LabFault`, and
never returns a partial result. After `interrupt`, calls raise `Cancelled`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from mlbench.base.cause import LabFault
from mlbench.results.device import Facts

Sink = Callable[[bytes], None]


class WentDown(LabFault):
    """The device was lost, or froze, under a command, which may be the reason."""


@dataclass(frozen=True)
class Push:
    source: Path
    """A file or folder on the host."""
    to: str
    """Its final name, relative to the work folder."""


@dataclass(frozen=True)
class Transfer:
    sent_bytes: int
    cached_bytes: int


@dataclass(frozen=True)
class Entry:
    path: str
    """Relative to the work folder. Never holds `..`."""
    kind: Literal["file", "dir", "other"]
    """A link to a file inside the work folder is a `file`; any other link is `other`."""
    size: int


@dataclass(frozen=True)
class Exit:
    code: int
    """128 + N after signal N."""
    seconds: float
    """The command's wall time."""
    timed_out: bool = False
    stalled_s: float = 0
    """How long the device, its link or the runner stood still meanwhile."""


@dataclass(frozen=True)
class Reply:
    code: int
    stdout: bytes
    stderr: bytes


class Channel(Protocol):
    """A script that keeps running. Its stdin ends when our process does."""

    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes | None:
        """Some of its stdout, `b""` once it has ended, or None when it stayed quiet."""

    def close(self) -> None: ...


class Workspace(Protocol):
    """A fresh, empty work folder. Several can exist on one device at a time."""

    @property
    def path(self) -> str: ...

    def push(self, pushes: Sequence[Push]) -> Transfer: ...

    def run(
        self, script: str, env: Mapping[str, str], timeout: float, stdout: Sink, stderr: Sink
    ) -> Exit:
        """Runs a `run` string. No process of it is left, even when a sink raises."""

    def entries(self) -> list[Entry]:
        """All that the folder holds, pushed files included. A full disk is a `LabFault`."""

    def pull(self, entries: Sequence[Entry], destination: Path) -> None:
        """Copies just these files, with their modes, and makes just these folders."""

    def reset(self) -> None:
        """Puts the folder back as `push` left it."""

    def remove(self) -> None: ...

    def keep(self) -> str:
        """ReusableCopies the folder from clean-up, and gives a command that opens a shell in it."""


class Device(Protocol):
    """Used by one thread at a time, but for `interrupt`, `holds` and open channels.

    Leases, health and diagnosis come from its `capabilities()`, which returns `Capabilities`.
    Without that method they are built on `shell` and `channel`, if it has a POSIX shell.
    """

    @property
    def workdir(self) -> str:
        """The absolute folder under which all our files live. Known once connected."""

    def connect(self) -> Facts:
        """Drops any earlier connection, and makes one try at a new one."""

    def shell(self, script: str, timeout: float = 20) -> Reply:
        """Runs a short housekeeping script. Only for a device with a POSIX shell."""
        raise LabFault("missing-tool", "the device has no shell.", transient=False)

    def channel(self, script: str) -> Channel:
        raise LabFault("missing-tool", "the device has no shell.", transient=False)

    def workspace(self, label: str) -> Workspace: ...

    def holds(self, pushes: Sequence[Push]) -> int:
        """How many of these bytes its cache is known to hold. Does not wait or hash."""
        return 0

    def sweep(self, *, alone: bool = False) -> None:
        """Removes the processes and folders that dead or cut-off mlbench runs left behind.

        `alone` says that we hold all of the device, so any other run's command is a leftover.
        """

    def make_room(self, size: int) -> None:
        """Frees the copies that wait for reuse, and up to this many bytes of its cache."""

    def interrupt(self) -> None:
        """Ends what runs and wakes the caller. `Workspace.remove` still works, briefly."""

    def close(self) -> None: ...
