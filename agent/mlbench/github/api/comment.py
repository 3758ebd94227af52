"""The one comment that a job keeps on a pull request."""

import re
from typing import Any

from mlbench.github.api.client import Client, GitHubError
from mlbench.github.api.conclusion import Outcome
from mlbench.github.event import Event, dig
from mlbench.github.settings import Names
from mlbench.reports.markdown.markup import code

_WRITE = "pull-requests: write"
_BODY_BYTES = 65_535
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


def put_comment(client: Client, event: Event, names: Names, outcome: Outcome) -> None:
    number = event.pull_request or _pull_request_at_commit(client, event)
    if number is None:
        return
    marker = names.comment_marker
    header = f"{marker}\n<!-- run {event.run_id} -->\n"
    footer = " · ".join(filter(None, [f"{code(names.check)} at {event.commit}", event.run_link]))
    body = {"body": outcome.page(_BODY_BYTES, header=header, footer=footer)}
    path = f"issues/{number}/comments"

    def edit_ours() -> Any:
        ours = next((c for c in client.pages(path, _WRITE) if _is_ours(c, marker)), None)
        if ours and _is_of_a_later_run(ours, event):
            return ours
        try:
            return ours and client.write("PATCH", f"issues/comments/{ours['id']}", _WRITE, body)
        except GitHubError as error:
            if error.status != 404:  # 404: someone has just deleted it
                raise
        return None

    if not edit_ours():
        client.write("POST", path, _WRITE, body, edit_ours)


def _is_ours(comment: Any, marker: str) -> bool:
    """Anyone can write the marker, and could later change the verdict in their own comment."""
    trusted = dig(comment, "user.type") == "Bot" or dig(comment, "author_association") in _INSIDERS
    return trusted and str(dig(comment, "body")).startswith(marker)


def _is_of_a_later_run(comment: Any, event: Event) -> bool:
    """A slow run of an earlier push must not put its verdict over that of the latest."""
    run = re.match(r".*\s+<!-- run (\d{1,20}) -->", comment["body"])
    return run is not None and event.run_id.isdecimal() and int(run[1]) > int(event.run_id)


def _pull_request_at_commit(client: Client, event: Event) -> int | None:
    """`workflow_run` names no pull request of a fork. One that has moved on gets no stale news."""
    if not event.head:
        return None
    pulls = client.pages("pulls", _WRITE, head=event.head, state="open")
    return next((pull["number"] for pull in pulls if dig(pull, "head.sha") == event.commit), None)
