import os
import threading
from contextlib import closing

import pytest
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled

from tests.devices.stations import NEVER, REMOTES, connected, ignore, is_free, leased, stations_for

pytestmark = pytest.mark.lab


@pytest.mark.parametrize("name", REMOTES)
def test_commands_run_on_the_given_cpus(lab, name):
    cpu = max(os.sched_getaffinity(0))
    log = bytearray()
    with connected(lab.entry(name, cpus=[cpu])) as station, leased(station):
        workspace = station.device.workspace("cpus")
        script = station.prepare("grep Cpus_allowed_list /proc/self/status")
        workspace.run(script, {}, 20, log.extend, log.extend)
        workspace.remove()
    assert log.split() == [b"Cpus_allowed_list:", str(cpu).encode()]


def test_cpus_that_the_device_lacks_are_a_lab_fault(lab):
    with connected(lab.entry("openssh", cpus="1000")) as station:
        with pytest.raises(LabFault, match="CPUs 1000"):
            is_free(station)
        assert station.holder() is None


def test_a_card_is_known_by_its_variables_and_not_its_place(lab):
    zero, one = ({"env": {"DEVICE_ID": card}} for card in "01")
    both, second = lab.entry("openssh", slots=[zero, one]), lab.entry("openssh", slots=[one])
    with connected(second) as held, leased(held):
        for slot, free in enumerate([True, False]):
            with connected(both, slot) as station:
                assert is_free(station) == free


def test_a_board_that_is_still_booting_is_waited_for(lab):
    lab.stop("dropbear")
    [station] = stations_for(lab.entry("dropbear"))
    with closing(station.device):
        assert station.connect(NEVER, lambda _: lab.start("dropbear")).kind == "ssh"


def test_the_recovery_command_brings_a_board_back_and_sees_no_token(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ghs_not_for_the_lab")
    command = f"env >seen; echo >{lab.root('dropbear')}/run/start"
    [station] = stations_for(lab.entry("dropbear", reconnect=0, recovery=command), tmp_path)
    with closing(station.device):
        station.connect(NEVER, ignore)
        assert not (tmp_path / "seen").exists()
        lab.stop("dropbear")
        station.recover(NEVER, ignore)
        assert is_free(station)
    assert "MLBENCH_DEVICE=dut" in (tmp_path / "seen").read_text()
    assert "ghs_" not in (tmp_path / "seen").read_text()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo no such hub >&2; exit 4", "exited with code 4: no such hub"),
        ("sleep 600", "did not end within"),
        ("true", "did not bring it back"),
    ],
)
def test_a_recovery_that_fails_says_how(lab, command, words):
    lab.stop("dropbear")
    entry = lab.entry("dropbear", reconnect=0, recovery=command, recovery_timeout=0.5)
    with pytest.raises(LabFault, match=words):
        stations_for(entry)[0].connect(NEVER, ignore)


def test_no_recovery_cuts_the_power_under_another_run(lab, tmp_path):
    entry = lab.entry("dropbear", reconnect=0, recovery="touch ran", recovery_timeout=0.2)
    with connected(entry) as holder, leased(holder):
        lab.stop("dropbear")
        with pytest.raises(LabFault):
            stations_for(entry, tmp_path)[0].connect(NEVER, ignore)
    assert not (tmp_path / "ran").exists()


def test_a_recovery_can_be_cancelled(lab):
    lab.stop("dropbear")
    cancel = threading.Event()
    [station] = stations_for(lab.entry("dropbear", reconnect=0, recovery="sleep 600"))
    with pytest.raises(Cancelled):
        station.connect(cancel, lambda _: cancel.set())


def test_a_fault_that_will_not_pass_is_neither_retried_nor_recovered(lab, tmp_path):
    (tmp_path / "no_hosts").touch()
    entry = lab.entry("openssh", known_hosts="no_hosts", reconnect="1h", recovery="touch ran")
    with pytest.raises(LabFault, match="host key"):
        stations_for(entry, tmp_path)[0].connect(NEVER, ignore)
    assert not (tmp_path / "ran").exists()
