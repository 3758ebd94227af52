import pytest

from tests.devices.stations import REMOTES, connected, leased
from tests.support import mlbench

pytestmark = pytest.mark.lab

WHOLE_PATH = "connect ok, lease ok, health ok, push ok, execute ok, pull ok"


def test_a_sound_lab_passes_and_a_leased_device_is_left_alone(lab, tmp_path):
    file = lab.write_file(tmp_path / "lab.yml", *REMOTES, "phone2")
    with connected(lab.entry("phone2")) as station, leased(station) as lease:
        done = mlbench("doctor", env={"MLBENCH_LAB": str(file)})
        lease.verify()
    assert done.returncode == 0, done.stdout
    assert done.stdout.count(WHOLE_PATH) == 4
    assert "busy   phone2: connect ok\n       held by" in done.stdout


def test_each_broken_device_is_told_with_its_step_and_the_rest_go_on(lab, tmp_path):
    lab.stop("dropbear")
    lab.fill("phone1", free=200_000)
    done = mlbench("doctor", "--lab", lab.write_file(tmp_path / "lab.yml", *REMOTES))
    assert done.returncode == 3
    assert "FAILED dropbear: connect failed" in done.stdout
    assert "FAILED phone1: connect ok, lease ok, health failed" in done.stdout
    assert "Free some space" in done.stdout
    assert f"openssh: {WHOLE_PATH}" in done.stdout


def test_a_misspelt_name_is_bad_input(lab, tmp_path):
    done = mlbench("doctor", "--lab", lab.write_file(tmp_path / "lab.yml", "openssh"), "opensh")
    assert done.returncode == 2
    assert 'Did you mean "openssh"' in done.stderr
