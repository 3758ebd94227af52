"""GitHub's REST API, with a bounded patience and no write made twice."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from mlbench import __version__
from mlbench.base.errors import MlbenchError
from mlbench.base.network.authorities import trusted_authorities
from mlbench.base.text import format_duration, one_line
from mlbench.github.event import Event, dig

T = TypeVar("T")

_TRY_SECONDS = 5.0
_TRIES = 4
_FIRST_PAUSE_SECONDS = 0.25
_SECONDARY_LIMIT_SECONDS = 60.0  # what GitHub asks for when it names no time
_PAGES = 50
_MOVED = (301, 307, 308)  # as a renamed repository answers; 302 is for downloads


class GitHubError(MlbenchError):
    """`status` is that of a refusal, and 0 when no usable answer came."""

    exit_code = 3

    def __init__(self, message: str, remedy: str = "", status: int = 0) -> None:
        super().__init__(message, remedy)
        self.status = status


class Client:
    """Calls one repository's API.

    `patience` is the seconds that all its failed tries may take together, and `rate_wait` the
    seconds that it may wait for rate limits.
    """

    def __init__(self, event: Event, token: str, *, patience: float, rate_wait: float = 0) -> None:
        if not (event.api_url and event.repository):
            raise GitHubError(
                "GitHub's address is not known.", "Set GITHUB_API_URL and GITHUB_REPOSITORY."
            )
        if not (token.isascii() and token.isprintable()):
            raise GitHubError("the token holds characters that no token has.", "Check the secret.")
        self._event = event
        self._patience = patience
        self._rate_wait = rate_wait
        self._trouble = ""
        self.not_before = 0.0
        """When a rate limit ends, on the monotonic clock."""
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self.http = httpx.Client(
            verify=trusted_authorities(), headers={"User-Agent": f"mlbench/{__version__}"}
        )
        """Carries no token, so it may be used for other hosts."""

    def close(self) -> None:
        self.http.close()

    def get(self, path: str, needs: str, **query: str | int) -> Any:
        return _json(self.request("GET", path, needs, query=query))

    def pages(self, path: str, needs: str, key: str = "", **query: str | int) -> Iterator[Any]:
        """The items of a list. Pages go by number, so the token follows no server's link."""
        for page in range(1, _PAGES + 1):
            response = self.request(
                "GET", path, needs, query={**query, "per_page": 100, "page": page}
            )
            items = dig(_json(response), key) if key else _json(response)
            if not isinstance(items, list):
                raise GitHubError("the answer is not GitHub's.", "Check GITHUB_API_URL.")
            yield from items
            if "next" not in response.links:
                return

    def write(
        self, method: str, path: str, needs: str, body: Any, done: Callable[[], Any] | None = None
    ) -> Any:
        """A try that failed may still have had its effect: `done` looks for it before the next."""
        for attempt in range(_TRIES):
            if attempt and done and (found := done()):
                return found
            if response := self._try(method, path, needs, attempt, json=body):
                return _json(response)
        raise self._unreachable()

    def request(
        self, method: str, path: str, needs: str, query: dict[str, str | int] | None = None
    ) -> httpx.Response:
        for attempt in range(_TRIES):
            if response := self._try(method, path, needs, attempt, params=query):
                return response
        raise self._unreachable()

    def _try(
        self, method: str, path: str, needs: str, attempt: int, **content: Any
    ) -> httpx.Response | None:
        """None when another try may do better. Raises a refusal."""
        if self._patience < _FIRST_PAUSE_SECONDS:
            raise self._unreachable()
        self._wait_out_limit()
        url = f"{self._event.api_url}/repos/{self._event.repository}/{path}"
        seconds, began = min(_TRY_SECONDS, self._patience), time.monotonic()
        try:
            response = within(seconds, lambda: self._send(method, url, seconds + 1, **content))
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            self._trouble = str(error) or type(error).__name__
        else:
            if response.is_success or (response.status_code, method) == (302, "GET"):
                return response
            if (pause := _asked_pause(response)) is not None:
                self.not_before = time.monotonic() + pause
                self._trouble = "it limits this token's rate"
                return None
            if response.status_code < 500:
                raise self._refusal(response, needs)
            self._trouble = f"HTTP {response.status_code}"
        self._patience -= time.monotonic() - began
        if attempt + 1 < _TRIES:
            pause = max(0, min(_FIRST_PAUSE_SECONDS * 2**attempt, self._patience))
            time.sleep(pause)
            self._patience -= pause
        return None

    def _send(
        self, method: str, url: str, timeout: float, params: Any = None, json: Any = None
    ) -> httpx.Response:
        """Follows one move, and only within the API. httpx would turn a POST into a GET."""
        options = {"headers": self._headers, "json": json, "timeout": timeout}
        response = self.http.request(method, url, params=params, **options)
        if response.status_code in _MOVED:
            target = response.url.join(response.headers.get("location", ""))
            if str(target).startswith(f"{self._event.api_url}/"):
                return self.http.request(method, target, **options)
        return response

    def _wait_out_limit(self) -> None:
        """Calls made while a token is limited can get it banned."""
        if (pause := self.not_before - time.monotonic()) <= 0:
            return
        if pause > self._rate_wait:
            self._patience = 0
            self._trouble = f"it limits this token's rate for {format_duration(pause)} more"
            raise self._unreachable()
        self._rate_wait -= pause
        time.sleep(pause)

    def _unreachable(self) -> GitHubError:
        remedy = "Name your CA's file in SSL_CERT_FILE." if "CERTIFICATE" in self._trouble else ""
        return GitHubError(f"GitHub is not available: {one_line(self._trouble, 200)}.", remedy)

    def _refusal(self, response: httpx.Response, needs: str) -> GitHubError:
        status, reason, remedy = response.status_code, response.reason_phrase, ""
        with suppress(GitHubError):
            answer = _json(response)
            reason = f"{dig(answer, 'message') or reason} {dig(answer, 'errors') or ''}".strip()
        if status < 400:
            remedy = "Check GITHUB_API_URL and the proxy."
        elif status == 401:
            remedy = "Check that the token is right and has not expired."
        elif status == 403 and "via a GitHub App" in reason:
            remedy = "A personal token cannot make a check: use the job's own, or `check: false`."
        elif status == 403 and self._event.from_fork and needs.endswith("write"):
            remedy = (
                f"A fork's token lacks `{needs}`: run `mlbench publish` in a `workflow_run` job."
            )
        elif status in (403, 404):
            remedy = f"Give the job the permission `{needs}`."
        return GitHubError(f"GitHub answered {status}: {one_line(reason, 300)}.", remedy, status)


def within(seconds: float, work: Callable[[], T]) -> T:
    """httpx's timeouts are for each read, and cover neither a name lookup nor a trickle."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="github", daemon=True).start()
    if not wait([outcome], seconds).done:
        raise TimeoutError("no answer in time")
    return outcome.result()


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise GitHubError(
            f"the answer (HTTP {response.status_code}) is not JSON.",
            "Check GITHUB_API_URL and the proxy.",
        ) from None


def _asked_pause(response: httpx.Response) -> float | None:
    """The seconds that a rate limit asks for, in the order that GitHub's docs give."""
    headers, limited = response.headers, response.status_code in (403, 429)
    with suppress(ValueError, TypeError):
        if (after := headers.get("retry-after")) and (limited or response.status_code == 503):
            if after.isdigit():
                return float(after)
            return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
        if limited and headers.get("x-ratelimit-remaining") == "0":
            return max(0.0, int(headers.get("x-ratelimit-reset", "")) - time.time()) + 1
    if response.status_code == 429 or (limited and "rate limit" in response.text.lower()):
        return _SECONDARY_LIMIT_SECONDS
    return None
