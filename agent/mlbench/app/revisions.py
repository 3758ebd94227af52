"""Finds the commits that the stages' `checkout` name."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mlbench.base.errors import InputError
from mlbench.checkout.edits import edits_of
from mlbench.checkout.names import BASE, HEAD
from mlbench.checkout.repository import Repository
from mlbench.checkout.trees import Tree, Trees
from mlbench.github.event import current_event, dig, is_commit, read_payload
from mlbench.manifest.mistakes import ManifestError, Mistake
from mlbench.plan.case import Case

# What a pull request is to be merged into: GitLab, GitHub, Jenkins, Buildkite, Azure, Bitbucket.
_TARGET_VARIABLES = (
    *("CI_MERGE_REQUEST_DIFF_BASE_SHA", "GITHUB_BASE_REF", "CHANGE_TARGET"),
    *("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "SYSTEM_PULLREQUEST_TARGETBRANCH"),
    "BITBUCKET_PR_DESTINATION_BRANCH",
)


@dataclass(frozen=True)
class Checkouts:
    repository: Repository
    commits: Mapping[str, str]
    """By the value of `checkout`."""

    def trees(self, scratch: Path, leave_out: tuple[Path, ...] | None) -> Trees:
        """`head` has the work tree's edits outside these folders, or with None has none."""
        edits = None
        if HEAD in self.commits and leave_out is not None:
            edits = edits_of(self.repository, scratch / "edits", leave_out)
        commits = set(self.commits.values())
        plain = {commit: Tree(self.repository, commit, scratch / commit) for commit in commits}
        trees = {name: plain[commit] for name, commit in self.commits.items()}
        if edits:
            trees[HEAD] = Tree(self.repository, self.commits[HEAD], scratch / HEAD, edits)
        return trees


def checkouts_of(
    cases: Iterable[Case], root: Path, base: str | None, head: str = "HEAD", token: str = ""
) -> Checkouts | None:
    """None if no case has a `checkout`."""
    askers = {
        spec.checkout: case
        for case in cases
        for spec in (case.spec, case.base)
        if spec and spec.checkout and not spec.skip
    }
    repository, commits = None, {}
    for name, case in askers.items():
        try:
            repository = repository or for_fetching(root, token)
            if name == BASE:
                commits[name] = repository.commit(base) if base else _base(repository, token)
            else:
                commits[name] = repository.commit(head if name == HEAD else name)
        except InputError as error:
            raise ManifestError([Mistake(case.source.place("checkout"), str(error))]) from None
    return Checkouts(Repository(repository.top), commits) if repository else None


def for_fetching(root: Path, token: str) -> Repository:
    """Use it only before stages run, as they could read the token from git's process."""
    return Repository.around(root).signed_in(os.environ.get("GITHUB_SERVER_URL", ""), token)


def _base(repository: Repository, token: str) -> str:
    payload, event, head = read_payload(), current_event(), repository.commit("HEAD")
    parents = repository.parents(head)
    if dig(payload, "pull_request.head.sha") in parents[1:]:  # GitHub's merge, onto the newest tip
        return repository.commit(parents[0])
    target = dig(payload, "pull_request.base.sha") or dig(payload, "merge_group.base_sha")
    if event.from_comment and token:
        from mlbench.github.api.pull_request import base_commit  # httpx is slow to import

        target = base_commit(event, token)
    if target:
        return repository.merge_base(repository.commit(str(target)), head)
    if branch := next(filter(None, map(os.environ.get, _TARGET_VARIABLES)), ""):
        return _fork(repository, branch, head)
    if default := dig(payload, "repository.default_branch"):  # a push, a schedule, or by hand
        if (fork := _fork(repository, str(default), head)) != head:
            return fork
        before = str(dig(payload, "before"))
        if is_commit(before) and before.strip("0") and not dig(payload, "forced"):
            return repository.commit(before)
    if payload is not None and parents:
        return repository.commit(parents[0])
    raise InputError(
        "there is no pull request here to say what `base` is.", "Give --base REF, such as main."
    )


def _fork(repository: Repository, branch: str, head: str) -> str:
    """The remote's branch counts, since a local one of that name may be old."""
    if not is_commit(branch) and (remote := repository.remote()):
        branch = f"{remote}/{branch.removeprefix('refs/heads/')}"
    return repository.merge_base(repository.commit(branch), head)
