"""Shells on a phone, through the adb server."""

import contextlib
import re
import socket
import time

from mlbench.base.cause import LabFault
from mlbench.base.shell import join, quote
from mlbench.base.text import one_line
from mlbench.devices.adb import server
from mlbench.devices.adb.streams import ExecStream, FileStream, ShellStream
from mlbench.devices.posix.link import RELAY, Link, Stream
from mlbench.devices.posix.timed_stream import frozen, lost

_CHECK = "then check with `mlbench devices`."
_UNAUTHORIZED = (
    "unauthorized",
    "has not authorized this runner.",
    f"Accept the USB debugging prompt on its screen, {_CHECK}",
)
_NO_PERMISSIONS = (
    "no-permissions",
    "is plugged in, but the adb server may not open it.",
    f"Add a udev rule for it, put the runner's user in the group plugdev, {_CHECK}",
)
_LASTING_STATES = {"unauthorized": _UNAUTHORIZED, "no permissions": _NO_PERMISSIONS}
_WITNESS_S = 3.0
_NETWORK_SERIAL = re.compile(r"\S+:\d+")


def state_fault(serial: str, state: str) -> LabFault:
    """Why a listed phone that is not in the state `device` cannot be used."""
    if state in _LASTING_STATES:
        code, message, remedy = _LASTING_STATES[state]
        return LabFault(code, f"the phone {serial} {message}", remedy, transient=False)
    condition = "is offline" if state == "offline" else f'is in the state "{state}"'
    remedy = f"Replug or restart it, {_CHECK}"
    return LabFault("offline", f"the phone {serial} {condition}.", remedy)


class AdbLink(Link):
    kind = "adb"
    remedy = "Check the phone's cable and power, and `adb devices`."

    def __init__(self, serial: str, own_server: server.Address | None = None) -> None:
        self.address = serial
        self._server = own_server
        self._witness: socket.socket | None = None
        """An idle connection, which only the server that we started with can answer."""

    def connect(self) -> None:
        self.close()
        states = self._states()
        if self.address not in states and _NETWORK_SERIAL.fullmatch(self.address):
            with contextlib.suppress(server.Refusal):
                server.query(f"host:connect:{self.address}", self._server)
            states = self._states()
        if self.address not in states:
            others = one_line(", ".join(states), 200) or "no device"
            raise LabFault(
                "not-found",
                f"the adb server does not list {self.address}. It lists {others}.",
                f"Plug the phone in, turn on USB debugging, {_CHECK}",
            )
        if states[self.address] != "device":
            raise state_fault(self.address, states[self.address])
        try:
            features = server.query(f"host-serial:{self.address}:features", self._server).split(",")
        except server.Refusal as refusal:
            if "unknown host service" not in str(refusal):  # as servers before shell v2 say
                raise self._refused(refusal) from None
            features = []
        self.merges_stderr = "shell_v2" not in features
        self._witness = server.open_service(at=self._server)

    def _states(self) -> dict[str, str]:
        return {device.serial: device.state for device in server.list_devices(self._server)}

    def _refused(self, refusal: server.Refusal) -> LabFault:
        if "more than one" not in str(refusal):
            return lost(self)
        message = f"more than one phone has the serial {self.address}."
        remedy = "Give each its own serial, or unplug all but one."
        return LabFault("not-found", message, remedy, transient=False)

    def _service(self, name: str) -> socket.socket:
        asked = time.monotonic()
        try:
            return server.open_service(f"host:transport:{self.address}", name, at=self._server)
        except server.Refusal as refusal:
            raise self._refused(refusal) from None
        except LabFault:
            timed_out = time.monotonic() - asked >= server.ANSWER_S
            raise frozen(self) if timed_out else lost(self) from None

    def open(self) -> Stream:
        if self.merges_stderr:
            # This service runs on a raw terminal, which the pipe hides from the shell and commands.
            return ExecStream(self._service(f"exec:sh 2>&1 | {RELAY}"))
        return ShellStream(self._service("shell,v2,raw:exec sh"))

    def open_file(self, path: str) -> Stream:
        try:
            return FileStream(self._service("sync:"), path)
        except OSError:
            raise lost(self) from None

    def ping(self) -> None:
        """The daemon grants this itself, so no process starts beside a timed command."""
        self._service("sync:").close()

    def outage(self) -> LabFault | None:
        # Asked, not just looked at: a server that is told to quit drops its phones first.
        with contextlib.suppress(OSError):
            if self._witness:
                self._witness.settimeout(_WITNESS_S)
                self._witness.sendall(b"000chost:version")
                if self._witness.recv(1):
                    return None
        return LabFault(
            "adb-server",
            "the adb server was restarted, or has stopped answering.",
            "Look for a second version of adb on the runner, or a job that runs `adb kill-server`.",
        )

    def shell_command(self, folder: str) -> str:
        adb = (
            ["adb", "-H", self._server[0], "-P", str(self._server[1])] if self._server else ["adb"]
        )
        return join([*adb, "-s", self.address, "shell", "-t", f"cd {quote(folder)} && exec sh"])

    def close(self) -> None:
        """Each stream is a connection of its own, and the server stays for others."""
        witness, self._witness = self._witness, None
        if witness:
            witness.close()
