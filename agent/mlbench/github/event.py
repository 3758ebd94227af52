"""Which repository, commit and pull request a workflow run is about."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlbench.base.errors import InputError
from mlbench.base.text import read_json

BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")
"""Under any other, such as pull_request_target or workflow_run, a run that GitHub files under a
branch may test a pull request's code."""


@dataclass(frozen=True)
class Event:
    api_url: str
    repository: str
    commit: str
    """The head of the pull request. A check on its merge commit would never show."""
    pull_request: int | None = None
    head: str = ""
    """`owner:branch`, by which to find a pull request that the event does not name."""
    base_branch: str = ""
    from_fork: bool = False
    run_id: str = ""
    """The run that tested: under `workflow_run`, the one that set this one off."""
    run_url: str = ""
    from_comment: bool = False
    """A comment on the pull request set the run off, and `commit` is the default branch's."""

    @property
    def run_link(self) -> str:
        return self.run_url and f"[Workflow run and artifacts]({self.run_url})"


def current_event() -> Event:
    variable = os.environ.get
    payload = read_payload()
    repository = variable("GITHUB_REPOSITORY", "")
    pull, run = dig(payload, "pull_request"), dig(payload, "workflow_run")
    head_repository = dig(pull, "head.repo.full_name") or dig(run, "head_repository.full_name")
    run_id = str(dig(run, "id") or variable("GITHUB_RUN_ID", ""))
    server = variable("GITHUB_SERVER_URL", "").rstrip("/")
    number = dig(pull, "number") or (
        dig(payload, "issue.pull_request") and dig(payload, "issue.number")
    )
    owner, branch = dig(run, "head_repository.owner.login"), dig(run, "head_branch")
    base = dig(pull, "base.ref") or variable("GITHUB_BASE_REF")
    base = base or dig(payload, "merge_group.base_ref") or dig(payload, "repository.default_branch")
    return Event(
        api_url=variable("GITHUB_API_URL", "").rstrip("/"),
        repository=repository,
        commit=str(dig(pull, "head.sha") or dig(run, "head_sha") or variable("GITHUB_SHA", "")),
        pull_request=number if isinstance(number, int) else None,
        head=f"{owner}:{branch}" if owner and branch else "",
        base_branch=str(base or variable("GITHUB_REF_NAME", "")).removeprefix("refs/heads/"),
        from_fork=bool(pull and head_repository and head_repository != repository),
        from_comment=bool(number and not pull),
        run_id=run_id,
        run_url=f"{server}/{repository}/actions/runs/{run_id}" if server and run_id else "",
    )


def read_payload() -> Any:
    if path := os.environ.get("GITHUB_EVENT_PATH"):
        with suppress(InputError):
            return read_json(Path(path))
    return None


def dig(data: Any, path: str) -> Any:
    """The value under a dotted path of GitHub's JSON, or None where any step is missing."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def is_commit(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", text) is not None
