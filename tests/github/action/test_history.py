"""The repository is a bare one in a folder."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlbench.app.history import read_history
from mlbench.base.errors import InputError
from mlbench.github.action.history import KeptHistory
from mlbench.results.run import Shard

from tests.earlier_runs import case, commit_of, run
from tests.github.action.test_steps import action_step, manifest
from tests.github.runner import obeyed
from tests.github.standin import REPOSITORY, TOKEN
from tests.histories import commit, git
from tests.support import cases_of, write

BRANCH = {"history-branch": "mlbench-history"}


@pytest.fixture
def origin(job, tmp_path, monkeypatch):
    folder = tmp_path / f"server/{REPOSITORY}.git"
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "--bare")
    monkeypatch.setenv("GITHUB_SERVER_URL", f"file://{tmp_path}/server")
    return folder


@pytest.fixture
def on(job, monkeypatch):
    def set_event(name, ref="refs/heads/main"):
        monkeypatch.setenv("GITHUB_EVENT_NAME", name)
        monkeypatch.setenv("GITHUB_REF", ref)
        job.set_event({"repository": {"default_branch": "main"}})

    set_event("push")
    return set_event


@pytest.fixture(params=["branch", "folder"])
def kept(request, origin, on, tmp_path):
    inputs = BRANCH if request.param == "branch" else {"history": str(tmp_path / "kept")}
    return lambda label="CI / test": KeptHistory(inputs, label, TOKEN)


def commits_in(history):
    return [each.commit for each in read_history(history.earlier_runs()).ordered]


def test_jobs_that_end_together_lose_no_run(kept):
    jobs = [kept() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: jobs[n].keep(run(n, case(1))), range(4)))
    assert commits_in(kept()) == list(map(commit_of, range(4)))
    assert commits_in(kept("another job")) == []


def test_only_a_whole_run_of_a_branch_is_kept_and_all_may_read_it(kept, on):
    kept().keep(run(0, case(1)))
    kept().keep(run(1, case(1), cancelled=True))
    kept().keep(run(2, case(1), shard=Shard(index=1, count=2, plan_digest="", planned=[])))
    for event in ("pull_request", "pull_request_target", "issue_comment", "workflow_run"):
        on(event)
        kept().keep(run(3, case(1)))
    on("push", "refs/tags/v1")
    kept().keep(run(4, case(1)))
    on("push", "refs/heads/topic/x")
    assert commits_in(kept()) == [commit_of(0)]
    kept().keep(run(5, case(1)))
    assert commits_in(kept()) == [commit_of(5)]
    on("pull_request", "refs/pull/7/merge")
    assert commits_in(kept()) == [commit_of(0)]


def test_a_branch_of_code_is_never_written(origin, on, tmp_path, capsys):
    head = commit(tmp_path / "clone", {"a.c": "int a;"})
    git(tmp_path / "clone", "push", "-q", origin, "main")
    history = KeptHistory({"history-branch": "main"}, "job", "")
    with pytest.raises(InputError, match="holds something else"):
        history.earlier_runs()
    history.keep(run(0, case(1)))
    assert git(origin, "rev-parse", "main") == head
    assert "was not added" in capsys.readouterr().out


@pytest.mark.parametrize(
    "inputs",
    [{"history-branch": "a..b"}, BRANCH | {"history": "x"}, BRANCH | {"command": "publish"}],
)
def test_inputs_that_cannot_work_are_refused(origin, inputs):
    with pytest.raises(InputError):
        KeptHistory(inputs, "job", "")


def test_a_refused_push_and_a_lost_server_only_warn(origin, on, capsys):
    write(origin / "hooks/pre-receive", "#!/bin/sh\nexit 1\n").chmod(0o755)
    KeptHistory(BRANCH, "job", TOKEN).keep(run(0, case(1)))
    assert "contents: write" in capsys.readouterr().out
    origin.rename(origin.with_name("gone"))
    assert commits_in(KeptHistory(BRANCH, "job", TOKEN)) == []
    assert "::warning" in capsys.readouterr().out


def test_a_pull_request_learns_from_the_branch_that_main_was_red(job, origin, on, monkeypatch):
    manifest(job, old={"run": "echo a long log; exit 1"})
    inputs = BRANCH | {"label": "job", "check": "false", "statuses": "none"}
    for event, sha, since in (("push", "1", None), ("pull_request", "2", "base")):
        on(event)
        monkeypatch.setenv("GITHUB_SHA", sha * 40)
        for mark in job.temp.glob("mlbench-use-*"):  # each job has a fresh folder
            mark.unlink()
        step = action_step(inputs)
        obeyed(step.communicate()[0])
        assert (step.returncode, cases_of(job.workspace)["old"]["since"]) == (1, since)
    [path] = git(origin, "ls-tree", "-r", "--name-only", "mlbench-history", "main").split()
    [stored] = json.loads(git(origin, "show", f"mlbench-history:{path}"))["cases"]
    assert (stored["status"], "log_head" in stored) == ("failed", False)
    assert list(job.temp.glob("mlbench-history-*")) == []
