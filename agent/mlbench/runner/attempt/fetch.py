"""Brings files from a work folder to the host: for the checks, and for `pull`."""

import mmap
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlbench.base import globs, limits
from mlbench.base.files import link_or_copy, write_text
from mlbench.base.secrets import token_values
from mlbench.devices.protocol import Entry, Workspace
from mlbench.results.folder import FILES
from mlbench.results.secrets import INTERMEDIATE, mark_of

_WINDOW = 16 * limits.MIB


def named_by(patterns: Iterable[str], entries: Sequence[Entry]) -> list[Entry]:
    """The files and folders that the globs name, with all below them."""
    paths = [entry.path for entry in entries if entry.kind != "other"]
    wanted = {path for pattern in patterns for path in globs.covered(pattern, paths)}
    return [entry for entry in entries if entry.path in wanted]


def fetch(workspace: Workspace, entries: Sequence[Entry], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if entries:
        workspace.pull(entries, folder)


def keep(
    workspace: Workspace, entries: Sequence[Entry], folder: Path, fetched: Path | None
) -> None:
    """What is already under `fetched` does not cross the cable again."""
    here = {e.path for e in entries if fetched and e.kind == "file" and (fetched / e.path).exists()}
    fetch(workspace, [entry for entry in entries if entry.path not in here], folder)
    for path in here:
        assert fetched is not None
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        link_or_copy(fetched / path, folder / path)
    if tokens := [token.encode(errors="surrogateescape") for token in token_values()]:
        for entry in entries:
            if entry.kind == "file":
                _mask(folder / entry.path, tokens)


def mark_intermediate(published: bool | Sequence[str], pulled: Sequence[Entry], case: Path) -> None:
    """`published` is the stage's `artifact`."""
    if published is not True:
        kept = set(named_by(published or (), pulled))
        files = (entry for entry in pulled if entry.kind == "file" and entry not in kept)
        write_text(case / INTERMEDIATE, "\n".join(mark_of(f"{FILES}/{e.path}") for e in files))


def _mask(path: Path, tokens: Sequence[bytes]) -> None:
    """Overwrites each token with as many stars, so that the file's layout stays."""
    mode, size = path.stat().st_mode, path.stat().st_size
    path.chmod(mode | 0o600)
    with path.open("r+b") as file:
        for start in range(0, size, _WINDOW):
            length = min(_WINDOW + len(tokens[0]), size - start)
            with mmap.mmap(file.fileno(), length, offset=start) as data:
                for token in tokens:
                    at = -1
                    while (at := data.find(token, at + 1)) >= 0:
                        data[at : at + len(token)] = b"*" * len(token)
    path.chmod(mode)
