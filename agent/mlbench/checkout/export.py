"""Writes the files of a commit, and of its submodules, into a folder."""

import posixpath
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mlbench.base.cause import CaseFault
from mlbench.base.git import GitError
from mlbench.checkout.repository import Repository, reason_of

_ACCESS = r"^(http|url|credential|protocol)\.|^core\.sshcommand$"
_WHOLE_TREE = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "index.sparse=false", "-c", "submodule.recurse=false"),
)


def export(repository: Repository, commit: str, folder: Path) -> None:
    """As a checkout would, so with LFS files, which `git archive` and its attributes may lose."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="mlbench-export-") as scratch:
        repository.ask(
            *(*_WHOLE_TREE, "read-tree", "--reset", "-u", commit),
            GIT_DIR=repository.ask("rev-parse", "--absolute-git-dir"),
            GIT_WORK_TREE=str(folder),
            GIT_INDEX_FILE=f"{scratch}/index",
        )
        for number, (path, pinned) in enumerate(submodules_of(repository, commit)):
            spare = Path(scratch, str(number))
            if holder := _holder(repository, commit, path, pinned, spare):
                export(holder, pinned, folder / path)


def submodules_of(repository: Repository, commit: str) -> Iterator[tuple[str, str]]:
    """The path of each, and the commit at which it is pinned."""
    for record in repository.records("ls-tree", "-r", "-d", "-z", "--full-tree", commit):
        if record.startswith("160000 "):
            about, _, path = record.partition("\t")
            yield path, about.split()[2]


def _holder(
    parent: Repository, commit: str, path: str, pinned: str, spare: Path
) -> Repository | None:
    """A repository that has the submodule's commit. None for one that git would leave empty."""
    listed = _settings(parent, r"^submodule\.", "--blob", f"{commit}:.gitmodules")
    keys = (key.removesuffix(".path") for key, at in listed if key.endswith(".path") and at == path)
    key = next(keys, "")
    places = [parent.top / path / ".git"]
    if key and ".." not in (name := key.removeprefix("submodule.")).split("/"):
        places.append(parent.git_folder() / "modules" / name)
    for place in filter(Path.exists, places):
        local = Repository(place.parent)
        if place.name != ".git":  # its work tree may be gone, which git takes amiss
            local = Repository(place, {"GIT_DIR": str(place), "GIT_WORK_TREE": str(place)})
        if local.known(pinned):
            return local
    settings = dict(listed) | dict(_settings(parent, r"^submodule\."))
    if not key or settings.get(f"{key}.update") == "none":
        return None
    # The address may have changed since, in either direction.
    written = (each.get(f"{key}.url") for each in (settings, dict(listed)))
    urls = list(dict.fromkeys(_absolute(parent, url) for url in written if url))
    return _fetched(parent, urls, path, pinned, spare)


def _fetched(parent: Repository, urls: list[str], path: str, pinned: str, at: Path) -> Repository:
    """A repository of our own, which logs in as the user's does."""
    at.mkdir()
    access = _settings(parent, _ACCESS, "--local", "--includes")
    env = {**parent.env, "GIT_DIR": str(at), "GIT_WORK_TREE": str(at)}
    Repository(at).ask("init", "--quiet", "--bare", "--template=")
    own, said = Repository(at, env).with_settings(access), "it has no address"
    for url in urls:
        # Some servers give only what a branch names.
        for wanted, depth in ((pinned, "--depth=1"), ("refs/heads/*:refs/fetched/*", "")):
            try:
                own.fetch(url, wanted, depth=depth)
            except GitError as error:
                said = reason_of(error)
            if own.known(pinned):
                return replace(own, url=url)
    for url in urls[:1]:
        own.require_reachable(url)
    raise CaseFault(
        "checkout",
        f"the submodule {path} is pinned at {pinned[:12]}, which cannot be fetched: {said}.",
        "Push that commit, or pin another.",
    )


def _absolute(parent: Repository, url: str) -> str:
    """A relative address starts at that of the repository which holds the submodule."""
    if not url.startswith(("./", "../")):
        return url
    start = parent.url or parent.answer("config", f"remote.{parent.remote()}.url")
    start, url = (start or str(parent.top)).rstrip("/"), posixpath.normpath(url)
    joint = "/"
    while url.startswith("../"):
        cut = max(start.rfind("/"), start.rfind(":"), 0)
        start, joint, url = start[:cut], start[cut : cut + 1], url.removeprefix("../")
    return start + joint + url


def _settings(repository: Repository, pattern: str, *where: str) -> list[tuple[str, str]]:
    found = repository.answer("config", *where, "-z", "--get-regexp", pattern)
    return [record.partition("\n")[::2] for record in found.split("\0") if record]
