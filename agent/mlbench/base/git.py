"""Asks git."""

import os
import subprocess
from pathlib import Path

_SECONDS = 60


class GitError(Exception):
    """Holds what git said, which may be nothing."""


def _trusted(folder: Path) -> list[str]:
    """A job's container runs as another user than the one who checked out, which git refuses."""
    if not (workspace := os.environ.get("GITHUB_WORKSPACE")):
        return []
    top, folder = Path(workspace).resolve(), folder.resolve()
    inside = (each for each in (folder, *folder.parents) if each.is_relative_to(top))
    return [word for each in inside for word in ("-c", f"safe.directory={each}")]


def git(folder: Path, *arguments: str) -> str:
    """The output, less its last newline."""
    try:
        done = subprocess.run(
            ["git", *_trusted(folder), *arguments],
            cwd=folder,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")
