import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError, MlbenchError
from mlbench.checkout.repository import Repository

from tests.histories import commit, git, shallow_clone, state_of
from tests.runner.in_process import run_here
from tests.running import write_manifest
from tests.support import write

LISTS = """
look:
  checkout: %s
  run: grep -r . . | sort
"""


def seen(folder, revision, **options):
    case = run_here(folder, LISTS % revision, **options)["look"]
    assert case.status == "passed", case.message
    lines = (line.removeprefix("./") for line in case.log_head.splitlines())
    return [line for line in lines if not line.startswith(("mlbench.yml", ".git"))]


@pytest.fixture
def origin(tmp_path):
    folder = tmp_path / "origin"
    commit(folder, {"v": "1", "only old": "x", ".gitattributes": "v export-ignore"})
    git(folder, "tag", "-am", "first", "v1")
    commit(folder, {"v": "2", "only old": None})
    git(folder, "checkout", "-qb", "feature")
    commit(folder, {"v": "3"})
    commit(folder, {"v": "4"})
    git(folder, "checkout", "-q", "main")
    commit(folder, {"other": "moved on"})
    git(folder, "checkout", "-q", "feature")
    return folder


def test_any_revision_is_had_without_touching_the_users_clone(origin):
    write(origin / "v", "edited")
    write_manifest(origin, LISTS % "v1")
    before = state_of(origin)
    assert seen(origin, "v1") == ["only old:x", "v:1"]
    assert state_of(origin) == before
    assert not (origin / "mlbench-results/.needs").exists()


def test_head_has_the_edits_of_the_work_tree_and_no_ignored_file_or_result(origin):
    commit(origin, {"gone": "x", "file": "x", "folder/a": "x", ".gitignore": "ignored"})
    for name in ("gone", "file"):
        (origin / name).unlink()
    shutil.rmtree(origin / "folder")
    for name in ("v", "file/now a folder", "folder", "new/é", "ignored"):
        write(origin / name, "edited")
    expected = ["file/now a folder:edited", "folder:edited", "new/é:edited", "v:edited"]
    assert seen(origin, "head") == expected
    assert seen(origin, "head") == expected
    assert "v:4" in seen(origin, "HEAD")


def test_modes_and_links_are_kept(origin):
    write(origin / "tool", "echo ran").chmod(0o755)
    (origin / "link").symlink_to("tool")
    commit(origin)
    cases = run_here(origin, "a: {checkout: HEAD, run: test -L link && ./link}")
    assert cases["a"].log_head == "ran\n"


def test_a_sparse_checkout_still_gives_the_whole_tree(origin):
    commit(origin, {"far/file": "x"})
    git(origin, "sparse-checkout", "set", "near")
    assert seen(origin, "head") == ["far/file:x", "v:4"]


@pytest.mark.parametrize("form", ["v1", "main~2", "origin/main~2", "HEAD~3", "hash", "short"])
def test_a_shallow_clone_fetches_what_it_lacks_and_moves_no_ref(origin, tmp_path, form):
    first = git(origin, "rev-parse", "v1^{}")
    clone = shallow_clone(origin, tmp_path / "clone")
    before = state_of(clone)
    assert Repository(clone).commit({"hash": first, "short": first[:9]}.get(form, form)) == first
    assert state_of(clone) == before


def test_runs_that_share_a_shallow_clone_take_turns_to_fetch(origin, tmp_path):
    repository = Repository(shallow_clone(origin, tmp_path / "clone"))
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(repository.commit, ["HEAD~3", "main~2", "v1", "HEAD~3"]))
    assert found == {git(origin, "rev-parse", "v1^{}")}


def test_a_clone_without_old_files_fetches_them(origin, tmp_path):
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "clone", "-q", "--filter=blob:none", f"file://{origin}", tmp_path / "clone")
    assert seen(tmp_path / "clone", "v1") == ["only old:x", "v:1"]


def test_a_damaged_index_is_gits_message(origin):
    write(origin / ".git/index", "damaged")
    with pytest.raises(MlbenchError, match="index"):
        seen(origin, "head")


def test_a_full_clone_does_not_become_shallow(origin, tmp_path):
    git(origin, "clone", "-q", f"file://{origin}", tmp_path / "clone")
    commit(origin)
    assert Repository(tmp_path / "clone").commit(later := commit(origin)) == later
    assert git(tmp_path / "clone", "rev-parse", "--is-shallow-repository") == "false"


def on_github(monkeypatch, folder, name, payload):
    monkeypatch.setenv("GITHUB_EVENT_NAME", name)
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(write(folder / "event", json.dumps(payload))))


@pytest.mark.parametrize("merged", [False, True])
def test_base_is_the_merge_base_of_the_pull_request(origin, tmp_path, monkeypatch, merged):
    base, head = (git(origin, "rev-parse", name) for name in ("main", "feature"))
    if merged:  # onto a tip that is newer than the event says
        git(origin, "checkout", "-q", "main")
        commit(origin, {"other": "newest"})
        git(origin, "checkout", "-qb", "merge")
        git(origin, "merge", "-qm", "merge", "feature")
    pull = {"number": 1, "base": {"sha": base}, "head": {"sha": head}}
    on_github(monkeypatch, tmp_path, "pull_request", {"pull_request": pull})
    found = seen(shallow_clone(origin, tmp_path / "clone"), "base")
    assert found == ["other:newest"] * merged + ["v:2"]


@pytest.mark.parametrize(("default", "expected"), [("main", "v:2"), ("feature", "v:3")])
def test_off_a_pull_request_base_is_the_fork_or_the_parent(
    origin, tmp_path, monkeypatch, default, expected
):
    on_github(monkeypatch, tmp_path, "schedule", {"repository": {"default_branch": default}})
    assert seen(shallow_clone(origin, tmp_path / "clone"), "base") == [expected]


def test_the_option_names_the_base_and_the_command_to_run_again_keeps_it(origin):
    assert seen(origin, "base", base="main") == ["other:moved on", "v:2"]
    case = run_here(origin, "a: {checkout: base, run: 'true'}\nb: {run: 'false'}", base="v1")["b"]
    assert f"--base {git(origin, 'rev-parse', 'v1^{}')}" in case.again


@pytest.mark.parametrize(
    ("revision", "said"),
    [("base", "Give --base"), ("v9", '"v9" names no commit'), ("--all", "names no commit")],
)
def test_a_revision_that_is_not_there_is_refused_at_its_line(origin, revision, said):
    with pytest.raises(InputError, match=rf"mlbench.yml:\d+.*{said}"):
        seen(origin, revision)


def test_a_folder_without_git_is_refused(tmp_path):
    with pytest.raises(InputError, match="git finds no repository"):
        seen(tmp_path, "head")


def test_a_remote_that_is_gone_is_the_labs_fault(origin, tmp_path):
    clone = shallow_clone(origin, tmp_path / "clone")
    shutil.rmtree(origin)
    with pytest.raises(LabFault, match="cannot fetch"):
        seen(clone, "HEAD~2")


@pytest.fixture
def nested(tmp_path):
    """Its submodule has one of its own. The tag `old` pins older commits of both."""
    inner, library, top = (tmp_path / name for name in ("inner", "library", "top"))
    commit(inner, {"v": "1"})
    for holder, held in ((library, "inner"), (top, "library")):
        commit(holder, {"v": "1"})
        git(holder, "submodule", "add", "-q", f"../{held}", f"third party/{held}")
        commit(holder)
    git(top, "tag", "old")
    commit(inner, {"v": "2"})
    git(library, "submodule", "update", "-q", "--remote")
    commit(library, {"v": "2"})
    git(top, "submodule", "update", "-q", "--remote")
    commit(top)
    git(top, "submodule", "update", "-q", "--init", "--recursive")
    return top


def versions(folder, revision):
    return "".join(line[-1] for line in seen(folder, revision) if line[:-2].endswith("v"))


def test_submodules_come_at_the_commits_that_the_revision_pins(nested, tmp_path):
    assert versions(shallow_clone(nested, tmp_path / "clone"), "old") == "111"
    for name in ("inner", "library"):  # what is here already is not fetched
        shutil.rmtree(tmp_path / name)
    assert versions(nested, "old") == "111"
    write(nested / "third party/library/v", "3")
    assert versions(nested, "head") == "231"
    git(nested, "rm", "-qf", "third party/library")
    commit(nested)
    assert versions(nested, "old") == "111"


def test_a_submodule_out_of_reach_is_the_labs_fault_and_a_lost_commit_is_not(nested, tmp_path):
    git(nested, "update-index", "--cacheinfo", f"160000,{'1' * 40},third party/library")
    git(nested, "commit", "-qm", "pin what was never pushed")
    clone = shallow_clone(nested, tmp_path / "clone")
    case = run_here(clone, LISTS % "head")["look"]
    assert (case.status, case.cause.code) == ("failed", "checkout")
    shutil.rmtree(tmp_path / "library")
    case = run_here(clone, LISTS % "old")["look"]
    assert (case.status, case.cause.code) == ("error", "checkout")
