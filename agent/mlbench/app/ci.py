"""Which commit is tested, by the CI system's variables and by git."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from mlbench.base.git import GitError, git

# GitHub, GitLab, Jenkins, Buildkite, CircleCI, Azure Pipelines, Bitbucket, TeamCity.
_COMMIT_VARIABLES = (
    *("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT", "BUILDKITE_COMMIT", "CIRCLE_SHA1"),
    *("BUILD_SOURCEVERSION", "BITBUCKET_COMMIT", "BUILD_VCS_NUMBER"),
)


@dataclass(frozen=True)
class Revision:
    commit: str
    """As the CI system names it, or else the checkout's."""
    checkout: str = ""
    committed: str = ""


def revision_of(root: Path, ask_ci: bool = True) -> Revision:
    named = (os.environ.get(name, "") for name in _COMMIT_VARIABLES if ask_ci)
    commit = next((value for value in named if value not in ("", "HEAD")), "")
    with suppress(GitError, ValueError, OverflowError):
        head, seconds = git(
            root, "log", "-1", "--no-show-signature", "--format=%H %ct", "--"
        ).split()
        when = datetime.fromtimestamp(int(seconds), timezone.utc).isoformat()
        return Revision(commit or head, head, when if commit in ("", head) else "")
    return Revision(commit)
