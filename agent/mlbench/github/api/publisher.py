"""Everything that a job sends to GitHub's API, in the order of what matters most."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from mlbench.github.api.check_run import CheckRun
from mlbench.github.api.client import Client, GitHubError
from mlbench.github.api.comment import put_comment
from mlbench.github.api.conclusion import Outcome
from mlbench.github.api.pull_request import tested_head
from mlbench.github.api.statuses import set_stage_statuses, set_status
from mlbench.github.event import Event
from mlbench.github.settings import Names, Publishing

# With the baseline's share, an unreachable server costs under 20 s in all.
_BEGIN_PATIENCE_SECONDS = 3
_BEGIN_RATE_WAIT_SECONDS = 2
_END_PATIENCE_SECONDS = 9
_RATE_WAIT_SECONDS = 65  # one secondary rate limit
_CANCELLED_PATIENCE_SECONDS = 3  # the runner kills a step 10 s after it asks it to stop


class Publisher:
    def __init__(self, event: Event, names: Names, publishing: Publishing) -> None:
        self.event = event
        self._asked_for_head = False
        self._names = names
        self._publishing = publishing
        self._check = CheckRun(names.check, event)
        self._last_client: Client | None = None

    def begin(self) -> None:
        """Keeps quiet about trouble: `end` tries again, and reports it."""
        with suppress(Exception):
            client = self._client(_BEGIN_PATIENCE_SECONDS, _BEGIN_RATE_WAIT_SECONDS)
            with closing(client):
                self._find_head(client)
                if self._publishing.check:
                    with suppress(Exception):
                        self._check.begin(client)
                if self._publishing.statuses != "none":
                    set_status(client, self.event, self._names.check, "pending", "Running")

    def take_over(self) -> None:
        """In place of `begin`, when another process of this job has begun and died."""
        self._check.may_exist = True

    def end(self, outcome: Outcome) -> list[str]:
        """Returns a warning for each reason that something was not published."""
        hurried = (_CANCELLED_PATIENCE_SECONDS, 0)
        budget = hurried if outcome.cancelled else (_END_PATIENCE_SECONDS, _RATE_WAIT_SECONDS)
        try:
            client = self._client(*budget)
        except Exception as error:  # such as a proxy address that httpx cannot use
            return [f"Nothing was published: {error}"]
        missed: dict[str, list[str]] = {}

        def send(wanted: bool, what: str, action: Callable[[], None]) -> bool:
            try:
                if wanted:
                    action()
            except Exception as error:  # no answer, however odd, may change the verdict
                missed.setdefault(str(error), []).append(what)
                return False
            return wanted

        asked, context = self._publishing, self._names.check
        with closing(client):
            on_commit = asked.check or asked.statuses != "none"
            if not send(on_commit, "check run and statuses", lambda: self._find_head(client)):
                asked = replace(asked, check=False, statuses="none")
            event = self.event
            checked = send(asked.check, "check run", lambda: self._check.conclude(client, outcome))
            send(
                asked.statuses != "none",
                "commit status",
                lambda: set_status(client, event, context, outcome.state, outcome.title),
            )
            send(asked.comment, "comment", lambda: put_comment(client, event, self._names, outcome))
            send(
                asked.statuses == "stages",
                "statuses of stages",
                lambda: set_stage_statuses(client, event, context, outcome),
            )
            send(checked, "annotations", lambda: self._check.annotate(client, outcome))
        return [f"Not published ({', '.join(what)}): {why}" for why, what in missed.items()]

    def _find_head(self, client: Client) -> None:
        """Asks once, at the start: the pull request may get a new head while the run goes on."""
        if self.event.from_comment and not self._asked_for_head:
            head, self._asked_for_head = tested_head(client, self.event), True
            if head:
                self.event = self._check.event = replace(
                    self.event, commit=head, from_comment=False
                )
        if self.event.from_comment:
            raise GitHubError(
                "the pull request's head is not checked out.",
                f"Give actions/checkout `ref: refs/pull/{self.event.pull_request}/merge`.",
            )

    def _client(self, patience: float, rate_wait: float) -> Client:
        client = Client(self.event, self._publishing.token, patience=patience, rate_wait=rate_wait)
        if self._last_client:
            client.not_before = self._last_client.not_before
        self._last_client = client
        return client
