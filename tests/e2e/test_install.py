"""mlbench works when it is installed outside the checkout, and so does a plug-in."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.running import write_manifest
from tests.support import PROJECT, cases_of, mlbench


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, target):
    """The dependencies come from the tests' own environment, so nothing is downloaded."""
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--target", target]
    call(sys.executable, "-m", "pip", "install", *flags, source)
    return {"PYTHONPATH": str(target)}


def wheel(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder, PROJECT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    shutil.copytree(PROJECT / "agent", folder / "agent")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, folder)
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "all"]):
        call("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_mlbench_runs_a_manifest(tmp_path, source):
    env = os.environ | install(source(tmp_path / "source"), tmp_path / "site")
    write_manifest(tmp_path, "a: {run: echo ok, checks: [{log: {contains: ok}}]}")
    call(tmp_path / "site/bin/mlbench", "run", cwd=tmp_path, env=env)
    home = call(sys.executable, "-c", "import mlbench; print(mlbench.__file__)", env=env)
    assert home.startswith(str(tmp_path / "site"))
    assert cases_of(tmp_path)["a"]["status"] == "passed"
    assert (tmp_path / "mlbench-results/report.html").stat().st_size > 10_000


def test_a_plug_in_adds_a_check_and_a_recipe(tmp_path):
    env = install(PROJECT / "examples/plugin", tmp_path / "site")
    manifest = (PROJECT / "examples/plugin/mlbench.yml").read_text()
    shutil.copytree(PROJECT / "examples/plugin", tmp_path, dirs_exist_ok=True)
    assert mlbench("run", cwd=tmp_path, env=env).returncode == 0
    (tmp_path / "mlbench.yml").write_text(
        manifest.replace("hello", "bye").replace("seq 100", "pwd")
    )
    mlbench("run", cwd=tmp_path, env=env)
    failed = [key for key, case in cases_of(tmp_path).items() if case["status"] == "failed"]
    assert failed == ["greet", "tables/compare"]
