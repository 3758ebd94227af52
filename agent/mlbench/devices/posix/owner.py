"""Names sessions so that a later run can tell whose they were."""

import hashlib
import os
import platform
import re
import secrets
from functools import cache
from pathlib import Path

_SESSION = re.compile(r"([0-9a-f]{8})-(\d{1,7})-[0-9a-f]{8}")
_open_here: set[str] = set()


@cache
def _machine() -> str:
    """Equal for exactly those processes that can see each other's ids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        identity = boot + os.readlink("/proc/self/ns/pid")
    except OSError:
        identity = f"{platform.node()} {Path.home().stat().st_ino}"
    return hashlib.sha256(identity.encode()).hexdigest()[:8]


def new_session() -> str:
    name = f"{_machine()}-{os.getpid()}-{secrets.token_hex(4)}"
    _open_here.add(name)
    return name


def give_up(session: str) -> None:
    _open_here.discard(session)


def is_session(name: str) -> bool:
    return _SESSION.fullmatch(name) is not None


def is_orphan(session: str) -> bool:
    """Whether its owner is known to be gone, which a device behind a cut link cannot tell."""
    machine, pid, _ = session.split("-")
    if machine != _machine():
        return False
    if int(pid) == os.getpid():
        return session not in _open_here
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
