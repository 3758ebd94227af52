"""`--baseline auto`: this job's results from the latest successful run on the base branch."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any
from urllib.parse import quote

from mlbench.base.errors import Cancelled
from mlbench.base.secrets import masked
from mlbench.github.api.artifacts import READ, stored_results
from mlbench.github.api.client import Client, GitHubError
from mlbench.github.event import BRANCH_EVENTS, Event, current_event, dig
from mlbench.github.settings import Names, Publishing
from mlbench.metrics.baseline import Baseline
from mlbench.results.run import RunResult

_PATIENCE_SECONDS = 5
_RUNS_SEARCHED = 10


def fetch_baseline(name: str, publishing: Publishing) -> Baseline:
    """Without a baseline, the result says why there is none."""
    event = current_event()
    if not (publishing.token and event.base_branch):
        return Baseline(None, "`baseline: auto` needs a GitHub workflow and its token.")
    try:
        client = Client(event, publishing.token, patience=_PATIENCE_SECONDS, rate_wait=10)
        with closing(client):
            return _search(client, event, Names.of(name, publishing))
    except Cancelled:  # from the signal handler
        raise
    except Exception as error:  # whatever GitHub or a proxy does, the run goes on
        return Baseline(None, masked(f"the baseline was not fetched: {error}"))


def _search(client: Client, event: Event, names: Names) -> Baseline:
    absent = f"no run on {event.base_branch} has succeeded yet."
    for run in _base_runs(client, event):
        listed = client.pages(f"actions/runs/{run}/artifacts", READ, "artifacts")
        # A job that was run again leaves two artifacts of one name, and the later one counts.
        ours = {
            artifact["name"]: artifact
            for artifact in sorted(listed, key=lambda artifact: artifact["id"])
            if names.owns_artifact(artifact["name"])
        }
        if not ours:
            absent = (
                f"no recent successful run on {event.base_branch} has the artifact "
                f"{names.artifact()}."
            )
            continue
        if merged := ours.get(names.artifact()):  # one download in place of one for each shard
            ours = {merged["name"]: merged}
        try:
            if not any(artifact["expired"] for artifact in ours.values()):
                parts = [stored_results(client, artifact["id"]) for artifact in ours.values()]
                return Baseline(_joined(parts))
        except GitHubError as error:
            if error.status != 410:
                raise
        return Baseline(None, f"the artifact of run {run} on {event.base_branch} has expired.")
    return Baseline(None, absent)


def _base_runs(client: Client, event: Event) -> Iterator[int]:
    """Newest first: the runs of this workflow, then of others, which may use the same label."""
    workflow = re.search(r"/workflows/([^/]+?\.ya?ml)@", os.environ.get("GITHUB_WORKFLOW_REF", ""))
    lists = [f"actions/workflows/{quote(workflow[1])}/runs"] if workflow else []
    seen = {event.run_id}
    for path in [*lists, "actions/runs"]:
        runs = client.pages(path, READ, "workflow_runs", branch=event.base_branch, status="success")
        trusted = (run for run in runs if _tested_the_base(run, event))
        try:
            for run in islice(
                (run for run in trusted if str(run["id"]) not in seen), _RUNS_SEARCHED
            ):
                seen.add(str(run["id"]))
                yield run["id"]
        except GitHubError as error:
            if error.status != 404 or path not in lists:  # 404: the workflow is new
                raise


def _tested_the_base(run: Any, event: Event) -> bool:
    """A fork's branch can have the base branch's name, so the name alone proves nothing."""
    return (
        dig(run, "event") in BRANCH_EVENTS
        and dig(run, "conclusion") == "success"
        and dig(run, "head_branch") == event.base_branch
        and str(dig(run, "head_repository.full_name")).lower() == event.repository.lower()
    )


def _joined(shards: list[RunResult]) -> RunResult:
    """All shards count, because a case may have moved to another since."""
    cases = {case.id: case for shard in shards for case in shard.cases}
    return shards[0].model_copy(update={"cases": list(cases.values()), "shard": None})
