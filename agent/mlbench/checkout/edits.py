"""What a work tree holds that its last commit does not."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mlbench.base.files import digest_of_file, remove_tree
from mlbench.base.output_folder import INDEX
from mlbench.checkout.repository import Repository

# Unlike `git diff`, this does not write the index anew.
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=none")


@dataclass(frozen=True)
class Edits:
    paths: tuple[str, ...]
    copies: Path
    """Holds each path that was not deleted, so that a later edit cannot slip past `digest`."""
    digest: str

    def apply(self, folder: Path) -> None:
        for path in self.paths:
            if not any(above.is_symlink() for above in _folders_above(folder, path)):
                _remove(folder / path)
        for path in self.paths:
            if os.path.lexists(self.copies / path) and not _is_folder(self.copies / path):
                _copy(self.copies / path, folder / path)


def edits_of(repository: Repository, copies: Path, leave_out: tuple[Path, ...]) -> Edits | None:
    """Changed, deleted and new files, but for those that git ignores and those of results."""
    top, digest = repository.top, hashlib.sha256()
    if not (paths := sorted(set(_edited(repository, leave_out)))):
        return None
    for path in paths:
        state, copy = "deleted", copies / path
        through_link = any(above.is_symlink() for above in _folders_above(top, path))
        if not through_link and ((top / path).is_symlink() or (top / path).is_file()):
            _copy(top / path, copy)
            state = (
                f"link {os.readlink(copy)}"
                if copy.is_symlink()
                else f"{copy.stat().st_mode & 0o100} {digest_of_file(copy)}"
            )
        digest.update(os.fsencode(f"{path}\0{state}\0"))
    return Edits(tuple(paths), copies, digest.hexdigest())


def _edited(repository: Repository, leave_out: tuple[Path, ...]) -> Iterator[str]:
    top = repository.top
    yield from _unwatched(repository)
    records = repository.records(*_STATUS)
    for path in (record[3:] for record in records if not record.startswith("??")):
        if _is_folder(top / path) and (top / path / ".git").exists():
            yield path  # a submodule: all that was pinned gives way to what is there
            yield from (f"{path}/{each}" for each in _all_files(Repository(top / path)))
        else:
            yield path
    for path in (record[3:] for record in records if record.startswith("??")):
        above = _folders_above(top, path)
        ours = any(each in leave_out or (each / INDEX).is_file() for each in above)
        if not ours and not path.endswith("/"):  # which is another repository
            yield path


def _unwatched(repository: Repository) -> Iterator[str]:
    """`git status` passes over these. One that a sparse checkout left out is not deleted."""
    for record in repository.records("ls-files", "-v", "-z"):
        mark, path = record[0], repository.top / record[2:]
        if (mark == "h" or (mark in "Ss" and os.path.lexists(path))) and not _is_folder(path):
            yield record[2:]


def _all_files(repository: Repository) -> Iterator[str]:
    yield from repository.records("ls-files", "--recurse-submodules", "-z")
    yield from repository.records("ls-files", "--others", "--exclude-standard", "-z")


def _folders_above(top: Path, path: str) -> list[Path]:
    return [top / parent for parent in Path(path).parents][:-1]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(path: Path) -> None:
    if _is_folder(path):
        remove_tree(path)
    elif os.path.lexists(path):
        path.unlink()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target, follow_symlinks=False)
