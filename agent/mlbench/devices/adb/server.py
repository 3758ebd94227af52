"""The adb server: reaches it, starts it if none runs, and asks it for its devices."""

import os
import re
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.base.secrets import without_tokens
from mlbench.base.text import one_line

ANSWER_S = 15.0
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
_STATES = (
    "device|offline|unauthorized|authorizing|connecting|recovery|rescue|sideload|bootloader|host"
    "|detached|unknown|no permissions"
)
# A serial may hold spaces, so it ends where a state begins.
_LINE = re.compile(
    rf"(?P<serial>.+?)\s+(?P<state>{_STATES})(?P<rest>(?: \S+:| \(| \d+-\d|;| *$).*)"
)
_starting = threading.Lock()

Address = tuple[str, int]


@dataclass(frozen=True)
class Listed:
    serial: str
    state: str
    model: str = ""


class Refusal(Exception):
    """The server's own words for why it would not serve a request."""


def server_address() -> Address:
    """From the variables that adb itself reads."""
    env = os.environ
    host = env.get("ANDROID_ADB_SERVER_ADDRESS") or env.get("ANDROID_ADB_SERVER_HOST")
    port = env.get("ANDROID_ADB_SERVER_PORT") or "5037"
    if chosen := env.get("ADB_SERVER_SOCKET"):
        if not chosen.startswith("tcp:"):  # a second server on a port would fight it for the phones
            message = f'mlbench cannot reach an adb server at "{one_line(chosen)}".'
            remedy = "Set ADB_SERVER_SOCKET to tcp:HOST:PORT, or unset it."
            raise LabFault("adb-server", message, remedy, transient=False)
        host, _, port = chosen.removeprefix("tcp:").rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 65536:
        message = f'"{one_line(port)}" is not a port for the adb server.'
        raise LabFault("adb-server", message, "Correct ANDROID_ADB_SERVER_PORT.", transient=False)
    return (host or _LOCAL_HOSTS[0]).strip("[]"), int(port)


def open_service(*requests: str, at: Address | None = None) -> socket.socket:
    """A socket on which the server has granted each request in turn.

    Not through adbutils, which takes a quarter of a short run to import, and whose connection
    restarts a slow server of another version.
    """
    with _reaching(at), ExitStack() as unless_granted:
        service = socket.create_connection(at or server_address(), ANSWER_S)
        unless_granted.enter_context(service)
        service.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for request in map(str.encode, requests):
            service.sendall(b"%04x%s" % (len(request), request))
            if (status := _read(service, 4)) != b"OKAY":
                raise Refusal(_read_text(service) if status == b"FAIL" else "closed")
        unless_granted.pop_all()
        return service


def query(request: str, at: Address | None = None) -> str:
    with open_service(request, at=at) as service, _reaching(at):
        return _read_text(service)


def _read_text(service: socket.socket) -> str:
    return _read(service, int(_read(service, 4), 16)).decode(errors="replace")


def _read(service: socket.socket, size: int) -> bytes:
    """Less only at the stream's end. A buffer would take the service's own first bytes."""
    data = b""
    while len(data) < size and (more := service.recv(size - len(data))):
        data += more
    return data


@contextmanager
def _reaching(at: Address | None) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        host, port = at or server_address()
        raise LabFault(
            "adb-server",
            f"the adb server at {host}:{port} does not answer: {error}.",
            "Check it with `adb devices`.",
        ) from None


def ensure_server() -> None:
    """Never restarts a running server, which would cut off everyone who uses it."""
    host, port = server_address()
    with _starting:
        try:
            socket.create_connection((host, port), ANSWER_S).close()
        except ConnectionRefusedError:
            if host in _LOCAL_HOSTS:
                _start_server(port)
        except OSError:
            return  # the first request reports it


def _start_server(port: int) -> None:
    import adbutils

    # The server outlives this job, so it must not look like one of the job's processes.
    env = without_tokens(os.environ)
    for name in ("RUNNER_TRACKING_ID", "MLBENCH_RUN", "ADB_SERVER_SOCKET"):
        env.pop(name, None)
    try:
        subprocess.run(
            [adbutils.adb_path(), "-P", str(port), "start-server"],
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=ANSWER_S,
            start_new_session=True,
            check=False,  # another process may have started one just now
        )
    except (adbutils.AdbError, OSError):
        raise LabFault(
            "no-adb",
            "no adb server runs, and there is no adb to start one.",
            "Install Android's platform tools, and put adb on PATH.",
            transient=False,
        ) from None
    except subprocess.TimeoutExpired:
        message = "the adb server did not start."
        raise LabFault("adb-server", message, "Run `adb start-server` to see why.") from None


def parse_devices(text: str) -> list[Listed]:
    """Reads what `adb devices` prints, with or without `-l`."""
    listed = []
    for line in filter(None, map(_LINE.fullmatch, text.splitlines())):
        model = re.search(r" model:(\S+)", line["rest"])
        listed.append(Listed(line["serial"], line["state"], model[1] if model else ""))
    return listed


def list_devices(at: Address | None = None) -> list[Listed]:
    """Every device that the server knows, whatever its state."""
    if at is None:  # a second server that we started would fight the first for its phones
        ensure_server()
    try:
        return parse_devices(query("host:devices-l", at))
    except Refusal as refusal:
        message = f"the adb server would not list its devices: {refusal}."
        raise LabFault("adb-server", message, "Check it with `adb devices`.") from None
