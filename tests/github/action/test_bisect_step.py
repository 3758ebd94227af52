"""The action's steps after a red nightly run."""

import pytest
import yaml
from mlbench.checkout.repository import Repository

from tests.github.action.test_steps import action_step, manifest
from tests.github.job import case, result
from tests.github.runner import obeyed
from tests.github.standin import TOKEN
from tests.histories import commit
from tests.support import PROJECT


@pytest.fixture
def nightly(job, github, monkeypatch):
    """Runs both steps on a history whose third commit is bad. Gives the last step's log."""
    monkeypatch.setenv("MLBENCH_CACHE_DIR", str(job.temp / "cache"))
    job.set_event({"repository": {"default_branch": "main"}})
    subject = "::error::forged <script>@someone"
    commits = [commit(job.workspace, {"tool": f"exit {code}"}, subject) for code in "0011"]
    manifest(job, infer={"push": "tool", "run": "sh tool"})

    def run():
        inputs = {"bisect": "auto", "label": "phones"}
        assert "infer" in action_step(inputs).communicate()[0]
        assert job.outputs["status"] == "failed"
        step = action_step(inputs, BEGUN=job.outputs["begun"], BISECT="auto")
        log = step.communicate()[0]
        assert (step.returncode, job.outputs["status"], len(github.check_runs)) == (0, "failed", 1)
        return obeyed(log)

    return commits, run


def test_it_starts_at_the_last_green_run_and_names_the_commit(job, github, nightly):
    commits, run = nightly
    green = result(case(), commit=commits[0]).model_dump_json()
    github.add_artifact(github.add_run(), "mlbench-phones", {"results.json": green})
    assert run() == []
    assert job.outputs["culprit"] == commits[2]
    assert f"- {commits[2]} " in job.summary
    assert "<script>" not in job.summary.replace("\\<", "")


def test_without_a_green_run_it_says_so_and_changes_no_verdict(job, nightly):
    [warning] = nightly[1]()
    assert warning.name == "warning"
    assert "no green run to start from" in job.summary
    assert "culprit" not in job.outputs


def test_the_search_waits_until_the_verdict_and_the_artifact_are_out():
    last = yaml.safe_load((PROJECT / "action.yml").read_text())["runs"]["steps"][-1]
    assert (last["env"]["MLBENCH_ACTION_BISECT"], last["continue-on-error"]) == (
        "${{ inputs.bisect }}",
        True,
    )


def test_git_gets_the_token_for_githubs_server_alone_and_it_is_not_written_down(tmp_path):
    commit(tmp_path)
    before = (tmp_path / ".git/config").read_text()
    repository = Repository(tmp_path).signed_in("https://github.localhost", TOKEN)
    ask = ("config", "--get-urlmatch", "http.extraheader")
    assert repository.answer(*ask, "https://github.localhost/a/b").startswith("Authorization")
    assert repository.answer(*ask, "https://other.localhost/a/b") == ""
    assert repository.signed_in("https://github.localhost", "another") is repository
    assert (tmp_path / ".git/config").read_text() == before
