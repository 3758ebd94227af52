"""Every name of a release still exists."""

import os
import subprocess
import sys

import pytest
from mlbench import LabFault

from tests.release.surface import surface
from tests.support import PROJECT


@pytest.mark.parametrize(
    "pinned", sorted(PROJECT.glob("tests/fixtures/v*/surface.txt")), ids=lambda f: f.parent.name
)
def test_no_released_name_is_gone(pinned):
    assert sorted(set(pinned.read_text("utf-8").splitlines()) - set(surface())) == []


def test_a_lab_fault_still_takes_and_gives_passing():
    assert LabFault("code", "message").passing is True
    assert LabFault("code", "message", passing=False).passing is False


def test_the_action_still_starts_by_its_module(tmp_path):
    command = [sys.executable, "-m", "mlbench.cli.action"]
    env = os.environ | {"MLBENCH_ACTION_INPUTS": "{}"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "mlbench.yml" in done.stdout + done.stderr
