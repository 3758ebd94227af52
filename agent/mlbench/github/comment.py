"""The one comment that a job keeps on a pull request."""

from typing import Any

from mlbench.github.client import Client, GitHubError
from mlbench.github.event import Event, dig
from mlbench.github.outcome import Outcome
from mlbench.github.publishing import Names
from mlbench.reports.markup import code

_WRITE = "pull-requests: write"
_BODY_BYTES = 65_535
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


def put_comment(client: Client, event: Event, names: Names, outcome: Outcome) -> None:
    number = event.pull_request or _pull_request_at_commit(client, event)
    if number is None:
        return
    marker = names.comment_marker
    link = f" · [run and artifacts]({event.run_url})" if event.run_url else ""
    footer = f"\n---\n{code(names.check)} at {event.commit}{link}\n"
    room = _BODY_BYTES - len(f"{marker}\n{footer}".encode())
    body = {"body": f"{marker}\n{outcome.markdown(room)}{footer}"}
    path = f"issues/{number}/comments"

    def edit_ours() -> Any:
        ours = next((c for c in client.pages(path, _WRITE) if _is_ours(c, marker)), None)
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


def _pull_request_at_commit(client: Client, event: Event) -> int | None:
    """`workflow_run` names no pull request of a fork. One that has moved on gets no stale news."""
    if not event.head:
        return None
    pulls = client.pages("pulls", _WRITE, head=event.head, state="open")
    return next((pull["number"] for pull in pulls if dig(pull, "head.sha") == event.commit), None)
