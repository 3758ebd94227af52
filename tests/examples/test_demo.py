"""examples/demo and scripts/demo."""

import shutil
import subprocess
import sys

import pytest

from tests.support import PROJECT, cases_of, mlbench

DEMO = PROJECT / "examples/demo"
FINDING = "quantization explains; only channel 21 of axis 1 is wrong"


def call(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_demo_finds_its_planted_fault_and_says_so(tmp_path):
    done = mlbench("run", DEMO / "mlbench.yml", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stdout
    cases = cases_of(tmp_path, "out")
    assert {case["status"] for case in cases.values()} == {"passed"}
    assert [name for name in cases if cases[name]["expected_failure"]] == ["planted-fault"]
    told = call(sys.executable, DEMO / "explain.py", tmp_path / "out")
    assert told.returncode == 0
    for words in ("planted a fault", FINDING, (tmp_path / "out/report.html").as_uri()):
        assert words in told.stdout


def test_the_demo_fails_when_the_fault_is_not_where_it_says(tmp_path):
    build = shutil.copytree(DEMO, tmp_path / "demo") / "build.py"
    build.write_text(build.read_text().replace('LAYER = "conv3"', 'LAYER = "conv4"'))
    done = mlbench("run", "-k", "planted-fault", cwd=build.parent)
    assert done.returncode == 1
    assert "conv4 (Conv) is wrong" in done.stdout
    assert (
        call(sys.executable, DEMO / "explain.py", build.parent / "mlbench-results").returncode == 1
    )


@pytest.mark.heavy
@pytest.mark.timeout(900)
def test_the_script_sets_up_a_fresh_clone_once(tmp_path):
    clone = tmp_path / "a clone"
    call("git", "clone", "--quiet", PROJECT, clone, check=True)
    first, second = (call(clone / "scripts/demo", cwd=tmp_path) for _ in range(2))
    for done in (first, second):
        assert done.returncode == 0, done.stdout + done.stderr
        assert FINDING in done.stdout
    assert "Installing" in first.stderr
    assert "Installing" not in second.stderr
    assert (clone / "mlbench-results/report.html").is_file()
    assert call("git", "status", "--porcelain", cwd=clone).stdout == ""
