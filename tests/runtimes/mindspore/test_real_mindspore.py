"""The profiling examples against MindSpore itself, which takes 3 GB once installed."""

import os
import platform
import subprocess
import sys

import pytest
from platformdirs import user_cache_path

from tests.support import PROJECT, cases_of, mlbench, require

VERSION = "2.10.0"

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def python():
    """An interpreter with MindSpore: $MLBENCH_TEST_MINDSPORE, or one that is made in the cache."""
    if given := os.environ.get("MLBENCH_TEST_MINDSPORE"):
        return given
    require(platform.system() == "Linux", "MindSpore's wheel for Linux")
    folder = user_cache_path("mlbench-tests") / f"mindspore-{VERSION}"
    interpreter = folder / "bin/python"
    if not (folder / "installed").exists():
        require("LAB_RUN" not in os.environ, "a network to install MindSpore (not in scripts/lab)")
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = ["-m", "pip", "install", "--quiet", "--no-compile", f"mindspore=={VERSION}"]
        subprocess.run([interpreter, *install], check=True)
        (folder / "installed").touch()
    return interpreter


def run_example(name, folder, *options):
    manifest = PROJECT / "examples" / name / "mlbench.yml"
    return mlbench("run", manifest, *options, cwd=folder, timeout=900)


def test_the_minddata_example_passes_for_every_pipeline(tmp_path, python):
    done = run_example("minddata-profiling", tmp_path, "--set", f"python={python}")
    assert done.returncode == 0, done.stdout + done.stderr
    cases = cases_of(tmp_path)
    assert [case["status"] for case in cases.values()] == ["passed"] * 11
    assert len(cases["profile[pipeline=cifar10]"]["checks"][0]["pipeline"]) == 5


def test_the_ascend_example_runs_on_a_cpu_and_is_not_taken_for_a_card(tmp_path, python):
    lab = {"version": 1, "devices": {"server": {"kind": "host", "labels": ["ascend", "x86"]}}}
    (tmp_path / "lab.yml").write_text(str(lab))
    settings = ("--set", f"python={python}", "--set", "target=CPU")
    done = run_example("ascend-profiling", tmp_path, "--lab", "lab.yml", "-k", "x86", *settings)
    assert done.returncode == 1, done.stdout + done.stderr
    messages = [case["message"] for case in cases_of(tmp_path).values()]
    assert ["of a run on a CPU" in message for message in messages] == [True] * 3, messages
