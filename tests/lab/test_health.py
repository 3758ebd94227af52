import os
import threading

import pytest
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled
from mlbench.devices.protocol import Push

from tests.devices.stations import NEVER, REMOTES, battery, connected, ignore, thermal

pytestmark = pytest.mark.lab

BATTERY, THERMAL = "/stand-ins/dumpsys-battery", "/stand-ins/dumpsys-thermalservice"


@pytest.mark.parametrize("name", REMOTES)
def test_the_cache_gives_way_before_a_disk_counts_as_full(lab, name, tmp_path):
    (tmp_path / "model").write_bytes(os.urandom(3 << 20))
    with connected(lab.entry(name)) as station:
        workspace = station.device.workspace("fill")
        workspace.push([Push(tmp_path / "model", "model")])
        workspace.remove()
    with connected(lab.entry(name)) as station:
        lab.fill(name, free=100_000)
        assert station.health(NEVER, ignore).free_bytes == pytest.approx(3 << 20, rel=0.1)
    with connected(lab.entry(name, min_free="1GB")) as station, pytest.raises(LabFault) as caught:
        station.health(NEVER, ignore)
    assert caught.value.code == "disk-full"


@pytest.mark.parametrize(
    ("file", "text", "code", "words"),
    [
        (BATTERY, battery(level=5, powered="false"), "battery-low", "5%, limit 15%, not charging"),
        (BATTERY, battery(tenths=470), "too-hot", "battery at 47 °C"),
        (THERMAL, thermal(85.5), "too-hot", "85.5 °C"),
        (THERMAL, thermal(status=3), "too-hot", "thermal status 3"),
        ("/system/build.prop", "init.svc.zygote=running\n", "not-booted", "booting"),
    ],
    ids=["drained", "hot battery", "hot chip", "throttled", "booting"],
)
def test_an_unfit_phone_is_given_up_at_the_limit(lab, file, text, code, words):
    with connected(lab.entry("phone1", health_timeout=0.1)) as station:
        lab.put("phone1", file, text)
        with pytest.raises(LabFault, match=words) as caught:
            station.health(NEVER, ignore)
    assert (caught.value.code, caught.value.transient) == (code, False)


def test_a_wait_for_a_hot_phone_can_be_cancelled(lab):
    lab.put("phone1", THERMAL, thermal(90))
    cancel = threading.Event()
    with connected(lab.entry("phone1")) as station, pytest.raises(Cancelled):
        station.health(cancel, lambda _: cancel.set())


def test_a_board_is_read_through_sysfs(lab):
    for path, text in {
        "thermal/thermal_zone0/temp": "48500",
        "thermal/thermal_zone1/temp": "-40000",
        "power_supply/a-mouse/type": "Battery",
        "power_supply/a-mouse/scope": "Device",
        "power_supply/a-mouse/uevent": "POWER_SUPPLY_CAPACITY=3",
        "power_supply/pack/type": "Battery",
        "power_supply/pack/uevent": "POWER_SUPPLY_CAPACITY=64\nPOWER_SUPPLY_TEMP=312",
    }.items():
        lab.put("dropbear", f"/sys/class/{path}", f"{text}\n")
    with connected(lab.entry("dropbear")) as station:
        health = station.health(NEVER, ignore)
    assert (health.temperature_c, health.battery_percent) == (48.5, 64)
    assert health.battery_temperature_c == 31.2


@pytest.mark.parametrize(("chip", "hottest"), [("100000", 41), ("120000", 120)])
def test_a_jetsons_power_chip_counts_only_when_it_raises_an_alarm(lab, chip, hottest):
    for zone, (kind, value) in enumerate({"CPU-therm": "41000", "PMIC-Die": chip}.items()):
        lab.put("dropbear", f"/sys/class/thermal/thermal_zone{zone}/type", f"{kind}\n")
        lab.put("dropbear", f"/sys/class/thermal/thermal_zone{zone}/temp", f"{value}\n")
    with connected(lab.entry("dropbear")) as station:
        assert station.capabilities.sensors().health.temperature_c == hottest


def test_a_good_reading_is_reused_only_while_it_is_fresh(lab, monkeypatch):
    monkeypatch.setattr("mlbench.lab.health._FRESH_S", 600)
    lab.put("phone1", BATTERY, battery(level=80))
    with connected(lab.entry("phone1")) as station:
        station.health(NEVER, ignore)
        lab.put("phone1", BATTERY, battery(level=79))
        assert station.health(NEVER, ignore).battery_percent == 80
        monkeypatch.setattr("mlbench.lab.health._FRESH_S", 0)
        assert station.health(NEVER, ignore).battery_percent == 79
