"""Where the runner's caches lie, and which parts of the stage cache this run may write and read."""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.secrets import protect
from mlbench.base.spec import Size
from mlbench.github.event import BRANCH_EVENTS, current_event, dig, read_payload
from mlbench.plan.case import Case
from mlbench.runner.downloads.cache import DownloadCache
from mlbench.runner.downloads.download import downloads_of
from mlbench.runner.stage_cache.store import Store

# The variables of a pull request's number, the branch, and the branch that it may read from.
_OTHER_SYSTEMS = (
    ("CI_MERGE_REQUEST_IID", "CI_COMMIT_REF_NAME", "CI_DEFAULT_BRANCH"),
    ("CHANGE_ID", "BRANCH_NAME", "CHANGE_TARGET"),
    ("BUILDKITE_PULL_REQUEST", "BUILDKITE_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH"),
    ("CIRCLE_PULL_REQUEST", "CIRCLE_BRANCH", ""),
    ("SYSTEM_PULLREQUEST_PULLREQUESTID", "BUILD_SOURCEBRANCH", "SYSTEM_PULLREQUEST_TARGETBRANCH"),
    ("BITBUCKET_PR_ID", "BITBUCKET_BRANCH", "BITBUCKET_PR_DESTINATION_BRANCH"),
)


def cache_folder() -> Path:
    import platformdirs

    given = os.environ.get("MLBENCH_CACHE_DIR")
    return Path(given).resolve() if given else platformdirs.user_cache_path("mlbench")


def stage_cache() -> Store | None:
    """None when its size is set to 0."""
    most_bytes = _size_in("MLBENCH_CACHE_SIZE", limits.STAGE_CACHE_BYTES)
    return Store(cache_folder() / "stages", scopes(), most_bytes) if most_bytes else None


def download_cache(cases: Iterable[Case]) -> DownloadCache:
    """From here on, the secrets in their headers are masked."""
    if not (downloads := {download for case in cases for download in downloads_of(case)}):
        return DownloadCache()
    for secret in {secret for download in downloads for secret in download.secrets()}:
        protect({"header": secret}, declared=["header"])
    most_bytes = _size_in("MLBENCH_DOWNLOAD_CACHE_SIZE", limits.DOWNLOAD_CACHE_BYTES)
    return DownloadCache(cache_folder() / "downloads", most_bytes)


def _size_in(variable: str, default: int) -> int:
    size = os.environ.get(variable) or default
    try:
        return int(TypeAdapter(Size).validate_python(size))
    except ValidationError:
        raise InputError(f'{variable} is "{size}".', "Write a form such as 20GiB.") from None


def scopes() -> list[str]:
    """The one to write, and then the others to read. Only a branch's own runs write to it."""
    variable = os.environ.get
    if given := variable("MLBENCH_CACHE_SCOPES", "").split():
        return given
    if any(map(variable, ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_BASE_REF"))):
        return _on_github()
    for pull, branch, trusted in _OTHER_SYSTEMS:
        number = variable(pull, "").replace("false", "")
        if number or variable(branch):
            own = f"pull {number}" if number else f"branch {variable(branch)}"
            return [own, *([f"branch {variable(trusted)}"] if variable(trusted) else [])]
    return ["local"]


def _on_github() -> list[str]:
    event, variable = current_event(), os.environ.get
    if variable("GITHUB_EVENT_NAME") in BRANCH_EVENTS:
        own = variable("GITHUB_REF") or f"refs/heads/{variable('GITHUB_REF_NAME')}"
    else:
        own = f"pull {event.pull_request or event.head or event.commit}"
    trusted = (event.base_branch, dig(read_payload(), "repository.default_branch"))
    names = [own, *(f"refs/heads/{branch}" for branch in trusted if branch)]
    return [f"{event.repository} {name}" for name in dict.fromkeys(names)]
