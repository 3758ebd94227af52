import json
import socket
import subprocess
from pathlib import Path

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.adb import server
from mlbench.devices.adb.spec import AdbSpec

from tests.support import shared_data

LISTING = """\
R5C  (2)._adb-tls-connect._tcp device product:a model:Galaxy_S23 device:dm1q transport_id:1
my device 7            offline transport_id:2
0123                   unauthorized usb:1-1 transport_id:3
1e5                    no permissions (user not in plugdev); see [http://example.org] usb:1-2
ZY22\trecovery
"""


def connect(serial):
    device = AdbSpec(serial=serial).create("phone", Path())
    try:
        return device.connect()
    finally:
        device.close()


@pytest.mark.parametrize("sample", ["states", "odd-serials", "no-permissions"])
def test_recorded_device_lists_read_right(sample):
    name = f"android/adb-devices-{sample}.txt"
    index = json.loads(shared_data("logs/expected.json").read_text())
    listed = server.parse_devices(shared_data(f"logs/{name}").read_text())
    found = [{"serial": device.serial, "state": device.state} for device in listed]
    assert found == index.get("files", index)[name]["facts"]["devices"]


def test_serials_stay_text_and_one_bad_phone_hides_no_other():
    assert server.parse_devices(f"List of devices attached\n{LISTING}") == [
        server.Listed("R5C  (2)._adb-tls-connect._tcp", "device", "Galaxy_S23"),
        server.Listed("my device 7", "offline"),
        server.Listed("0123", "unauthorized"),
        server.Listed("1e5", "no permissions"),
        server.Listed("ZY22", "recovery"),
    ]


@pytest.mark.parametrize(
    ("serial", "code", "transient", "remedy"),
    [
        ("0123", "unauthorized", False, "prompt"),
        ("1e5", "no-permissions", False, "udev"),
        ("my device 7", "offline", True, "Replug"),
        ("ZY22", "offline", True, "restart"),
        ("123", "not-found", True, "Plug"),
    ],
)
def test_a_phone_that_cannot_be_used_says_why(monkeypatch, serial, code, transient, remedy):
    monkeypatch.setattr(server, "list_devices", lambda _: server.parse_devices(LISTING))
    with pytest.raises(LabFault, match=remedy) as caught:
        connect(serial)
    assert (caught.value.code, caught.value.transient) == (code, transient)


def server_pid():
    command = ["ss", "-Hltnp", "sport = :5037"]
    return subprocess.run(command, capture_output=True, text=True).stdout.split("pid=")[1]


def test_a_running_server_is_used_as_it_is(lab):
    before = server_pid()
    assert {device.serial for device in server.list_devices()} == set(map(lab.serial, lab.phones))
    assert server_pid() == before


def test_a_server_is_started_if_none_runs_and_a_network_phone_is_connected(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder / "adb"))
    lab.stop_adb_server()
    assert connect(lab.serial("phone1")).model == "LabPhone"


def test_without_adb_the_remedy_is_to_install_it(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(unused.getsockname()[1]))
        monkeypatch.setenv("ADBUTILS_ADB_PATH", "/nowhere/adb")
        with pytest.raises(LabFault, match="platform tools") as caught:
            server.list_devices()
    assert (caught.value.code, caught.value.transient) == ("no-adb", False)


@pytest.mark.parametrize(("value", "address"), [("tcp:9", "127.0.0.1"), ("tcp:[::1]:9", "::1")])
def test_the_servers_address_is_read_as_adb_reads_it(monkeypatch, value, address):
    monkeypatch.setenv("ADB_SERVER_SOCKET", value)
    assert server.server_address() == (address, 9)


def test_no_second_server_is_started_beside_one_on_a_unix_socket(monkeypatch, tmp_path):
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"localfilesystem:{tmp_path}/adb")
    with pytest.raises(LabFault, match="tcp:HOST:PORT"):
        server.server_address()


def test_a_server_that_does_not_answer_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(server, "ANSWER_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:127.0.0.1:{mute.getsockname()[1]}")
        with pytest.raises(LabFault, match="does not answer"):
            server.list_devices()
