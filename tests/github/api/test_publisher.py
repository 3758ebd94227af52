"""What reaches GitHub's API, also when it refuses, limits, fails or hangs."""

import socket
import ssl
import subprocess
import time
from email.utils import formatdate
from pathlib import Path

import httpx
import pytest
from mlbench.base import limits
from mlbench.github.action.workflow import Workflow
from mlbench.github.api import baseline, client, publisher
from mlbench.github.settings import Names, Publishing
from mlbench.results.check import Place
from mlbench.results.run import Shard

from tests.github.job import HEAD, case, pull_request, result
from tests.github.runner import obeyed
from tests.github.standin import PREFIX, PREFIX_BY_ID, TOKEN, GitHub
from tests.lab.control import wait_until
from tests.support import shared_data

FAILED = result(case("convert"), case("infer[model=a]", "failed", "first divergence at conv3"))
MARKER = Names("phones").comment_marker


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE_SECONDS", 0.01)


@pytest.fixture
def publish(job, capsys):
    """Gives the step's exit code and its warnings."""

    def run(outcome=FAILED, token=TOKEN, **asked):
        workflow = Workflow("vision", Path(), Publishing(token, "phones", **asked))
        workflow.start(None)
        code = workflow.finish(outcome)
        commands = obeyed(capsys.readouterr().out)
        return code, [command.data for command in commands if command.name == "warning"]

    return run


def many_failures(count):
    return result(
        *(
            case(f"推理[模型={n}]", "failed", f"🔥 第{n}层输出不一致 " + "误差" * 300, line=n + 1)
            for n in range(count)
        )
    )


def test_the_check_is_in_progress_on_the_head_commit_before_any_case_ends(job, github):
    workflow = Workflow("vision", Path(), Publishing(TOKEN))
    workflow.start(None)
    wait_until(lambda: github.statuses, "the status is set")
    (check,) = github.check_runs
    assert (check["name"], check["head_sha"]) == ("mlbench: CI / test (vision)", HEAD)
    assert (check["status"], github.statuses[0]["state"]) == ("in_progress", "pending")
    workflow.finish(FAILED)
    assert [check["status"] for check in github.check_runs] == ["completed"]


@pytest.mark.parametrize(
    ("outcome", "code", "conclusion", "state"),
    [
        (result(case()), 0, "success", "success"),
        (result(case(status="skipped", message="no GPU")), 0, "skipped", "success"),
        (FAILED, 1, "failure", "failure"),
        (result(case(status="error", message="lost")), 3, "action_required", "error"),
        (result(case(status="error"), cancelled=True), 3, "cancelled", "error"),
    ],
)
def test_each_verdict_has_its_own_look(publish, github, outcome, code, conclusion, state):
    assert publish(outcome) == (code, [])
    assert github.check_runs[0]["conclusion"] == conclusion
    assert (github.statuses[-1]["state"], github.statuses[-1]["sha"]) == (state, HEAD)


def test_a_lab_error_that_does_not_fail_the_step_is_still_no_success(publish, github, job):
    assert publish(result(case(status="error")), fail_on_lab_error=False) == (0, [])
    assert github.check_runs[0]["conclusion"] == "action_required"
    assert github.statuses[-1]["state"] == job.outputs["status"] == "error"
    assert publish(FAILED, fail_on_lab_error=False)[0] == 1
    assert publish(result(case(status="error"), cancelled=True), fail_on_lab_error=False)[0] == 3


def test_500_failures_with_multibyte_messages_all_arrive_within_the_limits(publish, github):
    assert publish(many_failures(500), comment=True, statuses="stages") == (1, [])
    (check,) = github.check_runs
    assert sorted(each["start_line"] for each in check["annotations"]) == list(range(1, 501))
    assert 50_000 < len(check["output"]["summary"].encode()) <= 65_535
    assert "第0层输出不一致" in github.comments[0]["body"]
    assert github.latest_statuses()["mlbench: phones / 推理"]["state"] == "failure"


def test_every_request_is_validated_against_the_published_description(publish, github):
    shared_data("ci/github-openapi-subset.json")
    publish(comment=True)
    assert github.validated == len(github.requests) >= 7
    assert refusal_by(github, "check-runs", {"name": "x", "head_sha": HEAD, "status": "done"})


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (f"statuses/{HEAD}", {"state": "error", "context": "x", "description": "x" * 141}),
        (f"statuses/{HEAD}", {"state": "error", "context": "x", "description": "🔥"}),
        ("check-runs", {"status": "completed"}),
        ("check-runs", {"status": "done"}),
        ("check-runs", {"started_at": "today"}),
        ("check-runs", {"title": "x"}),
        ("check-runs", {"output": {"title": "x", "summary": "误" * 22_000}}),
    ],
)
def test_the_stand_in_refuses_what_github_would(github, path, body):
    assert refusal_by(github, path, {"name": "x", "head_sha": HEAD} | body)


def refusal_by(github, path, body):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    answer = httpx.post(github.origin + PREFIX + path, json=body, headers=headers, trust_env=False)
    return answer.status_code == 422 and github.violations.pop()


def test_what_lies_past_a_limit_is_said(publish, github, monkeypatch):
    monkeypatch.setattr(limits, "GITHUB_ANNOTATIONS", 2)
    monkeypatch.setattr(limits, "GITHUB_STAGE_STATUSES", 1)
    red = [case(f"infer[n={n}]", "failed", f"cause {n}", line=n + 1) for n in range(5)]
    _, warnings = publish(result(case("build"), *red), statuses="stages")
    assert warnings == [
        "Not published (statuses of stages): 1 more than the limit of 1.",
        "Not published (annotations): 3 more than the limit of 2.",
    ]
    assert list(github.latest_statuses()) == ["mlbench: phones", "mlbench: phones / infer"]


def test_an_annotation_outside_the_repository_is_filed_under_no_line(publish, github):
    publish(result(case(status="failed", message="x", place=Place(file="/etc/lab.yml", line=9))))
    assert [(a["path"], a["start_line"]) for a in github.check_runs[0]["annotations"]] == [
        (".github", 1)
    ]


def test_a_stage_that_a_failure_kept_from_running_has_no_green_status(publish, github):
    cases = [
        case("lint"),
        case("gpu", "skipped", "no GPU 🎮 yet " * 20),
        case("build", "failed", "exit 1"),
        case("infer", "skipped", "build did not pass", blocked=True),
        case("board", "error", "lost"),
    ]
    publish(result(*cases), statuses="stages")
    states = {name[15:]: status["state"] for name, status in github.latest_statuses().items()}
    assert states == {
        "": "failure",
        " / lint": "success",
        " / gpu": "success",
        " / build": "failure",
        " / infer": "failure",
        " / board": "error",
    }


def test_no_stage_is_green_when_a_shard_is_missing(publish, github):
    publish(result(case(), status="error", message="shard 2 of 3 is missing"), statuses="stages")
    assert {status["state"] for status in github.latest_statuses().values()} == {"error"}


def test_a_shard_leaves_the_api_to_the_merge(job, github):
    workflow = Workflow("vision", Path(), Publishing(TOKEN, "phones", comment=True))
    workflow.start((2, 3))
    workflow.finish(result(case(), shard=Shard(index=2, count=3, plan_digest="", planned=[])))
    assert github.requests == []
    assert job.outputs["artifact"] == "mlbench-phones-shard-2-of-3"


@pytest.mark.parametrize("asked", [{"token": ""}, {"check": False, "statuses": "none"}])
def test_github_is_not_called_without_a_token_or_a_reason(publish, github, asked):
    assert publish(**asked) == (1, [])
    assert github.requests == []


def test_the_comment_is_found_on_the_second_page_and_edited_in_place(publish, github):
    for number in range(130):
        github.add_comment(f"remark {number}")
    publish(comment=True)
    publish(result(case()), comment=True)
    assert len(github.comments) == 131
    assert github.comments[-1]["issue"] == 7
    assert "Passed" in github.comments[-1]["body"]
    assert "conv3" not in github.comments[-1]["body"]


def test_the_comments_of_strangers_and_of_other_jobs_are_left_alone(publish, github):
    theirs = [f"{MARKER} mine", f"> {MARKER}", Names("boards").comment_marker]
    for body, kind in zip(theirs, ("User", "Bot", "Bot"), strict=True):
        github.add_comment(body, kind)
    publish(comment=True)
    assert [comment["body"] for comment in github.comments[:-1]] == theirs


def test_a_comment_made_with_a_members_own_token_is_edited_too(publish, github):
    ours = github.add_comment(MARKER, association="MEMBER")
    publish(comment=True)
    assert (github.comments, "conv3" in ours["body"]) == ([ours], True)


def test_a_slow_run_of_an_earlier_push_leaves_the_newer_comment(publish, github, monkeypatch):
    for run, outcome in ((1000, FAILED), (999, result(case()))):
        monkeypatch.setenv("GITHUB_RUN_ID", str(run))
        assert publish(outcome, comment=True)[1] == []
    assert ["conv3" in comment["body"] for comment in github.comments] == [True]


def test_each_page_names_the_head_commit_and_the_api_ones_link_to_the_run(publish, github, job):
    publish(result(case(), commit=job.env["GITHUB_SHA"]), comment=True)
    pages = (github.check_runs[0]["output"]["summary"], github.comments[0]["body"])
    assert all(f"commit `{HEAD[:10]}`" in page for page in (*pages, job.summary))
    assert all(page.endswith("/actions/runs/4711)\n") for page in pages)


def test_a_renamed_repository_is_followed(publish, github):
    github.moved_to = github.origin + PREFIX_BY_ID
    assert publish(comment=True) == publish(comment=True) == (1, [])
    assert (github.statuses[-1]["state"], len(github.comments)) == ("failure", 1)


def test_a_redirect_out_of_the_api_is_neither_followed_nor_taken_for_success(publish, github):
    github.moved_to = f"{github.origin}/storage/"
    _, (warning,) = publish(check=False)
    assert ("307" in warning, github.downloads) == (True, [])


def test_a_push_gets_a_check_on_its_own_commit_and_no_comment(publish, github, job):
    job.set_event({"repository": {"default_branch": "main"}})
    assert publish(comment=True) == (1, [])
    assert (github.check_runs[0]["head_sha"], github.comments) == (job.env["GITHUB_SHA"], [])


@pytest.mark.parametrize("permission", ["checks", "statuses", "pull-requests"])
def test_a_403_names_the_permission_and_stops_nothing_else(publish, github, permission):
    github.denied = {permission}
    code, (warning,) = publish(comment=True)
    assert code == 1
    assert f"`{permission}: write`" in warning
    assert sum(map(bool, (github.check_runs, github.statuses, github.comments))) == 2


def test_a_fork_keeps_its_verdict_and_summary_and_learns_of_publish(publish, github, job):
    job.set_event(pull_request("stranger/models"))
    github.denied = {"checks", "statuses"}
    code, warnings = publish(result(case()))
    assert (code, job.outputs["status"]) == (0, "passed")
    assert "Passed" in job.summary
    assert ["mlbench publish" in warning for warning in warnings] == [True, True]


def test_a_wrong_token_is_said_once(publish):
    _, (warning,) = publish(token="ghs_expired_long_ago")
    assert warning.startswith("Not published (check run, commit status): GitHub answered 401")


def test_a_422_on_the_summary_does_not_cost_the_conclusion(publish, github):
    github.fail("PATCH check-runs", 422, message="Validation Failed")
    code, (warning,) = publish()
    assert (code, github.check_runs[0]["conclusion"]) == (1, "failure")
    assert "422: Validation Failed" in warning


def test_a_422_on_one_batch_costs_only_that_batch(publish, github):
    github.fail("PATCH check-runs", 422, after=1)
    _, (warning,) = publish(many_failures(60))
    assert "annotations" in warning
    assert len(github.check_runs[0]["annotations"]) == 10


@pytest.mark.parametrize("takes_effect", [False, True])
@pytest.mark.parametrize("status", [502, None])
def test_a_502_or_a_hang_is_retried_and_doubles_nothing(
    publish, github, monkeypatch, status, takes_effect
):
    if status is None:
        monkeypatch.setattr(client, "_TRY_SECONDS", 0.4)
    for pattern, after in (("POST check-runs", 0), ("PATCH check-runs", 2), ("POST issues", 0)):
        github.fail(pattern, status, after=after, takes_effect=takes_effect)
    assert publish(many_failures(110), comment=True) == (1, [])
    (check,) = github.check_runs
    assert (check["conclusion"], len(check["annotations"])) == ("failure", 110)
    assert len(github.comments) == 1


def test_an_outage_at_the_start_does_not_cost_the_check(publish, github):
    github.fail("POST check-runs", 502, takes_effect=True)
    github.fail("GET commits", 502, times=4)
    assert publish() == (1, [])
    assert [check["conclusion"] for check in github.check_runs] == ["failure"]


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (429, lambda: {"Retry-After": 7}, "", 7),
        (403, lambda: {"Retry-After": formatdate(time.time() + 30, usegmt=True)}, "", 30),
        (
            403,
            lambda: {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 40},
            "",
            41,
        ),
        (403, dict, "You have exceeded a secondary rate limit", 60),
    ],
)
def test_a_rate_limit_is_waited_out(publish, github, clock, status, headers, message, seconds):
    github.fail("PATCH check-runs", status, headers=headers(), message=message)
    assert publish() == (1, [])
    assert clock.slept == pytest.approx(seconds, abs=3)
    assert github.check_runs[0]["conclusion"] == "failure"


def test_a_rate_limit_met_at_the_start_still_holds_at_the_end(publish, github, clock):
    github.fail("POST check-runs", 429, headers={"Retry-After": 30})
    assert publish() == (1, [])
    assert clock.slept == pytest.approx(30, abs=3)


def test_a_long_rate_limit_ends_all_calls(publish, github):
    github.fail("", 429, headers={"Retry-After": 1800})
    code, (warning,) = publish(comment=True)
    assert (code, len(github.requests)) == (1, 1)
    assert "limits this token's rate" in warning


@pytest.fixture
def clock(monkeypatch):
    """The client's clock, on which a sleep takes no real time."""

    class Clock:
        slept = 0
        time = staticmethod(time.time)

        def monotonic(self):
            return time.monotonic() + self.slept

        def sleep(self, seconds):
            self.slept += seconds

    monkeypatch.setattr(client, "time", Clock())
    return client.time


def test_a_server_that_never_answers_costs_under_20_seconds_in_all(publish, clock, monkeypatch):
    def hang(seconds, _):
        clock.sleep(seconds)
        raise TimeoutError("no answer in time")

    monkeypatch.setattr(client, "within", hang)
    monkeypatch.setattr(client, "_FIRST_PAUSE_SECONDS", 0.25)
    assert baseline.fetch_baseline("vision", Publishing(TOKEN)).result is None
    code, (warning,) = publish(comment=True, statuses="stages")
    assert (code, 10 < clock.slept < 20) == (1, True)
    assert "GitHub is not available: no answer in time" in warning


def test_a_hang_keeps_the_verdict_and_the_summary(publish, github, job, monkeypatch):
    monkeypatch.setattr(publisher, "_BEGIN_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(publisher, "_END_PATIENCE_SECONDS", 0.2)
    github.fail("", None, times=100)
    code, (warning,) = publish(result(case()))
    assert (code, job.outputs["status"], "Passed" in job.summary) == (0, "passed", True)
    assert "no answer in time" in warning


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def test_a_refused_connection_is_a_warning(publish, monkeypatch, closed_port):
    monkeypatch.setenv("GITHUB_API_URL", closed_port)
    code, (warning,) = publish(result(case()))
    assert (code, "refused" in warning) == (0, True)


def test_no_address_is_guessed(publish, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")
    assert "Set GITHUB_API_URL" in publish()[1][0]


def test_an_answer_that_is_not_githubs_is_a_warning(publish, github):
    github.fail("", 200, times=100)
    code, (warning,) = publish(result(case()), comment=True)
    assert (code, "Check GITHUB_API_URL" in warning) == (0, True)


def test_a_proxy_is_used(publish, github, monkeypatch, closed_port):
    monkeypatch.setenv("GITHUB_API_URL", f"{closed_port}/api/v3")
    monkeypatch.setenv("http_proxy", github.origin)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    assert publish() == (1, [])
    assert github.check_runs[0]["conclusion"] == "failure"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", None])
def test_a_private_ca_is_trusted_only_when_named(publish, tmp_path, monkeypatch, variable):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=stand-in -days 2"
    files = ["-keyout", key, "-out", certificate, "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = GitHub(tls)
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv(variable or "UNREAD", str(certificate))
    client.trusted_authorities.cache_clear()
    _, warnings = publish()
    server.close()
    assert len(server.check_runs) == (1 if variable else 0)
    assert ["SSL_CERT_FILE" in warning for warning in warnings] == ([] if variable else [True])
