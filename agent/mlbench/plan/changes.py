"""Leaves out the cases whose `paths` a change does not touch."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from mlbench.base import globs
from mlbench.base.errors import InputError
from mlbench.base.git import GitError, git
from mlbench.base.text import one_line
from mlbench.manifest.mistakes import ManifestError, Mistake
from mlbench.plan.case import Case
from mlbench.plan.inputs import named_paths
from mlbench.plan.selection import with_followers, with_needs

_SUBMODULES = "--ignore-submodules=untracked"  # overrides an `ignore = all` in .gitmodules


def changed_files(root: Path, reference: str) -> list[Path]:
    """What differs between the work tree and the commit where it branched off `reference`."""
    try:
        top = Path(git(root, "rev-parse", "--show-toplevel"))
        fork = git(top, "merge-base", "--end-of-options", reference, "HEAD")
        names = git(top, "diff", "--name-only", "--no-renames", _SUBMODULES, "-z", fork)
        names += git(top, "ls-files", "--others", "--exclude-standard", "-z")
    except GitError as error:
        if "safe.directory" in str(error):
            raise InputError(
                f"git does not trust the repository of {root}, which belongs to another user.",
                "If you do, run `git config --global --add safe.directory` with its top folder.",
            ) from None
        reason = one_line(str(error) or "no common commit", 200)
        raise InputError(
            f'git cannot tell what changed since "{reference}": {reason}.',
            "Fetch that history; in a workflow, give actions/checkout `fetch-depth: 0`.",
        ) from None
    return [top / name for name in names.split("\0") if name]


class _Change:
    def __init__(self, changed: Sequence[Path]) -> None:
        self._paths = [str(path).lstrip("/") for path in changed]
        self._with_parents = {str(each) for path in changed for each in (path, *path.parents)}
        # Git names a submodule or a link as a whole, and not the files in it.
        self._folders = [path for path in changed if path.is_dir()]

    def touches(self, pattern: Path) -> bool:
        return any(
            whole in self._with_parents
            or (glob.has_magic(whole) and globs.covered(whole, self._paths))
            or any(globs.leads_into(whole, folder) for folder in self._folders)
            for whole in {os.path.normpath(pattern), os.path.realpath(pattern)}
        )


def untouched(
    cases: Sequence[Case], root: Path, changed: Sequence[Path], shared: Sequence[Path] = ()
) -> list[Case]:
    """A case still runs when a running case needs it, or when the change reaches what it needs.

    `shared` are the files on which every case depends, such as the manifest.
    """
    change, removal = _Change(changed), _Change([path for path in changed if not path.exists()])
    lost_a_file = cache(lambda pattern: removal.touches(root / pattern))
    touches = cache(lambda pattern: change.touches(root / pattern))
    _refuse_stale(cases, cache(lambda each: touches(each) or bool(globs.on_host(root / each))))
    if any(touches(path.parent.resolve() / path.name) for path in shared):
        return []
    reaches = cache(
        lambda each: touches(each) or any(map(change.touches, _link_targets(root / each, root)))
    )
    touched = (
        case
        for case in cases
        if any(map(reaches, _inputs(case, root))) or any(map(lost_a_file, case.globs))
    )
    reached = set(with_followers(touched, cases))
    running = with_needs((case for case in cases if case in reached or not case.spec.paths), cases)
    kept = set(running)
    return [case for case in cases if case not in kept]


def _inputs(case: Case, root: Path) -> Iterator[str]:
    """What a case is planned from, pushes or compares with counts even when `paths` forgets it."""
    yield from case.spec.paths
    yield from case.reads
    for spec in filter(None, (case.spec, case.base)):
        yield from (push.source for push in spec.push if push.source)
        yield from (path for _, check in spec.each_check() for path in check.host_paths().values())
        # Not a folder, as in `make -C ${{ root }}`: `paths` says which part of that counts.
        yield from (str(path) for path in named_paths(spec, [root]) if not os.path.isdir(path))


def _link_targets(pattern: Path, root: Path) -> Iterator[Path]:
    """Where the links lead that the pattern matches, or that lie in a folder which it matches."""
    found, seen = list(globs.on_host(pattern)), set()
    for path in found:
        if (real := Path(os.path.realpath(path))) in seen:
            continue
        seen.add(real)
        if is_link := os.path.islink(path):
            yield real
        if os.path.isdir(real) and (not is_link or real.is_relative_to(root)):
            with suppress(OSError), os.scandir(real) as entries:
                found += [Path(each) for each in entries if each.is_symlink() or each.is_dir()]


def _refuse_stale(cases: Sequence[Case], matches_a_file: Callable[[str], bool]) -> None:
    mistakes = [
        Mistake(
            case.source.place("paths", index),
            f'"{pattern}" in `paths` matches no file, so no change to it could run the stage. '
            "Paths start at the manifest's folder, and `!` excludes nothing.",
        )
        for case in cases
        if not case.spec.skip
        for index, pattern in enumerate(case.spec.paths)
        if not matches_a_file(pattern)
    ]
    if mistakes:
        raise ManifestError(mistakes)
