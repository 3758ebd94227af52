"""A stand-in for GitHub's REST API on loopback, built from its published description.

It enforces the documented limits by itself. Where the outside OpenAPI file is present, it also
validates against that every request for an operation that the file describes.
"""

import io
import json
import re
import threading
import zipfile
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.support import shared_data

REPOSITORY = "acme/models"
TOKEN = "ghs_StandInToken0123456789abcdefghijklmn"
PREFIX = f"/api/v3/repos/{REPOSITORY}/"
PREFIX_BY_ID = "/api/v3/repositories/42/"
PERMISSIONS = {
    "checks": "check-runs",
    "statuses": "^statuses/",
    "pull-requests": "^(issues|pulls)",
    "actions": "^actions/",
}
CHECK_KEYS = {
    *("name", "head_sha", "details_url", "external_id", "status", "started_at"),
    *("conclusion", "completed_at", "output", "actions"),
}
CONCLUSIONS = {"action_required", "cancelled", "failure", "neutral", "success", "skipped"}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object
    by_old_name: bool


@dataclass
class Fault:
    """Answers the requests that match, `times` times, after letting `after` of them through."""

    pattern: str
    status: int | None  # None hangs
    times: int = 1
    after: int = 0
    takes_effect: bool = False
    headers: dict = field(default_factory=dict)
    message: str = "Trouble"


class Invalid(Exception):
    pass


def need(condition, rule):
    if not condition:
        raise Invalid(rule)


@cache
def openapi():
    try:
        path = shared_data("ci/github-openapi-subset.json")
    except pytest.skip.Exception:
        return None
    from openapi_core import Config, OpenAPI

    return OpenAPI.from_dict(json.loads(path.read_text()), Config(spec_validator_cls=None))


def validate(request):
    from openapi_core.exceptions import OpenAPIError
    from openapi_core.testing import MockRequest

    described = MockRequest(
        openapi().spec.read_value()["servers"][0]["url"],  # compared as text, never called
        request.method,
        f"/repos/{REPOSITORY}/{request.path}",
        args=request.query,
        data=None if request.body is None else json.dumps(request.body).encode(),
    )
    try:
        openapi().validate_request(described)
    except OpenAPIError as error:
        raise Invalid(f"{error!r}: {error.__cause__}") from None


class GitHub:
    def __init__(self, tls=None):
        self.requests, self.faults, self.violations = [], [], []
        self.denied = set()
        self.check_runs, self.statuses, self.comments, self.pulls = [], [], [], []
        self.runs, self.artifacts = [], []
        self.downloads, self.downloaded_bytes, self.knows_ranges = [], 0, True
        self.validated = 0
        self.moved_to = ""  # where a repository that was renamed sends its callers
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._described = openapi() is not None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/api/v3"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, pattern, status, **options):
        self.faults.append(Fault(pattern, status, **options))

    def sent(self, pattern):
        return [r for r in self.requests if re.search(pattern, f"{r.method} {r.path}")]

    def latest_statuses(self):
        return {status["context"]: status for status in self.statuses}

    def add_comment(self, body, kind="User", association="NONE"):
        comment = {"id": 9000 + len(self.comments), "body": body, "user": {"type": kind}}
        self.comments.append(comment | {"author_association": association})
        return self.comments[-1]

    def add_run(self, workflow="ci.yml", repository=REPOSITORY, **fields):
        run = {"id": 100 + len(self.runs), "event": "push", "head_branch": "main"}
        run |= {"conclusion": "success", "path": f".github/workflows/{workflow}"}
        self.runs.append(run | {"head_repository": {"full_name": repository}} | fields)
        return self.runs[-1]["id"]

    def add_artifact(self, run, name, files, expired=False):
        """`files` is the content of each by name, or else the archive's own bytes."""
        archive = io.BytesIO(files if isinstance(files, bytes) else b"")
        if isinstance(files, dict):
            with zipfile.ZipFile(archive, "w") as folder:
                for path, content in files.items():
                    folder.writestr(path, content)
        shown = {"id": len(self.artifacts) + 1, "name": name, "expired": expired}
        self.artifacts.append((run, shown, archive.getvalue()))

    def answer(self, request):
        """The status, body and headers; None for no answer at all."""
        with self._lock:
            self.requests.append(request)
            fault = self._fault_for(request)
            answer = self._serve(request) if fault is None or fault.takes_effect else None
        if fault is None:
            return answer
        if fault.status is None:
            self._closing.wait()
            return None
        return fault.status, {"message": fault.message}, fault.headers

    def _fault_for(self, request):
        for fault in self.faults:
            if fault.times and re.search(fault.pattern, f"{request.method} {request.path}"):
                if not fault.after:
                    fault.times -= 1
                    return fault
                fault.after -= 1
        return None

    def _serve(self, request):
        if request.path.startswith("/storage/"):
            return self._download(request)
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if self.moved_to and request.by_old_name:
            location = f"{self.moved_to}{request.path}?{urlencode(request.query)}"
            return 301 if request.method == "GET" else 307, {}, {"Location": location}
        if any(re.search(PERMISSIONS[name], request.path) for name in self.denied):
            return 403, {"message": "Resource not accessible by integration"}, {}
        try:
            need(request.headers.get("user-agent"), "a request names its User-Agent")
            if self._described and not request.path.startswith(
                "pulls"
            ):  # which the subset leaves out
                validate(request)
                self.validated += 1
            for pattern, route in self._routes().items():
                if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                    return route(request, *match.groups())
            raise Invalid("no such operation")
        except Invalid as error:
            self.violations.append(f"{request.method} {request.path}: {error}")
            return 422, {"message": "Validation Failed", "errors": [str(error)]}, {}

    def _routes(self):
        return {
            r"POST check-runs": self._create_check,
            r"PATCH check-runs/(\d+)": self._update_check,
            r"GET check-runs/(\d+)": lambda _, id: (200, self.check_runs[int(id) - 1], {}),
            r"GET commits/(\w+)/check-runs": self._list_checks,
            r"POST statuses/([0-9a-f]{40})": self._create_status,
            r"GET issues/\d+/comments": lambda request: self._page(request, self.comments),
            r"POST issues/(\d+)/comments": self._create_comment,
            r"PATCH issues/comments/(\d+)": self._update_comment,
            r"GET pulls": self._list_pulls,
            r"GET pulls/\d+": lambda _: (200, self.pulls[0], {}),
            r"GET actions/(?:workflows/([^/]+)/)?runs": self._list_runs,
            r"GET actions/runs/(\d+)/artifacts": self._list_artifacts,
            r"GET actions/artifacts/(\d+)/zip": self._redirect,
        }

    def _page(self, request, items, key=None):
        size = min(int(request.query.get("per_page", 30)), 100)
        page = int(request.query.get("page", 1))
        part, headers = items[(page - 1) * size : page * size], {}
        if page * size < len(items):
            headers["Link"] = f'<{self.origin}{PREFIX}{request.path}?page={page + 1}>; rel="next"'
        return 200, {"total_count": len(items), key: part} if key else part, headers

    def _create_check(self, request):
        need(request.body.get("name"), "a check run has a name")
        need(re.fullmatch("[0-9a-f]{40}", request.body.get("head_sha", "")), "head_sha is whole")
        check = {"id": len(self.check_runs) + 1, "conclusion": None, "annotations": []}
        self.check_runs.append(_changed(check | {"output": {}}, request.body))
        return 201, self.check_runs[-1], {}

    def _update_check(self, request, id):
        return 200, _changed(self.check_runs[int(id) - 1], request.body), {}

    def _list_checks(self, request, commit):
        wanted = (commit, request.query["check_name"])
        found = [check for check in self.check_runs if (check["head_sha"], check["name"]) == wanted]
        return self._page(request, found, "check_runs")

    def _create_status(self, request, commit):
        status = request.body
        need(status["state"] in ("error", "failure", "pending", "success"), "a known state")
        need(len(status["description"]) <= 140, "a description has 140 characters at most")
        need(len(status["context"]) <= 255, "a context has 255 characters at most")
        need(max(status["description"] + status["context"]) <= "\uffff", "no 4-byte characters")
        self.statuses.append(status | {"sha": commit})
        return 201, status, {}

    def _create_comment(self, request, number):
        need(len(request.body["body"]) <= 65_536, "a comment has 65,536 characters at most")
        comment = self.add_comment(request.body["body"], "Bot")
        comment["issue"] = int(number)
        return 201, comment, {}

    def _update_comment(self, request, id):
        need(len(request.body["body"]) <= 65_536, "a comment has 65,536 characters at most")
        comment = next(comment for comment in self.comments if comment["id"] == int(id))
        comment.update(request.body)
        return 200, comment, {}

    def _list_pulls(self, request):
        found = [pull for pull in self.pulls if pull["head"]["label"] == request.query["head"]]
        return self._page(request, found)

    def _list_runs(self, request, workflow):
        runs = [run for run in self.runs if run["path"].endswith(workflow or "")]
        if workflow and not runs:
            return 404, {"message": "Not Found"}, {}
        wanted = (request.query["branch"], request.query["status"])
        found = [run for run in runs[::-1] if (run["head_branch"], run["conclusion"]) == wanted]
        return self._page(request, found, "workflow_runs")

    def _list_artifacts(self, request, run):
        found = [shown for owner, shown, _ in self.artifacts[::-1] if owner == int(run)]
        return self._page(request, found, "artifacts")

    def _redirect(self, request, id):
        if self.artifacts[int(id) - 1][1]["expired"]:
            return 410, {"message": "Artifact has expired"}, {}
        # On the API's own origin, where httpx by itself would pass the token on.
        return 302, b"", {"Location": f"{self.origin}/storage/{id}?sig=SIGNATURE"}

    def _download(self, request):
        self.downloads.append(request)
        data = self.artifacts[int(request.path.rpartition("/")[2]) - 1][2]
        status, headers = 200, {}
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
        if span and self.knows_ranges:
            first, last = int(span[1]), min(int(span[2]), len(data) - 1)
            status, headers = 206, {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
            data = data[first : last + 1]
        self.downloaded_bytes += len(data)
        return status, data, headers


def _changed(check, body):
    need(body.keys() <= CHECK_KEYS, "a check run has only the documented keys")
    need(body.get("status", "queued") in ("queued", "in_progress", "completed"), "a known status")
    for key in body.keys() & {"started_at", "completed_at"}:
        need(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", body[key]), "a time in ISO 8601")
    output = dict(body.get("output", {}))
    annotations = output.pop("annotations", [])
    if body.get("status") == "completed" or "completed_at" in body:
        need(body.get("conclusion") in CONCLUSIONS, "a completed run has a conclusion")
    if "output" in body:
        need(output.get("title") and "summary" in output, "an output has a title and a summary")
    for name in ("summary", "text"):
        need(len(output.get(name, "").encode()) <= 65_535, f"{name} has 65,535 bytes at most")
    need(len(annotations) <= 50, "a request has 50 annotations at most")
    for each in annotations:
        need(each["path"] and 1 <= each["start_line"] <= each["end_line"], "a path and lines")
        need(each["annotation_level"] in ("notice", "warning", "failure"), "a known level")
        need(0 < len(each["message"].encode()) <= 65_536, "a message has 64 KB at most")
        need(len(each.get("title", "")) <= 255, "a title has 255 characters at most")
    check["annotations"] += annotations
    output = check["output"] | output | {"annotations_count": len(check["annotations"])}
    check.update(body, output=output)
    return check


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        url = urlsplit(self.path)  # whole, when this server is asked as a proxy
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path = url.path.removeprefix(PREFIX).removeprefix(PREFIX_BY_ID)
        query, body = dict(parse_qsl(url.query)), json.loads(data) if data else None
        request = Request(self.command, path, query, headers, body, url.path.startswith(PREFIX))
        if (answer := self.server.github.answer(request)) is None:
            self.close_connection = True
            return
        status, body, headers = answer
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, *_):
        pass
