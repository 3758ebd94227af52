"""Asks git."""

import os
import subprocess
from pathlib import Path

_SECONDS = 60


class GitError(Exception):
    """Holds what git said, which may be nothing."""


def git(folder: Path, *arguments: str) -> str:
    """The output, less its last newline."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")
