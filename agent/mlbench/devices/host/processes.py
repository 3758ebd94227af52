"""Finds and ends the host's processes that belong to a run."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

_MOST_ROUNDS = 100
_FEW = 200


@dataclass(frozen=True)
class _Process:
    pid: int
    parent: int
    group: int
    """Its session on Linux, and its process group elsewhere."""
    environment: bytes


def end_marked(marker: str, leader: int | None = None, *, brief: bool = False) -> None:
    """Kills what has the marker in its environment or is in `leader`'s session, and their kin.

    After a `brief` run, process ids cannot have gone full circle, so few need a look.
    """
    found: set[int] = set()
    word = marker.encode()
    # Stopped first, so that none forks behind our back or loses the parent that gives it away.
    for _ in range(_MOST_ROUNDS):
        kin = found | ({leader} if leader else set())
        fresh = {
            process.pid
            for process in _processes(leader if brief else None)
            if word in process.environment or process.parent in kin or process.group in kin
        } - found
        if not fresh:
            break
        _signal(fresh, signal.SIGSTOP)
        found |= fresh
    _signal(found, signal.SIGKILL)


def _signal(pids: set[int], number: int) -> None:
    for pid in pids - {os.getpid()}:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _processes(since: int | None) -> Iterator[_Process]:
    return _from_proc(since) if os.path.exists("/proc/self/environ") else from_ps()


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _from_proc(since: int | None) -> Iterator[_Process]:
    newest = int((_read("/proc/loadavg").split() or [b"0"])[-1])
    if since is not None and 0 <= newest - since < _FEW:
        pids = list(range(since, newest + 1))
    else:
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    for pid in pids:
        if fields := _read(f"/proc/{pid}/stat").rpartition(b")")[2].split():
            yield _Process(pid, int(fields[1]), int(fields[3]), _read(f"/proc/{pid}/environ"))


def from_ps() -> Iterator[_Process]:
    """For macOS, which has no /proc. The BSD option `e` adds the environment to the command."""
    # One -o each, since a BSD ps may take all that follows `=` as the heading.
    command = ["ps", "axeww", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "command="]
    for line in subprocess.run(command, capture_output=True, check=False).stdout.splitlines():
        fields = line.split(None, 3)
        if len(fields) == 4 and all(field.isdigit() for field in fields[:3]):
            yield _Process(int(fields[0]), int(fields[1]), int(fields[2]), fields[3])
