import json
import shutil
import subprocess

import pytest
from junitparser import JUnitXml
from mlbench.base.errors import InputError
from mlbench.results.merge import merge
from mlbench.results.store import read_results

from tests.running import run, write_manifest
from tests.support import cases_of, mlbench

STAGES = """
build: {run: echo built > lib, pull: lib}
test:
  needs: build
  matrix: {n: [1, 2, 3, 4, 5]}
  push: ${{ needs.build.dir }}/lib
  run: cp lib out; test ${{ matrix.n }} != "$BAD"
  pull: out
left: {skip: on purpose, run: x}
"""


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    write_manifest(folder, STAGES)
    for index in "123":
        mlbench("run", f"--shard={index}/3", f"--out={index}", cwd=folder, env={"BAD": ""})
    return folder


def essence(cases):
    keys = ("id", "stage", "status", "device", "message", "dir", "checks", "matrix", "exit_code")
    return [{key: case[key] for key in keys} for case in cases.values()]


def test_three_shards_merged_equal_the_unsharded_run(shards, tmp_path):
    done = mlbench("merge", "3", "1", "2", "--out", tmp_path / "merged", cwd=shards)
    assert done.returncode == 0, done.stdout
    whole = run(tmp_path, STAGES, env={"BAD": ""})
    merged = cases_of(tmp_path, "merged")
    assert essence(merged) == essence(whole.cases)
    assert (tmp_path / "merged" / merged["test[n=5]"]["dir"] / "files/out").read_text() == "built\n"


@pytest.mark.parametrize(
    ("given", "said"), [("12", "shard 3/3 is missing"), ("1223", "shard 2/3 is given 2 times")]
)
def test_a_missing_or_doubled_shard_fails_the_merge(shards, tmp_path, given, said):
    done = mlbench("merge", *given, "--out", tmp_path, cwd=shards)
    assert (done.returncode, said in done.stdout) == (3, True)
    assert JUnitXml.fromfile(str(tmp_path / "junit.xml")).errors >= 1


def changed(result, **fields):
    return result.model_copy(update=fields)


def test_a_missing_case_or_another_commit_fails_the_merge(shards):
    one, two, three = (read_results(shards / index) for index in "123")
    lost = merge([one, two, changed(three, cases=three.cases[:1])])
    assert (lost.status, len(lost.cases)) == ("error", 7)
    assert merge([one, two, changed(three, commit="other")]).status == "error"


def test_shards_must_agree_on_the_commit_of_each_checkout_that_they_share(shards):
    def merged(*checkouts):
        runs = zip((read_results(shards / index) for index in "123"), checkouts, strict=True)
        return merge([changed(r, invocation=changed(r.invocation, checkouts=c)) for r, c in runs])

    agreed = merged({}, {"base": "a"}, {"base": "a", "v1": "b"})
    assert (agreed.status, agreed.invocation.checkouts) == ("passed", {"base": "a", "v1": "b"})
    moved = merged({}, {"base": "a"}, {"base": "b"})
    assert (moved.status, "`checkout: base`" in moved.message) == ("error", True)


def test_a_case_in_several_shards_keeps_its_worst_status(shards):
    one, two, three = (read_results(shards / index) for index in "123")
    two = changed(
        two, status="failed", cases=[changed(two.cases[0], status="failed"), *two.cases[1:]]
    )
    merged = merge([one, two, three])
    assert (merged.status, merged.cases[0].id, merged.cases[0].status) == (
        "failed",
        "build",
        "failed",
    )


def test_merge_copies_nothing_from_outside_a_shard(shards, tmp_path):
    shutil.copytree(shards / "1", tmp_path / "1")
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/key").write_text("key")
    results = json.loads((tmp_path / "1/results.json").read_text())
    results["cases"][1]["dir"] = "cases/../../secret"
    (tmp_path / "1/results.json").write_text(json.dumps(results))
    (tmp_path / "1/cases/build/key").symlink_to(tmp_path / "secret/key")
    mlbench("merge", "1", "--out", "merged", cwd=tmp_path)
    assert (tmp_path / "merged/cases/build/log.txt").exists()
    assert not list((tmp_path / "merged").rglob("key"))


def test_an_empty_shard_is_skipped_and_says_so(tmp_path):
    done = run(tmp_path, "a: {run: 'true'}", "--shard=2/2")
    assert (done.returncode, read_results(tmp_path / "mlbench-results").status) == (0, "skipped")
    assert "shard 2/2 has no cases" in done.stdout


def test_plan_prints_a_matrix_with_no_empty_shard(shards):
    done = mlbench("plan", "--github-matrix=50", "-k", "test", cwd=shards)
    assert json.loads(done.stdout) == {"shard": [f"{index}/5" for index in range(1, 6)]}


def test_stored_results_are_never_greener_than_their_cases(tmp_path):
    case = {"id": "a", "stage": "a", "status": "failed"}
    stored = {"version": 1, "name": "x", "status": "passed", "cases": [case], "later": 1}
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert read_results(tmp_path).status == "failed"


@pytest.mark.parametrize(
    ("text", "said"),
    [("", "not valid JSON"), ("[]", "not a result"), ('{"version": 2}', "Upgrade mlbench")],
)
def test_a_foreign_file_is_refused(tmp_path, text, said):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match=said):
        read_results(tmp_path)


def test_changed_since_runs_only_what_a_branch_touches(tmp_path):
    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *who, *words], cwd=tmp_path, check=True, capture_output=True)

    stages = "a: {paths: a.c, run: 'true'}\nb: {paths: b.c, run: 'true'}"
    write_manifest(tmp_path, stages)
    (tmp_path / "a.c").touch()
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "base")
    git("switch", "-c", "topic")
    (tmp_path / "b.c").touch()
    git("add", ".")
    git("commit", "-m", "change")
    done = run(tmp_path, stages, "--changed-since=main")
    assert done.statuses == {"a": "skipped", "b": "passed"}
    assert done.cases["a"]["message"] == "none of its `paths` changed since main."
    assert set(run(tmp_path, stages + " ", "--changed-since=main").statuses.values()) == {"passed"}
    assert "fetch-depth" in run(tmp_path, stages, "--changed-since=unknown").stderr

    (tmp_path / "runtime").mkdir()
    (tmp_path / "runtime/r.c").touch()
    stages = "a: {paths: a.c, run: 'true'}\nb: {paths: runtime/*.c, run: 'true'}"
    write_manifest(tmp_path, stages)
    for words in ("init", "add .", "commit -m one"):
        git("-C", "runtime", *words.split())
    git("add", "mlbench.yml", "runtime")
    git("commit", "-m", "submodule")
    git("-C", "runtime", "commit", "--allow-empty", "-m", "two")
    assert run(tmp_path, stages, "--changed-since=HEAD").statuses == {"a": "skipped", "b": "passed"}
