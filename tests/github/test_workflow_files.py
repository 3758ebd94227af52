"""action.yml, our workflows, those in the docs and the one that `mlbench init` writes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.github.tools import installed
from tests.support import PROJECT, mlbench, require, write

OURS = "org/mlbench-action@v1"


@pytest.fixture
def repository(tmp_path):
    """Holds every workflow there is."""
    folder = tmp_path / ".github/workflows"
    assert mlbench("init", cwd=tmp_path).returncode == 0
    assert list(folder.iterdir())
    shutil.copytree(PROJECT / ".github/workflows", folder, dirs_exist_ok=True)
    pages = [PROJECT / "README.md", *PROJECT.glob("docs/*.md"), *PROJECT.glob("examples/**/*.md")]
    for page in pages:
        for number, block in enumerate(re.findall(r"```ya?ml\n(.*?)```", page.read_text(), re.S)):
            if re.search(r"^jobs:", block, re.M):
                write(folder / f"{page.parent.name}-{page.stem}-{number}.yml", block)
    assert list(folder.glob("docs-github-*"))
    shutil.copy(PROJECT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    return tmp_path


def complaints(command, folder):
    path = f"{installed('programs/bin')}:{os.environ['PATH']}"  # actionlint calls shellcheck
    done = subprocess.run(command, cwd=folder, env={"PATH": path}, capture_output=True, text=True)
    return done.returncode and done.stdout + done.stderr


def test_actionlint_is_clean(repository):
    # As a local action, ours has its own file checked, and each use of its inputs and outputs.
    for workflow in repository.glob(".github/workflows/*"):
        workflow.write_text(workflow.read_text().replace(OURS, "./"))
    write(repository / ".github/actionlint.yaml", "self-hosted-runner: {labels: [phones]}")
    assert not complaints([installed("programs/bin/actionlint")], repository)


def test_zizmor_is_clean(repository):
    zizmor = shutil.which("zizmor", path=Path(sys.executable).parent)
    require(zizmor, "zizmor")
    shutil.copy(PROJECT / ".github/zizmor.yml", repository / ".github")
    assert not complaints([zizmor, "--offline", "--strict-collection", "."], repository)


def test_shellcheck_is_clean_on_the_scripts():
    scripts = ["action/install.sh", "scripts/install-workflow-tools"]
    assert not complaints([installed("programs/bin/shellcheck"), *scripts], PROJECT)


@pytest.mark.parametrize(
    ("tag", "exists", "call"),
    [
        ("v1.2.3", True, "--method PATCH repos/o/r/git/refs/tags/v1 -f sha=abc -F force=true"),
        ("v1.2.3", False, "repos/o/r/git/refs -f ref=refs/tags/v1 -f sha=abc"),
        ("v1.2.4", True, None),
    ],
)
def test_a_release_moves_the_major_tag_only_if_it_is_the_codes_version(tmp_path, tag, exists, call):
    workflow = yaml.safe_load((PROJECT / ".github/workflows/release.yml").read_text())
    write(tmp_path / "agent/mlbench/__init__.py", '__version__ = "1.2.3"\n')
    found = str(exists).lower()
    tools = f'git() {{ echo abc; }}; gh() {{ case $3 in */ref/*) {found};; *) echo "$*";; esac; }}'
    script = f"{tools}\n{workflow['jobs']['move-major-tag']['steps'][-1]['run']}"
    env = {"PATH": os.environ["PATH"], "TAG": tag, "GITHUB_REPOSITORY": "o/r"}
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == (0 if call else 1)
    assert done.stdout.decode().startswith(f"api --silent {call}\n" if call else "::error::")
