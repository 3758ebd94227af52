"""The example plug-in's microcontroller, which has no shell, simulated on a pty."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.lab.control import wait_until
from tests.support import MLBENCH, PROJECT, cases_of, mlbench, plug_in_environment

EXAMPLE = PROJECT / "examples/plugin"


@pytest.fixture
def board(tmp_path):
    shutil.copytree(EXAMPLE / "serial", tmp_path, dirs_exist_ok=True)
    port, lab = tmp_path / "port", tmp_path / "lab.yml"
    lab.write_text(lab.read_text().replace("/tmp/simulated-board", f"{port}, reconnect: 0"))
    with subprocess.Popen([sys.executable, EXAMPLE / "simulated_board.py", port]) as process:
        try:
            wait_until(port.exists, "the board is on")
            yield process
        finally:
            process.kill()


@pytest.fixture
def env(tmp_path):
    points = {"mlbench.devices": {"serial": "mlbench_serial:SerialSpec"}}
    lab = {"MLBENCH_LAB": str(tmp_path / "lab.yml"), "MLBENCH_LEASE_DIR": str(tmp_path / "leases")}
    return plug_in_environment(tmp_path, EXAMPLE, points) | lab


def test_stages_run_on_it_and_are_reported(tmp_path, board, env):
    with (tmp_path / "mlbench.yml").open("a") as manifest:
        manifest.write("  wrong: {device: mcu, run: invert absent out}\n")
        manifest.write("  slow: {device: mcu, run: wait 60, timeout: 0.1}\n")
    assert mlbench("run", cwd=tmp_path, env=env).returncode == 1
    good, wrong, slow = map(cases_of(tmp_path).get, ("invert", "wrong", "slow"))
    assert (good["status"], good["health"]["temperature_c"]) == ("passed", 36.5)
    assert [case["cause"]["code"] for case in (wrong, slow)] == ["exit", "timeout"]
    out = tmp_path / "mlbench-results"
    pulled = (out / good["dir"] / "files/output.bin").read_bytes()
    assert pulled == bytes(255 - byte for byte in b"hello\n")
    assert "SimBoard" in (out / "junit.xml").read_text()
    assert (out / "report.html").stat().st_size > 10_000


def test_a_second_run_waits_for_its_lease_and_a_lost_board_is_the_lab_s(tmp_path, board, env):
    stages = {"long": {"device": "mcu", "run": "wait 600"}}
    (tmp_path / "long.yml").write_text(json.dumps({"version": 1, "stages": stages}))
    (tmp_path / "hasty.yml").write_text(
        (tmp_path / "lab.yml").read_text().replace("reconnect: 0", "lease_timeout: 0.1")
    )
    words = [*MLBENCH, "run", "long.yml", "--out", "long"]
    with subprocess.Popen(words, cwd=tmp_path, env=os.environ | env) as holder:
        try:
            wait_until(lambda: any(tmp_path.glob("long/cases/long/log.txt")), "it holds the board")
            assert mlbench("run", "--lab", "hasty.yml", cwd=tmp_path, env=env).returncode == 3
            cause = cases_of(tmp_path)["invert"]["cause"]
            assert cause["code"] == "lease-timeout"
            assert f"pid {holder.pid}" in cause["message"]
            board.kill()
            assert holder.wait(60) == 3
        finally:
            holder.kill()
    assert cases_of(tmp_path, "long")["long"]["attempts"][0]["code"] == "lost"
