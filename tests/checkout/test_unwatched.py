import subprocess

import pytest

from tests.histories import commit
from tests.runner.in_process import run_here


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_head_has_the_edits_that_git_was_told_not_to_watch(tmp_path, mark):
    commit(tmp_path, {"config": "old"})
    subprocess.run(["git", "update-index", mark, "config"], cwd=tmp_path, check=True)
    (tmp_path / "config").write_text("new")
    assert run_here(tmp_path, "a: {checkout: head, run: cat config}")["a"].log_head == "new"
