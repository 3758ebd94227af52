import json

import pytest

from tests.devices.stations import battery, connected, leased, thermal
from tests.support import mlbench

pytestmark = pytest.mark.lab


def test_each_device_shows_its_facts_health_and_holder(lab, tmp_path):
    lab.put("phone1", "/stand-ins/dumpsys-battery", battery(level=77))
    lab.put("phone2", "/stand-ins/dumpsys-thermalservice", thermal(91))
    lab.stop("dropbear")
    file = lab.write_file(tmp_path / "lab.yml", "phone1", "phone2", "dropbear")
    with connected(lab.entry("phone1")) as station, leased(station) as lease:
        table = mlbench("devices", "--lab", file)
        elsewhere = {"MLBENCH_LAB": str(file), "MLBENCH_LEASE_DIR": str(tmp_path)}
        listed = json.loads(mlbench("devices", "--json", env=elsewhere).stdout)
        lease.verify()
    assert table.returncode == 0
    assert all(words in table.stdout for words in ("77%", "phone1: held by", "is too hot"))
    assert [each["state"] for each in listed] == ["ready", "busy", "unfit", "unreachable"]
    assert listed[1]["facts"]["android"] == "14"
    assert listed[1]["health"]["battery_percent"] == 77
    assert "pid" in listed[1]["holder"]
    assert listed[3]["problem"]["remedy"]


def test_without_a_lab_file_phones_go_by_serial(lab):
    names = [each["name"] for each in json.loads(mlbench("devices", "--json").stdout)]
    assert sorted(names) == sorted(["host", *map(lab.serial, lab.phones)])
