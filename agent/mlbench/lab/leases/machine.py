"""The queue for a device among the processes and users of one machine.

Each device has a folder, and a lock on that folder is the lease. Each process in the queue keeps
a ticket in it locked, so the kernel frees both when the process dies. A ticket is an empty file
whose name says all, which also works on a full disk.
"""

import fcntl
import getpass
import hashlib
import os
import re
import secrets
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from mlbench.base.cause import LabFault
from mlbench.devices.capabilities import spelled_out

# Not $TMPDIR, which differs between users.
_DEFAULT_FOLDER = "/tmp/mlbench-leases"
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_HELD = "0"  # in place of the time of arrival, so that the holder sorts first


class MachinePlace:
    pause = 0.05

    def __init__(self, identity: str) -> None:
        self._path = folder_of(identity)
        self._signed = f"{secrets.token_hex(4)}.{signature()}"
        self._ticket = f"{time.time_ns():020}.{self._signed}"
        self._open = ExitStack()
        try:
            self._folder = self._open_folder()
            self._open.callback(os.close, self._folder)
            self._join()
        except OSError as error:
            self._open.close()
            raise self._unusable(error) from None

    def _open_folder(self) -> int:
        # Everyone may write to both, to make a queue and to clear away another user's dead tickets.
        if not self._path.parent.is_dir():
            self._path.parent.parent.mkdir(parents=True, exist_ok=True)
            _make_shared(self._path.parent, 0o1777)
        if not self._path.is_dir():
            _make_shared(self._path, 0o777)
        return os.open(self._path, _FOLDER_FLAGS)

    def _join(self) -> None:
        # Locked under another name first: an unlocked ticket counts as a dead one.
        draft = f".{self._ticket}"
        ticket = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, dir_fd=self._folder)
        self._open.callback(os.close, ticket)
        os.fchmod(ticket, 0o444)
        fcntl.flock(ticket, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._rename(draft, self._ticket)

    def _rename(self, old: str, new: str) -> None:
        os.rename(old, new, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        self._ticket = new

    def _unusable(self, error: OSError) -> LabFault:
        return LabFault(
            "lease-folder",
            f"cannot keep leases in {self._path.parent}: {error.strerror}.",
            "Set MLBENCH_LEASE_DIR to a folder that every user of the lab can write to.",
            transient=False,
        )

    def take(self) -> list[str]:
        try:
            tickets = _live_tickets(self._folder, but=self._ticket)
            if ahead := [_owner(ticket) for ticket in tickets if ticket < self._ticket]:
                return ahead
            fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._rename(self._ticket, f"{_HELD}.{self._signed}")
        except BlockingIOError:
            return ["another mlbench process"]
        except OSError as error:
            raise self._unusable(error) from None
        return []

    def contended(self) -> bool:
        with suppress(OSError):
            return bool(_live_tickets(self._folder, but=self._ticket))
        return False

    def intact(self) -> bool:
        return os.path.exists(self._path / self._ticket)

    def leave(self) -> None:
        with suppress(OSError):
            os.unlink(self._ticket, dir_fd=self._folder)
        self._open.close()


def signature() -> str:
    """Names this process to those who wait for it, in characters fit for a file name."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's uid often has no name
        user = str(os.getuid())
    parts = (user, socket.gethostname().partition(".")[0], os.environ.get("GITHUB_RUN_ID", ""))
    user, machine, run = (re.sub(r"[^\w-]", "_", part, flags=re.ASCII)[:40] for part in parts)
    return f"{user}@{machine}+pid+{os.getpid()}" + (f"+of+workflow+run+{run}" if run else "")


def queue_on_machine(identity: str) -> list[str]:
    """Who holds the device and who waits for it, without joining them."""
    with suppress(OSError), ExitStack() as stack:
        folder = os.open(folder_of(identity), _FOLDER_FLAGS)
        stack.callback(os.close, folder)
        return [_owner(ticket) for ticket in _live_tickets(folder)]
    return []


def folder_of(identity: str) -> Path:
    name = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:16]
    return Path(os.environ.get("MLBENCH_LEASE_DIR") or _DEFAULT_FOLDER).expanduser() / name


def _make_shared(path: Path, mode: int) -> None:
    """Makes a folder that no other user ever sees with our umask's rights."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.mkdir()
    draft.chmod(mode)
    try:
        _publish(draft, path)
    finally:
        with suppress(FileNotFoundError):
            draft.rmdir()


def _publish(draft: Path, path: Path) -> None:
    # A rename replaces an empty folder, and with it the lock of whoever has that one open.
    (draft / ".keep").touch()
    try:
        draft.rename(path)
    except OSError:
        (draft / ".keep").unlink()
        if not path.is_dir():
            raise


def _live_tickets(folder: int, but: str = "") -> list[str]:
    names = [name for name in os.listdir(folder) if name != but and not name.startswith(".")]
    return sorted(name for name in names if _is_alive(folder, name))


def _is_alive(folder: int, name: str) -> bool:
    try:
        ticket = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        return False
    try:
        fcntl.flock(ticket, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(ticket)
    with suppress(OSError):
        os.unlink(name, dir_fd=folder)
    return False


def _owner(ticket: str) -> str:
    return spelled_out(ticket.rpartition(".")[2])
