"""Results count only for the run, commit and options that made them."""

import shutil

import mlbench
import pytest
from click.testing import CliRunner
from mlbench.app.merge import merge_folders
from mlbench.app.request import Request
from mlbench.app.run import run_request
from mlbench.cli.main import cli
from mlbench.plan.choice import Choice
from mlbench.results.merge import merge

from tests.running import commit_all, write_manifest
from tests.support import PROJECT, write

STAGES = "s: {matrix: {m: [a, b]}, run: 'true ${{ vars.x }}'}"
HEAD = "vars: {x: 1}\n"
REPORTS = {"results.json", "junit.xml", "report.html", "summary.md"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_manifest(tmp_path, STAGES, HEAD)


def reports_in(folder):
    return REPORTS & {path.name for path in folder.iterdir()}


@pytest.mark.parametrize(
    "refusal",
    [
        lambda out: mlbench.run("absent.yml", out=out),
        lambda out: mlbench.run(".", out=out, lab="absent.yml"),
        lambda out: run_request(Request(out=out, choice=Choice(texts=["nothing"]))),
        lambda out: run_request(Request(out=out, rerun_failed=True, choice=Choice(["y=1"]))),
        lambda out: merge_folders([out.parent / "absent"], out),
    ],
)
def test_a_refused_run_leaves_no_green_and_nothing_to_carry_on(tmp_path, refusal):
    out = tmp_path / "out"
    mlbench.run(".", out=out)
    with pytest.raises(mlbench.InputError):
        refusal(out)
    assert not reports_in(out)
    assert mlbench.read_results(out / "results.json.old").status == "passed"
    with pytest.raises(mlbench.InputError, match="did not start"):
        run_request(Request(out=out, rerun_failed=True))


@pytest.mark.parametrize("words", ["run --shard 0/2", "run --no-such", "merge"])
def test_a_bad_argument_leaves_no_green(tmp_path, words):
    mlbench.run(".", out="out")
    assert CliRunner().invoke(cli, [*words.split(), "--out", "out"]).exit_code == 2
    assert not reports_in(tmp_path / "out")


def test_the_green_is_gone_before_anything_can_crash(tmp_path, monkeypatch):
    mlbench.run(".", out="out")
    monkeypatch.setattr(
        "mlbench.app.run.find_manifest",
        lambda _: seen.append(reports_in(tmp_path / "out")) or 1 / 0,
    )
    seen = []
    with pytest.raises(ZeroDivisionError):
        mlbench.run(".", out="out")
    assert seen == [set()]


def test_a_refused_run_leaves_the_users_own_files(tmp_path):
    write(tmp_path / "summary.md", "mine")
    with pytest.raises(mlbench.InputError):
        mlbench.run("absent.yml", out=".")
    assert reports_in(tmp_path) == {"summary.md"}


def shard(index, root=None, **choice):
    request = Request(root, choice=Choice(shard=(index, 2), **choice))
    return run_request(request).result


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda folder: commit_all(folder), "commits"),
        (lambda folder: write_manifest(folder, STAGES.replace("true", ":"), HEAD), "manifests"),
        (lambda folder: write_manifest(folder, STAGES, "vars: {x: 2}\n"), "manifests"),
        (lambda folder: {"settings": ["x=2"]}, "--set values"),
        (lambda folder: {"texts": ["m=b"]}, "plans"),
        (lambda folder: {"changed_since": "HEAD"}, "plans"),
    ],
)
@pytest.mark.parametrize("named_by_ci", ["", "a" * 40])
def test_shards_of_different_runs_do_not_merge_green(
    tmp_path, monkeypatch, change, said, named_by_ci
):
    monkeypatch.setenv("GITHUB_SHA", named_by_ci)
    commit_all(tmp_path)
    first = shard(1)
    merged = merge([first, shard(2, **change(tmp_path) or {})])
    assert (merged.status, said in merged.message) == ("error", True)


def test_shards_from_checkouts_in_different_places_merge(tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    shutil.copy("mlbench.yml", other)
    shards = [
        shard(n, root, settings=[f"x={root}/b"]) for n, root in enumerate([tmp_path, other], 1)
    ]
    assert merge(shards).status == "passed"


def test_stored_results_of_the_release_merge_also_with_new_ones(tmp_path):
    stored = mlbench.read_results(PROJECT / "tests/fixtures/v1/results.json")
    assert {case.id for case in merge([stored]).cases} >= {case.id for case in stored.cases}
    commit_all(tmp_path)
    as_released = shard(1).model_copy(update={"invocation": None, "commit": ""})
    assert merge([as_released, shard(2)]).status == "passed"


@pytest.mark.parametrize("out", ["out", "deep/out", "."])
@pytest.mark.parametrize("push", ["{from: ., to: src}", "{from: '*', to: src}", "'**/*.txt'"])
def test_no_push_takes_in_the_work_of_the_run(tmp_path, out, push):
    write(tmp_path / "own.txt", "")
    found = "find . -name own.txt -o -name 'log.txt' -o -name journal.jsonl -o -name out"
    write_manifest(tmp_path, f"a: {{run: echo}}\nb:\n  needs: a\n  push: [{push}]\n  run: {found}")
    listed = mlbench.run(".", out=out).cases[1].log_head.split()
    assert [name.rpartition("/")[2] for name in listed] == ["own.txt"]
