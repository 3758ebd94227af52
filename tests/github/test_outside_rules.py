"""Rules of GitHub and git that are easy to assume wrongly."""

from pathlib import Path

import pytest
from mlbench.base.errors import InputError
from mlbench.base.git import git
from mlbench.github.action.inputs import command_line
from mlbench.github.action.workflow import Workflow
from mlbench.github.settings import Publishing
from mlbench.plan.changes import changed_files

from tests.github.job import BASE, case, result
from tests.github.standin import TOKEN
from tests.running import commit_all
from tests.support import write


def publish():
    workflow = Workflow("vision", Path(), Publishing(TOKEN, comment=True))
    workflow.start(None)
    workflow.finish(result(case()))


def test_git_trusts_a_checkout_of_another_user_only_in_the_workspace(job, monkeypatch):
    for checkout in (job.workspace / "code", job.temp):
        write(checkout / "ml/a", "")
        commit_all(checkout)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert changed_files(job.workspace / "code/ml", "HEAD") == []
    with pytest.raises(InputError, match=r"safe\.directory") as raised:
        changed_files(job.temp, "HEAD")
    assert "fetch-depth" not in str(raised.value)


@pytest.mark.parametrize("checkout", ["head", "merge", "base"])
def test_a_comments_run_reports_on_the_head_only_if_it_tested_that(job, github, capsys, checkout):
    commit_all(job.workspace)
    commit_all(job.workspace)
    base, head = git(job.workspace, "rev-parse", "HEAD~", "HEAD").split()
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    merge = git(job.workspace, *who, "commit-tree", "-m", "m", "-p", base, "-p", head, "HEAD:")
    git(job.workspace, "checkout", {"head": head, "merge": merge, "base": base}[checkout])
    job.set_event({"issue": {"number": 7, "pull_request": {"url": "…"}}})
    github.pulls.append({"number": 7, "head": {"sha": head}, "base": {"sha": BASE}})
    publish()
    marked = {run["head_sha"] for run in github.check_runs} | {s["sha"] for s in github.statuses}
    assert marked == (set() if checkout == "base" else {head})
    assert ("is not checked out" in capsys.readouterr().out) == (checkout == "base")
    assert len(github.comments) == 1
    assert f"--changed-since={BASE}" in command_line({"changed-only": "true"}, "label")


def test_a_personal_token_is_not_told_to_get_a_permission(job, github, capsys):
    github.fail("check-runs", 403, times=9, message="You must authenticate via a GitHub App.")
    publish()
    said = capsys.readouterr().out
    assert ("`check: false`" in said, "permission" in said) == (True, False)


def test_a_check_says_which_workflow_made_it_since_github_may_file_it_under_another(job, github):
    publish()
    (check,) = github.check_runs
    assert check["name"].startswith("mlbench: CI / test")
    assert "/actions/runs/4711" in check["output"]["summary"]
