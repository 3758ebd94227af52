import json
import platform

import pytest
from mlbench.devices.posix import facts

from tests.lab.rig.devices import on
from tests.support import shared_data


@pytest.mark.parametrize(
    ("sample", "abis", "soc", "version"),
    [
        ("getprop-android-11.txt", ["arm64-v8a", "armeabi-v7a", "armeabi"], "lito", "11"),
        ("getprop-android-3-crlf.txt", ["armeabi-v7a", "armeabi"], "tegra", "3.2.1"),
    ],
)
def test_recorded_properties_read_right(sample, abis, soc, version):
    index = json.loads(shared_data("logs/expected.json").read_text())
    expected = dict(index.get("files", index)[f"android/{sample}"]["facts"])
    properties = facts.parse_properties(shared_data(f"logs/android/{sample}").read_bytes().decode())
    assert len(properties) == expected.pop("property_count")
    assert properties.items() >= expected.items()
    phone = facts.android_facts(properties, "adb", "serial")
    assert (phone.abis, phone.soc, phone.android) == (abis, soc, version)


def test_a_property_may_be_empty_span_lines_or_hold_brackets():
    text = "[a]: []\r\n[b]: [one [1]\r\ntwo]\r\n[c]: [x]: [y]\r\n"
    assert facts.parse_properties(text) == {"a": "", "b": "one [1]\ntwo", "c": "x]: [y"}


def test_every_kind_uses_androids_names_for_abis():
    assert facts.abis_of("aarch64") == facts.abis_of("arm64") == ["arm64-v8a"]
    assert facts.abis_of("aarch64", armhf_loader=True) == ["arm64-v8a", "armeabi-v7a"]
    assert facts.abis_of("armv7l") == ["armeabi-v7a"]
    assert facts.abis_of("riscv64") == ["riscv64"]


@on("adb")
def test_a_phone_says_what_it_is(rig):
    rig.lab.set_properties(rig.name, {"ro.product.model": "Pixel 8 Pro"})
    phone = rig.device.connect()
    assert (phone.model, phone.soc, phone.android) == ("Pixel 8 Pro", "LabChip", "14")
    assert phone.abis == ["arm64-v8a", "armeabi-v7a", "x86_64"]
    assert rig.device.workdir == "/data/local/tmp/mlbench"


@on("dropbear")
def test_a_board_says_what_it_is(rig):
    rig.lab.put(rig.name, "/etc/os-release", 'NAME=x\nPRETTY_NAME="Buildroot 2024.02"\n')
    board = rig.device.connect()
    assert (board.os, board.address) == ("Buildroot 2024.02", "root@127.0.0.1:2202")
    assert board.abis == facts.abis_of(platform.machine())
    assert rig.connected(workdir="~/it's here").workdir == "/root/it's here"


@pytest.mark.parametrize(
    ("abis", "wanted"),
    [
        ({"abilist": "arm64-v8a,armeabi-v7a", "abi": "arm64-v8a"}, ["arm64-v8a", "armeabi-v7a"]),
        ({"abi": "armeabi-v7a", "abi2": "armeabi"}, ["armeabi-v7a", "armeabi"]),
    ],
)
def test_a_phone_without_a_list_of_abis_or_a_chip_s_name_still_has_both(abis, wanted):
    properties = {f"ro.product.cpu.{key}": value for key, value in abis.items()}
    properties |= {"ro.soc.model": "", "ro.board.platform": "board7", "ro.hardware": "vendor"}
    phone = facts.android_facts(properties | {"ro.build.version.release": "4.4"}, "adb", "1")
    assert (phone.abis, phone.soc, phone.android) == (wanted, "board7", "4.4")
