"""All that a remote kind of device must provide: shells, and a sign of life.

`connect`, `open` and `ping` may block: their callers hold the deadlines. They raise `LabFault`.
"""

from abc import ABC, abstractmethod
from typing import Protocol

from mlbench.base.cause import LabFault

FIRST_WINDOW = 1 << 16
STORED = b"stored\n"
RELAY = "tee /dev/null"
"""Passes its input on as it comes. Without a file, Android's tee before 11 writes it twice."""


class Stream(Protocol):
    """The stdin, stdout and stderr of `sh` on the device. Raises `EOFError` once it has ended."""

    def send(self, data: memoryview, timeout: float) -> int:
        """How many bytes it took, which is 0 if it could take none in time."""

    def end_input(self) -> None: ...

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        """Some stdout and some stderr. Both are empty when it stayed quiet."""

    def close(self) -> None:
        """Does not wait for the device."""


class Link(ABC):
    kind: str
    address: str
    """The serial, `user@host:port` or image."""
    merges_stderr = False
    """True where a stream cannot keep stderr apart. Known once connected."""
    remedy = "Check its power and its connection."
    """What to do when the device is lost or frozen."""
    window = FIRST_WINDOW
    """How many bytes may be sent before we wait for them to arrive. Senders adjust it."""

    @abstractmethod
    def connect(self) -> None:
        """Drops any earlier connection, and makes one try at a new one."""

    @abstractmethod
    def open(self) -> Stream:
        """Starts one more `sh`. May be called from several threads."""

    @abstractmethod
    def ping(self) -> None:
        """Returns once the device's daemon has answered."""

    @abstractmethod
    def shell_command(self, folder: str) -> str:
        """A host command that gives a person a shell in this folder."""

    @abstractmethod
    def close(self) -> None: ...

    def outage(self) -> LabFault | None:
        """Why the connection broke, if something on the way to the device is to blame."""
        return None

    def open_file(self, path: str) -> Stream | None:
        """A faster way than `cat` to write a file, if the link has one.

        The stream takes the file's bytes. After `end_input` it gives `STORED`, or else why not.
        """
        return None
