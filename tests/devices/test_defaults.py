"""A device that names no capabilities gets those of its shell, if it has one."""

from contextlib import closing

import pytest
from mlbench import Device, DeviceSpec, LabFault
from mlbench.devices.protocol import Exit
from mlbench.devices.spec import DEVICE_KINDS
from mlbench.lab.doctor import examine
from mlbench.lab.slots import slots_of
from mlbench.lab.station import Station

from tests.devices.stations import NEVER, battery, crash, ignore, is_free, leased

RELEASED = {"workdir", "connect", "workspace", "holds", "sweep", "make_room", "interrupt", "close"}


def station_of(entry, folder, names, base=object, **settings):
    """A plug-in's device, which passes only these names on to a real one."""
    real = DEVICE_KINDS[entry["kind"]].model_validate(entry).create("real", folder)
    members = {name: property(lambda _, name=name: getattr(real, name)) for name in names}

    class Spec(DeviceSpec):
        def create(self, name, folder):
            return type("PlugIn", (base,), members)()

    [slot] = slots_of(str(folder), Spec(kind="own", **settings), folder)
    station = Station(slot)
    station.connect(NEVER, ignore)
    return station


def test_a_plug_in_with_only_a_shell_has_leases_health_and_diagnosis(lab, tmp_path, monkeypatch):
    lab.put("phone1", "/stand-ins/dumpsys-battery", battery(level=61))
    lab.put("phone1", "/stand-ins/logcat", crash(100, "./runner", "conv"))
    here, there = (
        station_of(lab.entry("phone1"), tmp_path, RELEASED | {"shell", "channel"}) for _ in "12"
    )
    with closing(here.device), closing(there.device), leased(here):
        monkeypatch.setenv("MLBENCH_LEASE_DIR", str(tmp_path))  # as on another machine
        assert not is_free(there)
        assert here.health(NEVER, ignore).battery_percent == 61
        here.prepare("./runner")
        assert "conv+8" in here.explain(Exit(139, 0.1), "").details[-1]


@pytest.mark.parametrize("base", [object, Device])
def test_a_plug_in_without_a_shell_is_leased_on_this_machine_and_explained(tmp_path, base):
    entry = {"kind": "host", "workdir": "work"}
    one, other = (station_of(entry, tmp_path, RELEASED, base) for _ in "12")
    with closing(one.device), closing(other.device):
        with leased(one):
            assert not is_free(other)
            assert one.health(NEVER, ignore).free_bytes is None
            assert one.explain(Exit(3, 0.1), "").code == "exit"
        assert examine(other).passed == ["connect", "lease", "health", "push", "pull"]


@pytest.mark.parametrize("setting", [{"cpus": "0"}, {"clocks": {"governor": "performance"}}])
def test_a_setting_that_a_device_cannot_follow_is_refused(tmp_path, setting):
    station = station_of({"kind": "host", "workdir": "work"}, tmp_path, RELEASED, **setting)
    with (
        closing(station.device),
        pytest.raises(LabFault, match=f"cannot set `{next(iter(setting))}`"),
    ):
        is_free(station)
