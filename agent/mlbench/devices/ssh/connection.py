"""One verified and authenticated SSH connection, with the jump hosts that it goes through."""

import contextlib
import errno
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Generator
from typing import Any

import paramiko

from mlbench.base import limits
from mlbench.base.cause import LabFault
from mlbench.base.secrets import without_tokens
from mlbench.base.text import one_line
from mlbench.devices.ssh.config import Login, misconfigured
from mlbench.devices.ssh.host_keys import KnownKeys

ERRORS = (paramiko.SSHException, EOFError, OSError)
_STEP_S = 10.0
_FASTEST_CIPHER = "aes128-gcm@openssh.com"
_CHECK = "Check that the device is on, and its `host` and `port` in the lab file."

# Without a handler, paramiko prints a traceback for each connection that fails.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, login: Login) -> None:
        self._login = login
        self._parts = contextlib.ExitStack()
        try:
            known = KnownKeys(login)
            self.transport = self._shake_hands(self._dial(), known)
            known.verify(self.transport.get_remote_server_key())
            self._authenticate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._parts.close()

    def _dial(self) -> Any:
        login = self._login
        try:
            if login.jump:
                jump = Connection(login.jump)
                self._parts.callback(jump.close)
                ends = (login.host, login.port), ("127.0.0.1", 0)
                return jump.transport.open_channel("direct-tcpip", *ends, timeout=_STEP_S)
            if login.proxy_command:
                return self._through_command(login.proxy_command)
            dialled = socket.create_connection((login.host, login.port), _STEP_S)
            self._parts.callback(dialled.close)
            dialled.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ConnectionRefusedError:
            message = f"{login.host} refused the connection to port {login.port}."
            raise LabFault("refused", message, f"{_CHECK} Its SSH server must run.") from None
        except (*ERRORS, UnicodeError) as error:
            route = f" through {login.jump}" if login.jump else ""
            message = f"cannot reach {login.host}:{login.port}{route}: {_reason(error)}."
            raise LabFault("unreachable", message, _remedy_for(error)) from None
        return dialled

    def _through_command(self, command: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        self._parts.callback(ours.close)
        with theirs:
            proxy = subprocess.Popen(
                ["/bin/sh", "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=without_tokens(os.environ),
                start_new_session=True,
            )
        self._parts.callback(proxy.wait)
        self._parts.callback(proxy.kill)
        return ours

    def _shake_hands(self, dialled: Any, known: KnownKeys) -> paramiko.Transport:
        transport = paramiko.Transport(dialled, default_window_size=8 * limits.MIB)
        self._parts.callback(transport.close)
        transport.banner_timeout = transport.auth_timeout = _STEP_S
        # paramiko can deadlock in a key exchange that it starts itself, by default every 512 MiB.
        # This is the limit of RFC 4344 for AES, which servers also keep.
        transport.packetizer.REKEY_BYTES = 64 * limits.GIB
        options = transport.get_security_options()
        options.ciphers = sorted(options.ciphers, key=lambda name: name != _FASTEST_CIPHER)
        options.key_types = sorted(options.key_types, key=lambda name: not known.knows_kind(name))
        try:
            transport.start_client(timeout=_STEP_S)
            transport.get_remote_server_key()
        except paramiko.ssh_exception.IncompatiblePeer as error:
            message = f"{self._login} offers no algorithm that is still safe: {error}."
            raise misconfigured(message, "Update its SSH server.") from None
        except ERRORS as error:
            raise self._dropped(error) from None
        return transport

    def _dropped(self, error: BaseException) -> LabFault:
        message = f"{self._login} did not complete the SSH login: {_reason(error)}."
        return LabFault("unreachable", message, f"It may still be starting. {_CHECK}")

    def _authenticate(self) -> None:
        login, refused = self._login, 0
        with contextlib.closing(_keys(login)) as keys:
            for key in keys:
                if self._accepts(key, refused):
                    return
                refused += 1
        if not self._accepts(None, refused):  # a development board may ask for nothing
            tried = "refused each key" if refused else "wants a key, and none could be used"
            raise LabFault(
                "auth-failed",
                f"authentication failed: {login} {tried}.",
                "Add the runner's public key to the user's authorized_keys, and check `user` and "
                "`key` in the lab file. A key with a passphrase must be in the SSH agent.",
                transient=False,
            )

    def _accepts(self, key: paramiko.PKey | None, refused: int) -> bool:
        try:
            if key:
                self.transport.auth_publickey(self._login.user, key)
            else:
                self.transport.auth_none(self._login.user)
        except ERRORS as error:
            # A server hangs up after some refusals. Before any, it is the link that failed.
            silent = not self.transport.is_active() or "timeout" in str(error)
            if silent and not refused:
                raise self._dropped(error) from None
        return self.transport.is_authenticated()


def _keys(login: Login) -> Generator[paramiko.PKey, None, None]:
    locked = False
    for file in login.keys:
        try:
            yield paramiko.PKey.from_path(file)
        except (TypeError, paramiko.PasswordRequiredException):
            locked = True
        except Exception as error:  # each key format fails in a way of its own
            if login.named_key and not file.name.endswith(".pub"):
                reason = error.strerror if isinstance(error, OSError) else "it is not a private key"
                remedy = "Set `key` in the lab file to a key in OpenSSH's or PEM's format."
                raise misconfigured(f"cannot use the SSH key {file}: {reason}.", remedy) from None
            locked |= file.exists()
    if login.agent_too or locked:
        with contextlib.suppress(*ERRORS), contextlib.closing(paramiko.Agent()) as agent:
            yield from agent.get_keys()


def _reason(error: BaseException) -> str:
    return one_line(getattr(error, "strerror", None) or str(error), 200) or "it hung up"


def _remedy_for(error: BaseException) -> str:
    on_macos = sys.platform == "darwin"
    if on_macos and isinstance(error, OSError) and error.errno == errno.EHOSTUNREACH:
        return (
            f"{_CHECK} macOS also says this to a program without the Local Network permission: "
            "allow the runner under Privacy & Security, Local Network, or run it as a daemon."
        )
    return _CHECK
