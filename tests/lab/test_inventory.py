from pathlib import Path

import pytest
from mlbench.base.cause import LabFault
from mlbench.base.errors import InputError
from mlbench.devices.adb import server
from mlbench.lab.inventory import open_lab
from mlbench.lab.selector import Selector
from mlbench.manifest.lab import read_lab
from mlbench.results.device import Facts

from tests.support import write


def lab_of(tmp_path, text):
    path = write(tmp_path / "lab.yml", f"version: 1\n{text}\n")
    return open_lab(read_lab(path), tmp_path, jobs=2, selectors=None)


def test_each_slot_is_a_station_with_its_own_variables(tmp_path):
    entry = "{kind: host, env: {A: a, ID: no}, slots: [{env: {ID: 00}}, {}]}"
    stations = lab_of(tmp_path, f"devices: {{npu: {entry}}}").stations
    assert [(each.name, each.title, each.env) for each in stations] == [
        ("host", "host#1", {}),
        ("host", "host#2", {}),
        ("npu", "npu#1", {"A": "a", "ID": "00"}),
        ("npu", "npu#2", {"A": "a", "ID": "no"}),
    ]


def test_a_device_s_own_setting_wins_over_the_defaults(tmp_path):
    text = "defaults: {reconnect: 1m, min_battery: 30%, cpus: '0,4-5'}\n"
    text += "devices: {pixel: {kind: adb, serial: 0123, reconnect: 20}}"
    spec = lab_of(tmp_path, text).stations[-1].spec
    assert (spec.reconnect, spec.min_battery, spec.cpus) == (20, 30, [0, 4, 5])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("host: {kind: host}", "reserved"),
        ("a: {serial: x}", 'needs a "kind"'),
        ("a: pixel", 'needs a "kind"'),
        ("a: {kind: shh}", 'Did you mean "ssh"'),
        ("a: {kind: adb, serial: x, min_batery: 3}", 'Did you mean "min_battery"'),
        ("a: {kind: adb, serial: x, cpus: 7-4}", "not a list of CPUs"),
        ("a: {kind: host, clocks: {files: {gpu: 1}}}", "absolute path"),
        ("a: {kind: host, slots: [{}, {}], clocks: {governor: performance}}", "cannot pin"),
    ],
)
def test_a_mistake_in_the_lab_file_is_told_with_its_place(tmp_path, entry, words):
    with pytest.raises(InputError, match=rf"lab.yml:\d+:\d+: .*{words}"):
        lab_of(tmp_path, f"devices:\n  {entry}")


def test_a_missing_device_is_told_with_what_is_there(tmp_path):
    lab = lab_of(tmp_path, "devices: {pixel: {kind: adb, serial: x, labels: gpu}}")
    lab.stations[-1].facts = Facts(kind="adb", model="Pixel 8", abis=["arm64-v8a"])
    assert 'Did you mean "pixel"' in lab.missing(Selector(name="pixl")).remedy
    cause = lab.missing(Selector(abi="x86"))
    assert (cause.blame, cause.details[-1]) == ("lab", "pixel: adb, labels gpu, Pixel 8, arm64-v8a")


def test_without_a_lab_file_every_listed_phone_is_a_station(monkeypatch):
    listed = [server.Listed("0123", "unauthorized", ""), server.Listed("a b", "device", "Pixel")]
    monkeypatch.setattr(server, "list_devices", lambda: listed)
    lab = open_lab(None, Path(), jobs=1, selectors=[Selector(kind="adb")])
    assert [station.name for station in lab.stations] == ["host", "0123", "a b"]


def test_the_adb_server_matters_only_to_a_selector_that_could_use_a_phone(monkeypatch):
    def no_server():
        raise LabFault("no-adb", "there is no adb.")

    monkeypatch.setattr(server, "list_devices", no_server)
    others = [Selector(name="host"), Selector(kind="ssh")]
    assert open_lab(None, Path(), jobs=1, selectors=others).adb_fault is None
    lab = open_lab(None, Path(), jobs=1, selectors=None)
    assert lab.missing(Selector(abi="x86")).code == "no-adb"
    assert lab.missing(Selector(kind="ssh")).code == "no-device"
