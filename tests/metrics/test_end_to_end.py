import json
import os
import shutil

import pytest

from tests.llama_cpp import llama_programs
from tests.support import PROJECT, cases_of, mlbench, write

# Prints a time near its argument that differs from run to run, and counts the runs.
BENCH = """
    echo "$1" >> "$2"
    echo "avg $1.$(( $(wc -l < "$2") * 37 % 90 + 10 )) ms"
"""


def run(folder, stage, *arguments):
    write(folder / "bench.sh", BENCH)
    body = "".join(f"    {line}\n" for line in ("push: [bench.sh]", *stage))
    write(folder / "mlbench.yml", "version: 1\nvars: {ms: 100}\nstages:\n  infer:\n" + body)
    done = mlbench("run", *arguments, cwd=folder)
    assert done.returncode != 2, done.stderr
    return done, cases_of(folder)["infer"]


def repeated(gate):
    return [
        "run: sh bench.sh ${{ vars.ms }} ${{ root }}/runs",
        "repeat: 10",
        "metrics:",
        rf"  latency_ms: {{pattern: 'avg ([\d.]+) ms', {gate}}}",
    ]


def paired(candidate, count="${{ root }}/runs"):
    return [
        f"paired: {{base: {{ms: 100}}, candidate: {{ms: {candidate}}}}}",
        "run: sh bench.sh ${{ variant.ms }} " + count,
        r"metrics: {latency_ms: {pattern: 'avg ([\d.]+) ms'}}",
    ]


def test_each_repeat_gives_one_sample_and_the_budget_holds_their_median(tmp_path):
    done, case = run(tmp_path, repeated("max: 101"))
    assert done.returncode == 0
    assert len(set(case["metrics"][0]["samples"])) == 10
    done, case = run(tmp_path, repeated("max: 101"), "--set", "ms=120")
    assert (done.returncode, case["status"]) == (1, "failed")
    assert "above the max of 101 ms" in case["message"]


def test_a_stored_baseline_passes_no_change_and_fails_a_regression(tmp_path):
    stage = repeated("max_regression: 3%")
    done, case = run(tmp_path, stage)
    assert (done.returncode, case["metrics"][0]["no_baseline"]) == (0, "no baseline was given")
    shutil.copy(tmp_path / "mlbench-results/results.json", tmp_path / "base.json")

    done, case = run(tmp_path, stage, "--baseline", "base.json")
    assert (done.returncode, case["metrics"][0]["change"]["verdict"]) == (0, "unchanged")

    done, case = run(tmp_path, stage, "--baseline", "base.json", "--set", "ms=105")
    assert (done.returncode, case["status"]) == (1, "failed")
    assert case["metrics"][0]["change"]["ratio"] == pytest.approx(1.05, abs=0.005)
    assert "slower" in (tmp_path / "mlbench-results/summary.md").read_text(encoding="utf-8")

    exported = mlbench("report", "mlbench-results", "--export", "bencher", cwd=tmp_path)
    (measures,) = json.loads(exported.stdout).values()
    assert measures["latency_ms (ms)"]["value"] == case["metrics"][0]["value"]


@pytest.mark.parametrize(("candidate", "verdict", "code"), [(110, "slower", 1), (90, "faster", 0)])
def test_a_paired_stage_interleaves_its_variants_and_stops_early(
    tmp_path, candidate, verdict, code
):
    done, case = run(tmp_path, paired(candidate))
    (metric,) = case["metrics"]
    assert (done.returncode, metric["change"]["verdict"]) == (code, verdict)
    runs = list(map(int, (tmp_path / "runs").read_text().split()))
    assert len(runs) == 2 * (len(metric["samples"]) + 1) < 30
    assert all({*pair} == {100, candidate} for pair in zip(runs[::2], runs[1::2], strict=True))


def test_a_missing_metric_fails_the_case_at_its_first_run(tmp_path):
    stage = [*repeated("max: 200"), r"  memory: {pattern: 'peak (\d+)'}"]
    done, case = run(tmp_path, stage)
    assert (done.returncode, case["cause"]["code"]) == (1, "metric-missing")
    assert '"memory"' in case["message"]
    assert len((tmp_path / "runs").read_text().split()) == 1


def test_a_file_from_an_earlier_run_gives_no_sample(tmp_path):
    stage = [
        "run: test -e ${{ root }}/ran || echo [5] > out.json; touch ${{ root }}/ran",
        "repeat: 2",
        "metrics: {latency_ms: {file: out.json, query: '[0]'}}",
    ]
    done, case = run(tmp_path, stage)
    assert done.returncode == 1
    assert 'left no file "out.json"' in case["message"]


def test_wall_time_is_the_time_that_the_command_ran(tmp_path):
    _, case = run(tmp_path, ["run: sleep 0.2", "metrics: {time: {wall_time: true}}"])
    assert case["metrics"][0]["unit"] == "s"
    assert 0.2 <= case["metrics"][0]["value"] <= case["duration_s"] + 0.001


@pytest.mark.lab
def test_a_paired_stage_runs_on_a_phone(tmp_path, lab):
    lab.write_file(tmp_path / "lab.yml", "phone1")
    done, case = run(tmp_path, ["device: phone1", *paired(150, "runs")], "--lab", "lab.yml")
    assert (done.returncode, case["device"]) == (1, "phone1")
    assert case["metrics"][0]["change"]["ratio"] == pytest.approx(1.5, abs=0.01)


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_the_example_times_two_models_with_a_real_llama_bench(tmp_path):
    path = f"{os.environ['PATH']}{os.pathsep}{llama_programs()}"
    manifest = PROJECT / "examples/llama-bench/mlbench.yml"
    mlbench("run", manifest, cwd=tmp_path, env={"PATH": path}, timeout=600)
    case = cases_of(tmp_path)["speed"]
    # Which of the two is faster depends on the processor.
    assert case["status"] == "passed" or case["cause"]["code"] == "metric", case["message"]
    metrics = case["metrics"]
    assert [metric["name"] for metric in metrics] == ["speed/pp64", "speed/tg32"]
    for metric in metrics:
        assert (metric["unit"], metric["better"]) == ("tokens/s", "higher")
        assert len(metric["change"]["base_samples"]) == len(metric["samples"]) >= 7
