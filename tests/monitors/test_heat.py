import json

import pytest

from tests.devices.stations import thermal
from tests.runner.in_process import run_here

THERMAL = "/stand-ins/dumpsys-thermalservice"
COOLER = "/sys/class/thermal/cooling_device"
# The second run is slow, and hot until it has been read twice: before its end it is cool again.
SPELL = """
echo x >>/tmp/runs
if [ $(wc -l </tmp/runs) != 2 ]; then echo 'avg 5 ms'; exit; fi
cp /tmp/hot /tmp/next; mv /tmp/next SENSOR
sleep 2
cp /tmp/cool /tmp/next; mv /tmp/next SENSOR
echo 'avg 90 ms'
"""
SENSORS = {
    "phone1": (THERMAL, thermal(35, 0), thermal(71, 3), "thermal status 3, limit 1"),
    "dropbear": (f"{COOLER}1/cur_state", "0\n", "2\n", "cpufreq-cpu0 is active"),
}


def timed(lab, folder, name, run, entry=(), **keys):
    sensor, cool, hot, _ = SENSORS[name]
    files = {sensor: cool, "/tmp/cool": cool, "/tmp/hot": hot, "/tmp/runs": ""}
    files |= {f"{COOLER}0/type": "pwm-fan\n", f"{COOLER}0/cur_state": "3\n"}
    files |= {
        f"{COOLER}1/type": "cpufreq-cpu0\n",
        "/sys/class/thermal/thermal_zone0/temp": "35000\n",
    }
    for path, text in files.items():
        lab.put(name, path, text)
    metrics = {"latency_ms": {"pattern": r"avg (\d+) ms"}}
    stage = {"device": name, "run": run.replace("SENSOR", sensor), "metrics": metrics} | keys
    lab_file = lab.write_file(folder / "lab.yml", **{name: lab.entry(name, **dict(entry))})
    return run_here(folder, f"a: {json.dumps(stage)}", lab=lab_file)["a"]


@pytest.mark.parametrize("name", SENSORS)
def test_a_sample_that_was_throttled_only_in_its_middle_is_taken_again(lab, tmp_path, name):
    case = timed(lab, tmp_path, name, SPELL, repeat=3, monitors={"heat": {"interval": 0.1}})
    assert (case.status, case.metrics[0].samples) == ("passed", [5, 5, 5])
    [warning] = case.warnings
    assert warning.startswith("heat set aside run 2: the device was throttled: ")
    assert SENSORS[name][-1] in warning
    assert warning in (tmp_path / "mlbench-results/summary.md").read_text().replace("\\", "")


def test_a_test_of_sustained_speed_keeps_its_throttled_samples(lab, tmp_path):
    keys = {"heat": {"interval": 0.1, "set_aside": False}}
    case = timed(lab, tmp_path, "phone1", SPELL, repeat=2, monitors=keys)
    assert [metric.samples for metric in case.metrics] == [[5, 90], [35, 71]]
    assert "was throttled" in case.warnings[0]


def test_every_timed_case_is_watched_and_a_phone_that_stays_hot_is_the_labs(lab, tmp_path):
    heats = "echo x >>/tmp/runs; cp /tmp/hot SENSOR; echo 'avg 90 ms'"
    metrics = {"latency_ms": {"pattern": r"avg (\d+) ms", "max": 10}}
    case = timed(lab, tmp_path, "phone1", heats, {"health_timeout": 0.3}, metrics=metrics)
    assert (case.status, case.cause.code) == ("error", "too-hot")
    assert (lab.root("phone1") / "tmp/runs").read_text() == "x\n"
