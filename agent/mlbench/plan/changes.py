"""Leaves out the cases whose `paths` a change does not touch."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mlbench.base import globs
from mlbench.base.errors import InputError
from mlbench.base.text import one_line
from mlbench.plan.case import Case, Group
from mlbench.plan.selection import with_needs

_GIT_SECONDS = 60


def changed_files(root: Path, reference: str) -> list[Path]:
    """What differs between the work tree and the commit where it branched off `reference`."""
    top = Path(_git(root, reference, "rev-parse", "--show-toplevel").removesuffix("\n"))
    fork = _git(top, reference, "merge-base", "--end-of-options", reference, "HEAD").strip()
    names = _git(top, reference, "diff", "--name-only", "--no-renames", "-z", fork)
    names += _git(top, reference, "ls-files", "--others", "--exclude-standard", "-z")
    return [top / name for name in names.split("\0") if name]


def _git(folder: Path, reference: str, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, timeout=_GIT_SECONDS
        )
        if done.returncode == 0:
            return os.fsdecode(done.stdout)
        reason = done.stderr.decode(errors="replace").strip() or "no common commit"
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    raise InputError(
        f'git cannot tell what changed since "{reference}": {one_line(reason, 200)}.',
        "Fetch that history; in a workflow, give actions/checkout `fetch-depth: 0`.",
    )


def untouched(cases: Sequence[Case], root: Path, changed: Sequence[Path]) -> list[Case]:
    """A case still runs when a running case needs it, or when the change reaches what it needs."""
    paths = [str(path) for path in changed]

    @cache
    def touches(pattern: str) -> bool:
        whole = os.path.normpath(root / pattern)
        return bool(globs.covered(whole, (path.lstrip("/") for path in paths)))

    reached: set[Case] = set()

    @cache
    def reaches(group: Group) -> bool:
        return not reached.isdisjoint(group.cases)

    for case in cases:
        if any(map(touches, case.spec.paths)) or any(map(reaches, case.needs)):
            reached.add(case)
    running = with_needs((case for case in cases if case in reached or not case.spec.paths), cases)
    kept = set(running)
    return [case for case in cases if case not in kept]
