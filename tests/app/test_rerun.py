import json

import pytest
from mlbench.app.merge import merge_folders
from mlbench.app.request import Request
from mlbench.app.run import run_request
from mlbench.base.errors import InputError
from mlbench.plan.choice import Choice
from mlbench.results.run import RunResult
from mlbench.results.store import read_results, write_results

from tests.running import commit_all, write_manifest
from tests.support import mlbench, write

HEAD = "vars: {models: [a]}\n"
STAGES = """
s:
  matrix: {m: "${{ vars.models }}"}
  run: echo ${{ matrix.m }} >> ${{ root }}/ran; test ! -e ${{ root }}/bad-${{ matrix.m }}
"""
FOUR = ["models=a,b,c,d"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs with the models in `bad` failing, and gives the result and the models that ran."""
    monkeypatch.chdir(tmp_path)
    write_manifest(tmp_path, STAGES, HEAD)

    def run(bad="", out="out", again=False, baseline=None, **choice):
        for path in tmp_path.glob("bad-*"):
            path.unlink()
        for model in bad:
            (tmp_path / f"bad-{model}").touch()
        (tmp_path / "ran").write_text("")
        request = Request(
            out=tmp_path / out, rerun_failed=again, baseline=baseline, choice=Choice(**choice)
        )
        result = run_request(request).result
        assert read_results(tmp_path / out) == result
        return result, "".join(sorted((tmp_path / "ran").read_text().split()))

    return run


def test_a_rerun_keeps_the_settings_and_ends_whole_with_its_evidence(run, tmp_path):
    run("bc", settings=FOUR, texts=["m=a", "m=b", "m=c"])
    result, ran = run("c", again=True)
    assert (ran, [case.status for case in result.cases]) == ("bc", ["passed", "passed", "failed"])
    assert [each.status for each in result.cases[1].attempts] == ["failed", "passed"]
    assert [case.flaky for case in result.cases] == [False, True, False]
    assert all((tmp_path / "out" / case.dir / "log.txt").exists() for case in result.cases)
    assert run(again=True)[0].status == "passed"
    assert run(again=True)[1] == ""


def test_a_narrowed_rerun_forgets_no_red_case(run):
    run("bc", settings=FOUR)
    result, ran = run(again=True, ids=["s[m=b]"])
    assert (result.status, ran) == ("failed", "b")
    with pytest.raises(InputError, match="not among those"):
        run(again=True, texts=["m=a"])
    with pytest.raises(InputError, match=r"s\[m=c\].*cannot be found"):
        run(again=True, settings=["models=a"])
    assert run(again=True)[1] == "c"


def test_a_blocked_case_that_a_narrowed_rerun_left_out_is_not_green(run, tmp_path):
    write_manifest(tmp_path, STAGES + "t: {needs: s, run: 'true'}", HEAD)
    run("a")
    assert run(again=True, texts=["s["])[0].status == "error"
    assert [case.status for case in run(again=True)[0].cases] == ["passed", "passed"]


@pytest.mark.parametrize("repeated", [{}, {"shard": (1, 2)}])
def test_a_shard_that_ran_again_merges(run, tmp_path, repeated):
    for index in (1, 2):
        run("ac", out=f"{index}", settings=FOUR, shard=(index, 2))
    with pytest.raises(InputError, match="not of this shard"):
        run(out="1", again=True, shard=(2, 2))
    assert run(out="1", again=True, **repeated)[1] == "ac"
    merged = merge_folders([tmp_path / "1", tmp_path / "2"], tmp_path / "all").result
    assert (merged.status, len(merged.cases)) == ("passed", 4)


def test_a_skip_does_not_erase_a_failure(run, tmp_path):
    write_manifest(
        tmp_path, "s: {skip_exit_code: 77, run: 'test ! -e ${{ root }}/bad-a && exit 77'}"
    )
    run("a")
    assert run(again=True)[0].status == "failed"


@pytest.mark.parametrize("baseline", ["base/results.json", "out/results.json"])
def test_a_rerun_compares_with_the_first_baseline_though_that_is_gone(run, tmp_path, baseline):
    stage = """
    s:
      repeat: 8
      run: echo "avg $(cat ${{ root }}/ms) ms"; echo 1 >> ${{ root }}/ms.count
      metrics: {ms: {pattern: 'avg (\\S+) ms', max_regression: 3%, inconclusive: fail}}
    """
    write_manifest(tmp_path, stage)
    (tmp_path / "ms").write_text("10.123")
    run(out=baseline.partition("/")[0])
    (tmp_path / "ms").write_text("100.123")
    assert run(baseline=baseline)[0].status == "failed"
    run(out="base")
    assert run(again=True)[0].status == "failed"


def test_green_cases_of_another_commit_or_setting_run_again(run, tmp_path):
    commit_all(tmp_path)
    run("b", settings=["models=a,b"])
    commit_all(tmp_path)
    result, ran = run("a", again=True)
    assert (result.status, ran) == ("failed", "ab")
    assert "commit changed" in result.warnings[0]
    assert run(again=True, settings=FOUR)[1] == "abcd"


def test_an_edited_stage_runs_again_and_the_others_do_not(run, tmp_path):
    write_manifest(tmp_path, STAGES + "t: {run: 'true'}", HEAD)
    run()
    write_manifest(tmp_path, STAGES + "t: {run: 'false'}", HEAD)
    result, ran = run(again=True)
    assert (result.status, ran) == ("failed", "")


def test_results_without_their_options_are_carried_on_with_those_given(run, tmp_path):
    run("b", settings=FOUR, texts=["m=a", "m=b"])
    stored = json.loads((tmp_path / "out/results.json").read_text())
    del stored["invocation"]
    (tmp_path / "out/results.json").write_text(json.dumps(stored))
    result, ran = run(again=True, settings=FOUR)
    assert (result.status, len(result.cases), ran) == ("passed", 2, "b")


def test_a_red_run_without_a_red_case_is_not_carried_on(run, tmp_path):
    write_results(RunResult(name="p", status="error", message="shard 2/2 is missing."), tmp_path)
    with pytest.raises(InputError, match="is red, but none of its cases is: shard 2/2"):
        run(out=".", again=True)


def test_a_mistyped_tag_among_others_is_named(run, tmp_path):
    write_manifest(tmp_path, "a: {tags: smoke, run: 'true'}\nb: {tags: nightly, run: 'false'}")
    [warning] = run(tags=["smoke", "nigthly"])[0].warnings
    assert warning == 'no case has the tag "nigthly" of --tags. Did you mean "nightly"?'


def test_a_green_case_runs_again_once_a_variable_that_the_manifest_reads_has_changed(
    run, tmp_path, monkeypatch
):
    stages = STAGES + "mode: {run: 'test ${{ env.MODE }} = fp32; : ${{ env.MODELS_TOKEN }}'}"
    write_manifest(tmp_path, stages, HEAD)
    monkeypatch.setenv("MODE", "fp32")
    monkeypatch.setenv("MODELS_TOKEN", "the-first-token")
    run("a")
    monkeypatch.setenv("MODELS_TOKEN", "the-second-token")
    assert run("a", again=True)[0].warnings == []
    monkeypatch.setenv("MODE", "int8")
    result, _ = run(again=True)
    assert [case.status for case in result.cases] == ["passed", "failed"]


def test_shards_may_differ_in_the_variables_that_they_read(run, tmp_path, monkeypatch):
    write_manifest(tmp_path, STAGES, HEAD + "env: {SDK: '${{ env.SDK }}'}\n")
    for index in (1, 2):
        monkeypatch.setenv("SDK", f"/runner{index}/sdk")
        run(out=f"shard{index}", shard=(index, 2), settings=FOUR)
    assert mlbench("merge", "shard1", "shard2", "--out", "out", cwd=tmp_path).returncode == 0


def test_the_first_runs_lab_file_wins_over_the_runners_usual_one(tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_LEASE_DIR", str(tmp_path / "leases"))
    monkeypatch.setenv("MLBENCH_LAB", str(write(tmp_path / "usual.yml", "version: 1")))
    write(tmp_path / "own.yml", "version: 1\ndevices: {board: {kind: host}}")
    write_manifest(tmp_path, "a: {device: board, run: 'test -e ${{ root }}/mended'}")
    assert mlbench("run", "--lab", "own.yml", cwd=tmp_path).returncode == 1
    (tmp_path / "mended").touch()
    assert mlbench("run", "--rerun-failed", cwd=tmp_path).returncode == 0
