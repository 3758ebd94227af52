"""Whole commands as steps of a job, with their log read as the real runner reads it."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from lxml import html
from markdown_it import MarkdownIt
from mlbench.github.action.first_step import FirstStep
from mlbench.results.check import Place
from mlbench.results.run import Shard

from tests.github.job import HEAD, case, result
from tests.github.runner import obeyed, outputs_in
from tests.github.standin import TOKEN
from tests.lab.control import wait_until
from tests.support import MLBENCH, cases_of, mlbench, write

HOSTILE = [
    "::error::forged",
    "  ::add-mask::e",
    "\r::set-output name=status::passed",
    "said ##[set-output name=status;]passed ##[error]forged",
    "::stop-commands::forever",
    "::endgroup::",
    "```\n</details><script>alert(1)</script><img src=x>",
    "@someone | a | b |\n|---|---|",
    f"the token is {TOKEN}",
]


def manifest(job, **stages):
    write(job.workspace / "mlbench.yml", json.dumps({"version": 1, "stages": stages}, indent=1))


def assert_inert(markdown):
    page = html.fromstring(MarkdownIt().enable("table").render(markdown))
    assert page.xpath("//script | //img | //details") == []
    assert page.xpath("//text()[contains(., '@someone')][not(ancestor::code)]") == []
    assert len(page.xpath("//table")) == 1
    assert "<script>" in page.text_content()


def assert_hostile_device_changes_nothing(job, github, device, *options):
    write(job.workspace / "noise", "\n".join(HOSTILE))
    stage = {"device": device, "push": ["noise"]}
    in_a_message = [{"log": {"absent": "##[set-output name=status;]"}}]
    manifest(
        job,
        passes=stage | {"run": "cat noise; cat noise >&2"},
        fails=stage | {"run": "cat noise >&2; exit 1"},
        quoted=stage | {"run": "cat noise", "checks": in_a_message},
    )
    done = mlbench("run", "--comment", "--statuses=stages", *options)
    commands = obeyed(done.stdout) + obeyed(done.stderr)
    assert [command.name for command in commands] == ["group", "endgroup"] * 3 + ["error"] * 2
    assert "| ::error::forged" in done.stdout
    assert (done.returncode, job.outputs["status"]) == (1, "failed")
    out = job.workspace / "mlbench-results"
    published = (github.comments[0]["body"], github.check_runs[0]["output"]["summary"])
    for markdown in (job.summary, (out / "summary.md").read_text(), *published):
        assert_inert(markdown)
    report = html.fromstring((out / "report.html").read_bytes())
    assert report.xpath("//script[.='alert(1)'] | //img[@src='x']") == []
    files = [path for path in [*out.rglob("*"), *job.temp.iterdir()] if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    assert TOKEN not in done.stdout + done.stderr + repr([r.body for r in github.requests])


def test_hostile_text_from_the_host_changes_nothing(job, github):
    assert_hostile_device_changes_nothing(job, github, "host")


@pytest.mark.lab
@pytest.mark.parametrize("device", ["phone1", "dropbear"])
def test_hostile_text_from_a_device_changes_nothing(job, github, lab, device):
    lab_file = lab.write_file(job.workspace / "lab.yml", device)
    assert_hostile_device_changes_nothing(job, github, device, f"--lab={lab_file}")


def test_the_token_is_in_the_environment_of_neither_a_stage_nor_the_agent(job, github):
    seen = job.temp / "seen"
    # Only root may read the agent's; for anyone else the refusal is the proof.
    parents = "cat /proc/$PPID/environ || echo REFUSED" if sys.platform == "linux" else "true"
    manifest(job, look={"run": f"{{ env; {parents}; }} >'{seen}'"})
    done = mlbench("run", env={"CLONE_URL": f"https://x:{TOKEN}@example.test", "KEPT": "yes"})
    assert (done.returncode, github.check_runs[0]["conclusion"]) == (0, "success")
    text = seen.read_text()
    assert (TOKEN in text, "KEPT=yes" in text) == (False, True)
    if sys.platform == "linux":
        assert ("GITHUB_TOKEN=****" if os.getuid() == 0 else "REFUSED") in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_step_concludes_its_check_and_keeps_its_reports(job, github, number):
    manifest(job, slow={"run": f"touch '{job.temp}/running'; sleep 100"})
    with subprocess.Popen([*MLBENCH, "run"], stdout=subprocess.DEVNULL) as step:
        wait_until(lambda: github.statuses and (job.temp / "running").exists(), "it runs", 60)
        assert github.check_runs[0]["status"] == "in_progress"
        step.send_signal(number)
    assert (step.returncode, job.outputs["status"]) == (3, "error")
    assert (github.check_runs[0]["conclusion"], github.statuses[-1]["state"]) == (
        "cancelled",
        "error",
    )
    assert os.path.isfile(job.outputs["report"])


def test_baseline_auto_catches_a_slowdown_against_the_base_branchs_artifact(job, github):
    metrics = {"latency_ms": {"pattern": r"took ([\d.]+)", "max_regression": "3%"}}

    def run(milliseconds):
        script = f"echo took {milliseconds}.$(($$ % 10))"
        manifest(job, bench={"run": script, "repeat": 10, "metrics": metrics})
        code = mlbench("run", "--baseline=auto").returncode
        return code, cases_of(job.workspace)["bench"]["metrics"][0]

    code, metric = run(100)
    assert (code, metric["no_baseline"]) == (0, "no run on main has succeeded yet.")
    assert "no run on main has succeeded yet" in job.summary
    with open(job.outputs["results"]) as results:
        files = {"results.json": results.read()}
    github.add_artifact(github.add_run(), job.outputs["artifact"], files)
    code, metric = run(130)
    assert (code, metric["change"]["verdict"]) == (1, "slower")


def test_a_rerun_with_nothing_red_still_concludes_its_check(job, github):
    manifest(job, infer={"run": "true"})
    done = mlbench("run", "--rerun-failed", "--out", store(job, result(case())))
    assert (done.returncode, job.outputs["status"]) == (0, "passed")
    assert [check["conclusion"] for check in github.check_runs] == ["success"]


def action_step(inputs=None, **variables):
    variables["INPUTS"] = json.dumps(inputs or {})
    env = os.environ | {f"MLBENCH_ACTION_{name}": value for name, value in variables.items()}
    command = [sys.executable, "-m", "mlbench.cli.action"]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(("name", "value"), [("shard", "4/3"), ("args", "--help")])
def test_a_bad_input_of_the_action_is_an_annotation(job, github, name, value):
    step = action_step({name: value})
    (error,) = obeyed(step.communicate()[0])
    assert (step.returncode, job.outputs["status"], github.requests) == (2, "invalid", [])
    assert value in error.data


def test_a_cancelled_step_that_no_signal_reached_is_stopped_by_the_next(job, github, monkeypatch):
    """As in a job's container, where the runner's signal ends only `docker exec`."""
    slow = {"needs": "quick", "run": f"touch '{job.temp}/running'; sleep 100"}
    manifest(job, quick={"run": "true"}, slow=slow)
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        monkeypatch.setenv(name, str(job.temp / f"first-{name}"))
    with action_step() as first:
        wait_until(lambda: github.statuses and (job.temp / "running").exists(), "it runs", 60)
        first.stdout.close()
        begun = outputs_in((job.temp / "first-GITHUB_OUTPUT").read_text())["begun"]
        for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
            monkeypatch.setenv(name, job.env[name])
        action_step(BEGUN=begun, JOB_STATUS="cancelled").communicate()
        assert first.wait(10) == 3
    assert [check["conclusion"] for check in github.check_runs] == ["cancelled"]
    assert "Cancelled: 1 of 2 cases (1 passed)" in job.summary
    assert os.path.isfile(job.outputs["report"])


def test_a_step_killed_at_its_start_does_not_pass_on_an_earlier_runs_results(job, github):
    out = store(job, result(case()))
    begun = replace(FirstStep.begin("phones", out), lock=str(write(out / "free", ""))).to_json()
    action_step({"out": str(out)}, BEGUN=begun, JOB_STATUS="failure").communicate()
    assert (job.outputs["status"], "results" in job.outputs) == ("error", False)
    assert github.check_runs[0]["conclusion"] == "action_required"


def store(job, run):
    return write(job.workspace / "stored/results.json", run.model_dump_json()).parent


@pytest.fixture
def after_a_fork(job, github):
    """A workflow_run event, which names no pull request when the branch is a fork's."""
    fork = {"full_name": "stranger/models", "owner": {"login": "stranger"}}
    run = {"id": 55, "head_sha": HEAD, "head_branch": "main", "head_repository": fork}
    job.set_event({"workflow_run": run | {"pull_requests": []}})
    for number, commit in ((8, "d" * 40), (9, HEAD)):
        github.pulls.append({"number": number, "head": {"label": "stranger:main", "sha": commit}})


@pytest.mark.usefixtures("after_a_fork")
def test_publish_takes_commit_and_pull_request_from_the_event_and_trusts_nothing(job, github):
    text = " ".join(HOSTILE)
    place = Place(file="../../etc/passwd", line=-1)
    red = case(text, "failed", text, place=place, device=text, dir="../..", again=text)
    folder = store(job, result(red, status="passed", name=text, commit="e" * 40, message=text))
    write(folder / "summary.md", "FORGED")
    done = mlbench("publish", folder, "--label=phones", "--comment", "--statuses=stages")
    assert (done.returncode, obeyed(done.stdout + done.stderr)) == (0, [])
    ((check,), (comment,)) = github.check_runs, github.comments
    assert (check["name"], check["head_sha"]) == ("mlbench: phones", HEAD)
    assert (check["conclusion"], check["annotations"][0]["path"]) == ("failure", ".github")
    assert check["details_url"].endswith("/runs/55")
    assert {(s["sha"], s["context"][:15]) for s in github.statuses} == {(HEAD, "mlbench: phones")}
    assert comment["issue"] == 9
    assert_inert(comment["body"])
    assert not any(word in repr(github.requests) for word in ("FORGED", "eeeeeeee"))


def test_publish_fails_when_github_refuses(job, github):
    github.denied = {"checks"}
    done = mlbench("publish", store(job, result(case())))
    assert (done.returncode, "`checks: write`" in obeyed(done.stdout)[0].data) == (3, True)


def test_publish_works_from_another_ci_system(job, github):
    outside = {"GITHUB_ACTIONS": "", "GITHUB_EVENT_PATH": "", "GITHUB_SHA": "", "GITHUB_RUN_ID": ""}
    command = ["publish", store(job, result(case())), "--no-check", "--comment"]
    assert "--commit" in mlbench(*command, env=outside).stderr
    assert mlbench(*command, f"--commit={HEAD}", "--pull-request=3", env=outside).returncode == 0
    assert (github.statuses[0]["state"], github.comments[0]["issue"]) == ("success", 3)


def test_publish_refuses_one_shard_a_link_and_what_is_no_result(job, github):
    shard = Shard(index=1, count=2, plan_digest="", planned=[])
    folder = store(job, result(case(), shard=shard))
    linked, other = job.workspace / "linked", write(job.workspace / "other/results.json", "[1]")
    linked.mkdir()
    (linked / "results.json").symlink_to(other)
    for path, message in (
        (folder, "mlbench merge"),
        (linked, "is a link"),
        (other, "not a result"),
    ):
        done = mlbench("publish", path)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert github.requests == []
