"""What running a case's command means on every kind of device."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mlbench.base.cause import CaseFault

MARKER = "MLBENCH_RUN"
"""In the environment of every process of a run, so that none can outlive it unseen."""

PROBE_BYTES = 32768
"""A disk that cannot take this much after a command is full, and may have cut its files short."""

KILLED = 137
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_command(script: str, env: Mapping[str, str]) -> None:
    """Refuses what no shell can be given."""
    for name, value in env.items():
        if not _NAME.fullmatch(name):
            message = f'"{name}" cannot be the name of an environment variable.'
            raise CaseFault("command", message, "Use letters, digits and underscores.")
        if "\0" in value:
            raise CaseFault("command", f"the value of {name} holds a NUL character.", "Remove it.")
    if "\0" in script:
        raise CaseFault("command", "the command holds a NUL character.", "Remove it.")


def folder_name(label: str) -> str:
    """A part of a work folder's name that any tool takes as it is."""
    return re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")[:40] or "case"


def try_writing(folder: Path) -> None:
    """A new file, since a disk can lack inodes as well as space."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(PROBE_BYTES))
