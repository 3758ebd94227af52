"""The action as a workflow runs it: under act, against the lab's adbd and sshd."""

import json
import os
import re
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import pytest

from tests.github.job import HEAD, pull_request
from tests.github.standin import REPOSITORY, TOKEN, GitHub
from tests.github.tools import PLAIN_PYTHON, copy_action, installed, offline_pip
from tests.lab.control import Lab, wait_until
from tests.support import PROJECT, require

pytestmark = [pytest.mark.lab, pytest.mark.together]
SOURCE = Path(__file__).parent / "act"
UPLOAD = re.search(r"actions/upload-artifact@\w+", (PROJECT / "action.yml").read_text())[0]


class Runner:
    def __init__(self, folder, github):
        self.folder, self.github = folder, github
        self.records, self.artifacts = folder / "records", folder / "artifacts"
        for path in (self.records, self.artifacts, folder / "bin", folder / "repository"):
            path.mkdir()
        (folder / "bin/python3").symlink_to(PLAIN_PYTHON)
        (folder / "event.json").write_text(json.dumps(pull_request()))
        copy_action(folder / "action")
        lab = Lab()
        lab.write_file(self.records / "lab.yml", "phone1", "openssh")
        unplugged = lab.entry("phone1", serial="UNPLUGGED", reconnect=0)
        lab.write_file(self.records / "unplugged.yml", "openssh", phone1=unplugged)

    def run(self, workflow):
        """Gives act's log entries by the id of the workflow's step."""
        env = offline_pip() | {
            "GITHUB_API_URL": self.github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "MLBENCH_LAB": self.records / "lab.yml",
            "SOURCE": SOURCE,
            "RECORDS": self.records,
            "ARTIFACTS": self.artifacts,
        }
        command = [
            *(installed("programs/bin/act"), "pull_request", "--json", "--action-offline-mode"),
            *("-W", SOURCE / ".github/workflows" / workflow, "-e", self.folder / "event.json"),
            *("-P", "self-hosted=-self-hosted", "--container-daemon-socket", "-"),
            *("--no-cache-server", "--artifact-server-addr", "127.0.0.1"),
            *("--secret", f"GITHUB_TOKEN={TOKEN}"),
            *(f"--env={name}={value}" for name, value in env.items()),
            f"--local-repository=org/mlbench-action@v1={self.folder / 'action'}",
            f"--local-repository={UPLOAD}={SOURCE / 'upload-artifact'}",
        ]
        path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        done = subprocess.run(
            command,
            cwd=self.folder / "repository",
            env={"PATH": path, "HOME": self.folder / "home", "ACT_DISABLE_VERSION_CHECK": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            stdin=subprocess.DEVNULL,
            text=True,
        )
        (self.folder / f"{workflow}.log").write_text(done.stdout)
        entries = defaultdict(list)
        for entry in map(json.loads, re.findall(r"^\{.*", done.stdout, re.M)):
            entries[entry.get("stepID", [""])[0]].append(entry)
            if "git re" not in entry["msg"]:  # that there is no git repository, at every step
                print(entry["msg"].rstrip())
        assert done.returncode == 0
        return entries

    def check(self, label):
        (check,) = (c for c in self.github.check_runs if c["name"] == f"mlbench: {label}")
        assert check["head_sha"] == HEAD
        return check


class Step:
    def __init__(self, runner, record, entries):
        self.outcome, self.outputs, self.entries = record["outcome"], record["outputs"], entries
        self.artifact = runner.artifacts / (self.outputs["artifact"] or "none")
        self.summary = "".join(e["content"] for e in entries if e.get("command") == "summary")
        self.errors = [e for e in entries if e.get("command") == "error"]
        self.groups = [e["arg"] for e in entries if e.get("command") == "group"]


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    # act dials a public address when it starts, so it runs only in the lab's own network.
    require("LAB_RUN" in os.environ, "the test lab (scripts/lab)")
    github = GitHub()
    yield Runner(tmp_path_factory.mktemp("act"), github)
    github.close()
    assert github.violations == []


@pytest.fixture(scope="module")
def steps(runner):
    def tell_when_begun():
        statuses = runner.github.latest_statuses
        wait_until(lambda: "mlbench: killed" in statuses(), "the check has begun", 280)
        (runner.records / "killed-has-begun").touch()

    threading.Thread(target=tell_when_begun, daemon=True).start()
    entries = runner.run("devices.yml")
    records = json.loads((runner.records / "steps.json").read_text())
    return {id: Step(runner, record, entries[id]) for id, record in records.items() if id.isalpha()}


def test_with_no_inputs_a_green_manifest_passes_on_both_devices(runner, steps):
    step = steps["green"]
    assert (step.outcome, step.outputs["status"], step.errors) == ("success", "passed", [])
    for output, name in (("results", "results.json"), ("junit", "junit.xml")):
        assert step.outputs[output].endswith(f"/mlbench-results/{name}")
    assert step.outputs["report"].endswith("/mlbench-results/report.html")
    assert step.summary.startswith("## ✅ Passed: 3 cases")
    assert sorted(group.split(" (")[0] for group in step.groups) == [
        "Passed: host on host",
        "Passed: infer[device=openssh] on openssh",
        "Passed: infer[device=phone1] on phone1",
    ]
    assert runner.check("CI / test")["conclusion"] == "success"
    pulled = [path.read_text() for path in step.artifact.glob("cases/*/files/out%3A0")]
    assert pulled == ["all is fine\n"] * 2


def test_a_failed_check_fails_the_step_and_marks_its_line(runner, steps):
    step = steps["failed"]
    assert (step.outcome, step.outputs["status"]) == ("failure", "failed")
    assert step.summary.startswith("## ❌ Failed: 2 of 3 cases")
    assert "mlbench run --set 'word=$(wrong)' -k" in step.summary
    places = {(e["kvPairs"]["file"], e["kvPairs"]["line"]) for e in step.errors}
    assert places == {("mlbench.yml", "11")}
    check = runner.check("failed")
    assert (check["conclusion"], check["annotations"][0]["start_line"]) == ("failure", 11)
    assert runner.github.latest_statuses()["mlbench: failed / host"]["state"] == "success"
    assert ["Failed: 2 of 3" in comment["body"] for comment in runner.github.comments] == [True]
    assert json.loads((step.artifact / "results.json").read_text())["status"] == "failed"


def test_a_lab_error_fails_the_step_and_looks_like_no_failure_of_the_model(runner, steps):
    step = steps["lost"]
    assert (step.outcome, step.outputs["status"]) == ("failure", "error")
    assert step.summary.startswith("## 🔌 Lab error: 1 of 3 cases")
    (error,) = step.errors
    assert error["kvPairs"]["file"] == "mlbench.yml"
    assert "UNPLUGGED" in error["arg"]
    assert runner.check("lost")["conclusion"] == "action_required"
    assert (step.artifact / "report.html").is_file()


def test_a_lab_error_can_leave_the_step_green_and_an_empty_token_calls_nothing(runner, steps):
    step = steps["excused"]
    assert (step.outcome, step.outputs["status"], len(step.errors)) == ("success", "error", 1)
    assert "excused" not in repr(runner.github.requests)


def test_a_mistake_in_the_manifest_is_marked_and_no_older_result_is_uploaded(runner, steps):
    step = steps["mistaken"]
    assert (step.outcome, step.outputs["status"]) == ("failure", "invalid")
    (error,) = step.errors
    assert (error["kvPairs"]["file"], error["kvPairs"]["line"]) == ("mistaken.yml", "5")
    assert 'Did you mean "timeout"?' in step.summary
    assert runner.check("mistaken")["conclusion"] == "failure"
    assert (step.outputs["results"], list(runner.artifacts.glob("*mistaken*"))) == ("", [])


def test_a_killed_agent_still_has_its_check_concluded_and_its_cases_uploaded(runner, steps):
    step = steps["killed"]
    assert (step.outcome, step.outputs["status"]) == ("failure", "error")
    assert step.summary.startswith("## 🔌 Lab error: 1 of 2 cases (1 passed)")
    assert {"results.json", "report.html"} <= {path.name for path in step.artifact.iterdir()}
    assert runner.check("killed")["conclusion"] == "action_required"
    assert runner.github.latest_statuses()["mlbench: killed"]["state"] == "error"


def test_only_the_first_use_installs(steps):
    installing = [id for id, step in steps.items() if "Installing mlbench" in repr(step.entries)]
    assert installing == ["green"]


def test_neither_a_stage_nor_a_later_step_inherits_anything_from_the_action(runner, steps):
    (pulled,) = steps["green"].artifact.glob("cases/*/files/env.txt")
    before, in_stage, after = (
        dict(pair.split("=", 1) for pair in path.read_text().split("\0") if pair)
        for path in (runner.records / "env-before", pulled, runner.records / "env-after")
    )
    assert TOKEN not in repr(in_stage)
    assert before["PATH"] == in_stage["PATH"] == after["PATH"]
    # Unlike the real runner, act gives a composite action's steps its inputs as INPUT_*.
    added = {name for name in in_stage.keys() - before.keys() if not name.startswith("INPUT_")}
    assert added <= {"MLBENCH_RUN", "LC_CTYPE"}
    assert after.keys() - before.keys() == {"STEPS"}


def test_shards_upload_under_their_own_names_and_merge_and_publish_give_one_check(runner):
    before = len(runner.github.check_runs)
    runner.run("shards.yml")
    first, second = sorted(path.name for path in runner.artifacts.glob("*-shard-*"))
    assert "release" in first
    assert first.removesuffix("1-of-2") == second.removesuffix("2-of-2")
    assert runner.github.check_runs[before:] == [runner.check("published")]
    assert runner.check("published")["output"]["title"] == "Passed: 3 cases"


def test_after_a_red_run_the_action_names_the_commit_in_the_summary(runner):
    entries = runner.run("nightly.yml")
    planted, found = (runner.records / "nightly.txt").read_text().split()
    assert found == planted
    summaries = (each["content"] for each in entries["red"] if each.get("command") == "summary")
    assert f"- {planted} " in "".join(summaries)
