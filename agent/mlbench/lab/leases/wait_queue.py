"""What the queue on this machine and the queue on a device have in common."""

import getpass
import os
import re
import socket
from typing import Protocol


class Line(Protocol):
    """Our place in a queue. It is given up when our process ends, however it ends."""

    pause: float
    """The longest time between two tries, in seconds."""

    def take(self) -> list[str]:
        """One try. Gives those ahead of us, the holder first, or nobody once it is ours."""

    def contended(self) -> bool:
        """Whether someone waits behind us."""

    def intact(self) -> bool:
        """Whether it has been ours ever since we took it."""

    def leave(self) -> None: ...


def signature() -> str:
    """Names this process to those who wait for it, in characters fit for a file name."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's uid often has no name
        user = str(os.getuid())
    parts = (user, socket.gethostname().partition(".")[0], os.environ.get("GITHUB_RUN_ID", ""))
    user, machine, run = (re.sub(r"[^\w-]", "_", part, flags=re.ASCII)[:40] for part in parts)
    return f"{user}@{machine}+pid+{os.getpid()}" + (f"+of+workflow+run+{run}" if run else "")


def spelled_out(signed: str) -> str:
    return re.sub(r"[^\w@-]", " ", signed, flags=re.ASCII)
