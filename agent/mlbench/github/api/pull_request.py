"""Finds the pull request of an `issue_comment` event, whose payload names no commit of it."""

import os
from contextlib import closing, suppress
from pathlib import Path

from mlbench.base.git import GitError, git
from mlbench.github.api.client import Client, GitHubError
from mlbench.github.event import Event, dig

_READ = "pull-requests: read"
_PATIENCE_SECONDS = 5


def tested_head(client: Client, event: Event) -> str:
    """The pull request's head, if the checkout is that commit or its merge; else empty."""
    pull = client.get(f"pulls/{event.pull_request}", _READ)
    head = str(dig(pull, "head.sha"))
    for folder in (Path(), Path(os.environ.get("GITHUB_WORKSPACE", ""))):
        with suppress(GitError):
            commit = git(folder, "rev-parse", "HEAD")
            # A shallow clone hides the parents from every other command.
            header = git(folder, "cat-file", "commit", commit).partition("\n\n")[0].split("\n")
            parents = [line.split()[1] for line in header if line.startswith("parent ")]
            if head in (commit, *parents[1:]):
                return head
    return ""


def base_commit(event: Event, token: str) -> str | None:
    """None when GitHub does not tell, and then nothing is skipped."""
    with suppress(GitHubError), closing(Client(event, token, patience=_PATIENCE_SECONDS)) as client:
        base: str | None = dig(client.get(f"pulls/{event.pull_request}", _READ), "base.sha")
        return base
    return None
