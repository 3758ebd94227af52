"""Takes GitHub's token from the environment, out of sight of the processes that stages start."""

import os
import sys
from contextlib import suppress

from mlbench.base.secrets import without_tokens

_SOURCES = ("MLBENCH_GITHUB_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_PR_SET_DUMPABLE = 4


def take_token() -> str:
    """The first source that is set wins even when empty, which is how to ask for no token."""
    hide_tokens()
    return next((os.environ[name].strip() for name in _SOURCES if name in os.environ), "")


def hide_tokens() -> None:
    """Leaves the tokens only in Python's `os.environ`, where masking looks for them."""
    harmless = without_tokens(os.environ)
    holders = [name for name, value in os.environ.items() if value and name not in harmless]
    if holders:
        with suppress(ImportError):  # a Python built without ctypes
            _close_process_memory(holders)
    for name in holders:
        os.unsetenv(name)  # so that no helper program, such as the adb server, inherits it


def _close_process_memory(names: list[str]) -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_void_p
    for name in names:
        # /proc/PID/environ shows the memory in which a variable arrived, even once it is unset.
        if address := libc.getenv(os.fsencode(name)):
            ctypes.memset(address, ord("*"), len(ctypes.string_at(address)))
    if sys.platform == "linux":
        # Only root may now read this process's memory or attach to it.
        libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))
