"""Shells on a board, through SSH. They need neither SFTP nor rsync."""

import contextlib
import threading
from pathlib import Path
from typing import Any

import paramiko

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.shell import join, quote
from mlbench.devices.posix.deadline_call import DeadlineCall
from mlbench.devices.posix.link import Link, Stream
from mlbench.devices.posix.timed_stream import lost
from mlbench.devices.ssh.config import Login, host_path, resolve
from mlbench.devices.ssh.connection import ERRORS, Connection
from mlbench.devices.ssh.keys import SshKeys

_OPEN_S = 60.0
_SEND = 32 * limits.KIB
_RECEIVE = 1 * limits.MIB


class SshLink(Link):
    """One connection, and more only while the server's `MaxSessions` is used up."""

    kind = "ssh"
    remedy = "Check the device's power and its network."

    def __init__(self, spec: SshKeys, folder: Path) -> None:
        self.address = spec.host
        self._spec = spec
        self._folder = folder
        self._login: Login | None = None
        self._connections: list[Connection] = []
        self._pinging = threading.Lock()

    def connect(self) -> None:
        self.close()
        self._login = resolve(self._spec, self._folder)
        self.address = str(self._login)
        self._connections.append(Connection(self._login))

    def open(self) -> Stream:
        connections = self._connections
        if not connections or self._login is None:
            raise lost(self)
        for connection in list(connections):
            if stream := self._open_on(connection):
                return stream
        connections.append(further := Connection(self._login))
        if stream := self._open_on(further):
            return stream
        message = f"{self.address} lets the user log in, but not run commands."
        raise LabFault("refused", message, "Check `MaxSessions` in its sshd_config.")

    def _open_on(self, connection: Connection) -> Stream | None:
        try:
            channel = connection.transport.open_session(timeout=_OPEN_S)
            channel.exec_command("exec sh")
        except ERRORS:
            if connection.transport.is_active():
                return None
            raise lost(self) from None
        return _SshStream(channel)

    def ping(self) -> None:
        """Any answer will do, and servers answer that they do not know this request."""
        for connection in list(self._connections):
            with self._pinging, contextlib.suppress(*ERRORS):
                connection.transport.global_request("keepalive@openssh.com")
            if not connection.transport.is_active():
                raise lost(self)

    def shell_command(self, folder: str) -> str:
        spec = self._spec
        files = {"-F": spec.config, "-i": spec.key}
        options = {flag: host_path(file, self._folder) for flag, file in files.items() if file}
        words = [str(word) for option in options.items() for word in option]
        if spec.known_hosts:
            words += ["-o", f'UserKnownHostsFile="{host_path(spec.known_hosts, self._folder)}"']
        words += ["-p", str(spec.port)] if spec.port else []
        words += ["-l", spec.user] if spec.user else []
        return join(["ssh", "-t", *words, spec.host, f"cd {quote(folder)} && exec sh"])

    def close(self) -> None:
        connections, self._connections = self._connections, []
        for connection in connections:
            connection.close()


class _Arrival(threading.Event):
    """Set by both of a channel's buffers. Only the reader may reset it, or one hides the other."""

    def clear(self) -> None:
        pass

    def reset(self) -> None:
        super().clear()


class _SshStream:
    def __init__(self, channel: Any) -> None:
        self._channel: paramiko.Channel = channel
        self._arrival = _Arrival()
        channel.in_buffer.set_event(self._arrival)
        channel.in_stderr_buffer.set_event(self._arrival)

    def send(self, data: memoryview, timeout: float) -> int:
        self._channel.settimeout(timeout)
        try:
            if sent := self._channel.send(bytes(data[:_SEND])):
                return sent
        except TimeoutError:
            return 0
        except ERRORS:
            pass
        raise EOFError

    def end_input(self) -> None:
        DeadlineCall(self._channel.shutdown_write)  # blocks while a frozen server's socket is full

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        channel = self._channel
        self._arrival.reset()
        # Read before the buffers are, so that what came just before the end is not dropped.
        ended = channel.eof_received or channel.closed
        if not (ended or channel.recv_ready() or channel.recv_stderr_ready()):
            self._arrival.wait(timeout)
        try:
            stdout = channel.recv(_RECEIVE) if channel.recv_ready() else b""
            stderr = channel.recv_stderr(_RECEIVE) if channel.recv_stderr_ready() else b""
        except ERRORS:
            raise EOFError from None
        if ended and not (stdout or stderr):
            raise EOFError
        return stdout, stderr

    def close(self) -> None:
        DeadlineCall(self._channel.close)
