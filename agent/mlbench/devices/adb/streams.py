"""adb's three ways to carry bytes: shell v2, plain exec, and the sync service."""

import contextlib
import os
import select
import socket
import stat
import struct
import time

from mlbench.base import limits
from mlbench.devices.posix.link import STORED
from mlbench.devices.waiting import ready

_BLOCK = 256 * limits.KIB
_PACKET = struct.Struct("<BI")
_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)
_SYNC = struct.Struct("<4sI")
_SYNC_BYTES = 64 * limits.KIB
_QUICK_ACK: int | None = getattr(socket, "TCP_QUICKACK", None)  # macOS has none


class ExecStream:
    """Plain bytes both ways, with stderr in stdout. All that a phone before Android 7 has."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._unsent = memoryview(b"")
        self._framed = 0

    def _ready(self, event: int, timeout: float) -> bool:
        return bool(ready([self._socket.fileno()], event, timeout))

    def _frame(self, data: memoryview) -> tuple[bytes, int]:
        """What to put on the wire for the start of the data, and how much of the data that is."""
        return bytes(data[:_BLOCK]), min(len(data), _BLOCK)

    def send(self, data: memoryview, timeout: float) -> int:
        # Data counts as taken once all of its frame is out. Till then the caller offers it again.
        if not self._unsent:
            frame, self._framed = self._frame(data)
            self._unsent = memoryview(frame)
        deadline = time.monotonic() + timeout
        try:
            while self._unsent:
                try:
                    self._unsent = self._unsent[self._socket.send(self._unsent) :]
                except BlockingIOError:
                    if not self._ready(select.POLLOUT, deadline - time.monotonic()):
                        return 0
        except (OSError, ValueError):
            raise EOFError from None
        return self._framed

    def end_input(self) -> None:
        """The server cannot pass on half a close, so the output ends too."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def _read(self, timeout: float) -> bytes:
        try:
            if not self._ready(select.POLLIN, timeout):
                return b""
            if data := self._socket.recv(_BLOCK):
                self._acknowledge()
                return data
        except BlockingIOError:
            return b""
        except (OSError, ValueError):
            pass
        raise EOFError

    def _acknowledge(self) -> None:
        """The server holds a short write back until its last one is acknowledged, which the
        kernel would put off for 40 ms or more. That would also shift a command's measured time."""
        if _QUICK_ACK:
            with contextlib.suppress(OSError):
                self._socket.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        return self._read(timeout), b""

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that waits on it
        self._socket.close()


class ShellStream(ExecStream):
    """Shell v2: packets that say which stream they belong to."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        self._received = bytearray()

    def _frame(self, data: memoryview) -> tuple[bytes, int]:
        piece = data[:_BLOCK]
        return _PACKET.pack(_STDIN, len(piece)) + piece, len(piece)

    def _send_empty(self, kind: int) -> None:
        with contextlib.suppress(OSError):
            if not self._unsent:
                self._socket.send(_PACKET.pack(kind, 0))

    def end_input(self) -> None:
        self._send_empty(_CLOSE_STDIN)

    def _acknowledge(self) -> None:
        if _QUICK_ACK:
            super()._acknowledge()
        else:  # any packet carries the acknowledgement
            self._send_empty(_STDIN)

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        received = self._received
        received += self._read(timeout)
        outputs: dict[int, list[bytearray]] = {_STDOUT: [], _STDERR: []}
        while len(received) >= _PACKET.size:
            kind, length = _PACKET.unpack_from(received)
            if length > 16 * limits.MIB:
                raise EOFError
            if len(received) < (end := _PACKET.size + length):
                break
            outputs.get(kind, []).append(received[_PACKET.size : end])
            del received[:end]
        return b"".join(outputs[_STDOUT]), b"".join(outputs[_STDERR])


class FileStream(ExecStream):
    """One file through the sync service, which starts no process and needs no end of input."""

    def __init__(self, connection: socket.socket, path: str) -> None:
        target = os.fsencode(f"{path},{stat.S_IFREG | 0o644}")
        connection.sendall(_SYNC.pack(b"SEND", len(target)) + target)
        super().__init__(connection)
        self._ending = b""
        self._reply = b""

    def _frame(self, data: memoryview) -> tuple[bytes, int]:
        size = min(len(data), 4 * _SYNC_BYTES)
        pieces: list[bytes | memoryview] = []
        for start in range(0, size, _SYNC_BYTES):
            piece = data[start : start + _SYNC_BYTES]
            pieces += [_SYNC.pack(b"DATA", len(piece)), piece]
        return b"".join(pieces), size

    def send(self, data: memoryview, timeout: float) -> int:
        self._reply += self._read(0)
        if self._reply:  # only a refusal comes early
            raise EOFError
        return super().send(data, timeout)

    def end_input(self) -> None:
        self._ending = _SYNC.pack(b"DONE", int(time.time()))

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        if self._ending:
            with contextlib.suppress(OSError, ValueError):
                if not self._ready(select.POLLOUT, timeout):
                    return b"", b""
                self._ending = self._ending[self._socket.send(self._ending) :]
        if len(self._reply) >= _SYNC.size:
            status, length = _SYNC.unpack_from(self._reply)
            if status == b"OKAY" or len(self._reply) >= _SYNC.size + length:
                reason, self._reply = self._reply[_SYNC.size :], b""
                self.close()
                return (STORED, b"") if status == b"OKAY" else (b"", reason)
        self._reply += self._read(timeout)
        return b"", b""
