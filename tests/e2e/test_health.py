import json
import subprocess

import pytest

from tests.devices.stations import battery, thermal
from tests.support import MLBENCH, cases_of, mlbench, write

THERMAL = "/stand-ins/dumpsys-thermalservice"


def manifest(folder, **stages):
    write(folder / "mlbench.yml", json.dumps({"version": 1, "name": "lab", "stages": stages}))


@pytest.mark.lab
def test_a_case_waits_for_a_hot_phone_and_records_the_readings(lab, tmp_path):
    lab.put("phone1", THERMAL, thermal(88, status=3))
    lab.put("phone1", "/stand-ins/dumpsys-battery", battery(level=61))
    lab.write_file(tmp_path / "lab.yml", "phone1")
    manifest(tmp_path, job={"device": "phone1", "run": f"grep 'Status: 0' {THERMAL}"})
    command = [*MLBENCH, "run", "--lab", "lab.yml"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as run:
        assert any("too hot" in line for line in run.stdout)
        lab.put("phone1", THERMAL, thermal(39.5))
        run.communicate()
    assert run.returncode == 0
    health = cases_of(tmp_path)["job"]["health"]
    assert (health["temperature_c"], health["battery_percent"]) == (39.5, 61)
    assert health["waited_s"] > 0


@pytest.mark.lab
def test_a_drained_phone_is_an_error_and_its_twin_takes_what_it_can(lab, tmp_path):
    lab.put("phone1", "/stand-ins/dumpsys-battery", battery(level=3))
    lab.write_file(tmp_path / "lab.yml", "phone2", flat=lab.entry("phone1", health_timeout=0.2))
    either = {"device": {"kind": "adb"}, "matrix": {"n": [1, 2, 3]}, "run": "true"}
    manifest(tmp_path, either=either, only={"device": "flat", "run": "true"})
    assert mlbench("run", "--lab", "lab.yml", cwd=tmp_path).returncode == 3
    cases = cases_of(tmp_path)
    assert "low battery: 3%" in cases.pop("only")["message"]
    assert {(case["status"], case["device"]) for case in cases.values()} == {("passed", "phone2")}


@pytest.mark.lab
@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        ("cat /dev/zero >f || { rm f; false; }", ("failed", "no-space")),
        ("cat /dev/zero >f 2>/dev/null", ("error", "disk-full")),
        ("cat /dev/zero >f 2>/dev/null || true", ("error", "disk-full")),
    ],
)
def test_only_a_disk_that_is_full_makes_an_error(lab, tmp_path, run, verdict):
    lab.fill("phone1", free=4 << 20)
    manifest(
        tmp_path, job={"device": "phone1", "run": run, "checks": [{"log": {"contains": "OK"}}]}
    )
    mlbench("run", "--lab", lab.write_file(tmp_path / "lab.yml", "phone1"), cwd=tmp_path)
    case = cases_of(tmp_path)["job"]
    assert (case["status"], case["cause"]["code"]) == verdict


@pytest.mark.parametrize("name", ["host", pytest.param("openssh", marks=pytest.mark.lab)])
def test_slots_run_side_by_side_each_with_its_own_card(request, tmp_path, name):
    entry = {"kind": "host"} if name == "host" else request.getfixturevalue("lab").entry(name)
    entry["slots"] = [{"env": {"DEVICE_ID": card}} for card in "01"]
    write(tmp_path / "lab.yml", json.dumps({"version": 1, "devices": {"npu": entry}}))
    # Neither case can end unless both cards are in use at once.
    meet = f"mkdir -p {tmp_path}/card$DEVICE_ID; cd {tmp_path}"
    meet += "; until [ -d card0 ] && [ -d card1 ]; do sleep 0.05; done"
    manifest(tmp_path, job={"device": "npu", "matrix": {"n": [1, 2]}, "run": meet, "timeout": 30})
    done = mlbench(
        "run", "--lab", "lab.yml", cwd=tmp_path, env={"MLBENCH_LEASE_DIR": str(tmp_path)}
    )
    assert done.returncode == 0, done.stdout
