"""One check run: in progress at the start, and with its conclusion and annotations at the end."""

import os
from datetime import datetime, timezone
from pathlib import PurePosixPath
from typing import Any

from mlbench.base import limits
from mlbench.base.text import one_line
from mlbench.github.api.client import Client, GitHubError
from mlbench.github.api.conclusion import Outcome
from mlbench.github.event import Event, dig
from mlbench.reports.annotations import Annotation

_WRITE = "checks: write"
_SUMMARY_BYTES = 65_535
_TITLE_WIDTH = 255
_BATCH = 50
_LEVELS = {"error": "failure", "warning": "warning", "notice": "notice"}
_NO_FILE = ".github"  # where GitHub itself files an annotation that is about no line


class CheckRun:
    def __init__(self, name: str, event: Event) -> None:
        self._name = name
        self.event = event
        self._key = f"mlbench-{event.run_id}-{os.environ.get('GITHUB_RUN_ATTEMPT', '1')}"
        self._started = _now()
        self.may_exist = False
        """It was asked for, but its id is not known. Its key finds it again."""
        self._id: int | None = None
        self._annotated = 0

    def begin(self, client: Client) -> None:
        if self._id is not None:
            return
        found = self._find(client) if self.may_exist else None
        self.may_exist = True
        body = {
            "name": self._name,
            "head_sha": self.event.commit,
            "external_id": self._key,
            "status": "in_progress",
            "started_at": self._started,
        } | ({"details_url": self.event.run_url} if self.event.run_url else {})
        found = found or client.write(
            "POST", "check-runs", _WRITE, body, lambda: self._find(client)
        )
        self._id = int(found["id"])

    def conclude(self, client: Client, outcome: Outcome) -> None:
        """Sends no annotation, so that neither a bad one nor a cancelled job can hold it up."""
        self.begin(client)
        end = {"status": "completed", "conclusion": outcome.conclusion, "completed_at": _now()}
        try:
            client.write("PATCH", self._path, _WRITE, end | {"output": self._output(outcome)})
        except GitHubError as error:
            if error.status == 422:
                client.write("PATCH", self._path, _WRITE, end)
            raise

    def annotate(self, client: Client, outcome: Outcome) -> None:
        wanted = outcome.annotations[: limits.GITHUB_ANNOTATIONS]
        output, refused = self._output(outcome), None
        for start in range(0, len(wanted), _BATCH):
            batch = [_as_json(annotation) for annotation in wanted[start : start + _BATCH]]
            body = {"output": output | {"annotations": batch}}
            try:
                client.write("PATCH", self._path, _WRITE, body, lambda: self._has_grown(client))
            except GitHubError as error:
                if error.status != 422:
                    raise
                refused = error
            else:
                self._annotated += len(batch)
        if refused:
            raise refused
        if left_out := len(outcome.annotations) - len(wanted):
            raise GitHubError(f"{left_out:,} more than the limit of {len(wanted):,}.")

    @property
    def _path(self) -> str:
        return f"check-runs/{self._id}"

    def _output(self, outcome: Outcome) -> dict[str, Any]:
        # GitHub ignores `details_url` from a workflow's token, so the link is in the text.
        return {
            "title": one_line(outcome.title, _TITLE_WIDTH),
            "summary": outcome.page(_SUMMARY_BYTES, footer=self.event.run_link),
        }

    def _find(self, client: Client) -> Any:
        path = f"commits/{self.event.commit}/check-runs"
        runs = client.pages(path, _WRITE, "check_runs", check_name=self._name, filter="all")
        wanted = (self._key, "in_progress")
        return next((run for run in runs if (run["external_id"], run["status"]) == wanted), None)

    def _has_grown(self, client: Client) -> bool:
        """An update appends its annotations, so one that arrived must not be sent again."""
        count = dig(client.get(self._path, _WRITE), "output.annotations_count")
        return bool(count and count > self._annotated)


def _as_json(annotation: Annotation) -> dict[str, Any]:
    place = annotation.place
    if place and PurePosixPath(place.file).is_absolute():  # such as the runner's lab file
        place = None
    line = place.line if place else 1
    return {
        "path": place.file if place else _NO_FILE,
        "start_line": line,
        "end_line": line,
        "annotation_level": _LEVELS[annotation.level],
        "title": one_line(annotation.title, _TITLE_WIDTH),
        "message": annotation.message,
    }


def _now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
