"""Commit statuses, for branch protection."""

import re

from mlbench.base import limits
from mlbench.github.api.client import Client, GitHubError
from mlbench.github.api.conclusion import Outcome
from mlbench.github.event import Event
from mlbench.reports.wording import safe_line

_DESCRIPTION_WIDTH = 140
_CONTEXT_WIDTH = 255
_FOUR_BYTE = re.compile("[\U00010000-\U0010ffff]")  # GitHub refuses these, emoji among them


def set_status(client: Client, event: Event, context: str, state: str, description: str) -> None:
    """A status replaces the last one of its context, so a retry doubles nothing that shows."""
    body = {
        "state": state,
        "context": _FOUR_BYTE.sub("?", safe_line(context, _CONTEXT_WIDTH)),
        "description": _FOUR_BYTE.sub("?", safe_line(description, _DESCRIPTION_WIDTH)),
    } | ({"target_url": event.run_url} if event.run_url else {})
    client.write("POST", f"statuses/{event.commit}", "statuses: write", body)


def set_stage_statuses(client: Client, event: Event, context: str, outcome: Outcome) -> None:
    red_first = sorted(outcome.stages.items(), key=lambda stage: stage[1][0] == "success")
    for name, (state, description) in red_first[: limits.GITHUB_STAGE_STATUSES]:
        set_status(client, event, f"{context} / {name}", state, description)
    if left_out := len(red_first[limits.GITHUB_STAGE_STATUSES :]):
        raise GitHubError(f"{left_out:,} more than the limit of {limits.GITHUB_STAGE_STATUSES}.")
