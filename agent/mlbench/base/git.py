"""Asks git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from mlbench.base.errors import MlbenchError


class GitError(MlbenchError):
    """Holds what git said, which may be nothing."""


def _trusted(folder: Path) -> list[str]:
    """A job's container runs as another user than the one who checked out, which git refuses."""
    if not (workspace := os.environ.get("GITHUB_WORKSPACE")):
        return []
    top, folder = Path(workspace).resolve(), folder.resolve()
    inside = (each for each in (folder, *folder.parents) if each.is_relative_to(top))
    return [word for each in inside for word in ("-c", f"safe.directory={each}")]


def git(
    folder: Path, *arguments: str, env: Mapping[str, str] | None = None, seconds: float = 60
) -> str:
    """The output, less its last newline. `env` takes the place of the environment."""
    try:
        done = subprocess.run(
            ["git", *_trusted(folder), *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return os.fsdecode(done.stdout).removesuffix("\n")
