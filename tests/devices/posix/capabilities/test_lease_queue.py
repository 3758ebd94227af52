from contextlib import ExitStack

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.posix.capabilities import lease_queue as device

from tests.devices.stations import NEVER, REMOTES, connected, is_free, leased
from tests.lab.control import wait_until

pytestmark = pytest.mark.lab

GOVERNOR = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"


@pytest.fixture(autouse=True)
def quick_beat(monkeypatch):
    monkeypatch.setattr(device, "_BEAT_S", 0.05)


@pytest.fixture
def machine(lab):
    """Gives a place in a device's queue, as a further machine would take it."""
    with ExitStack() as stack:

        def join(name, who, slot="all"):
            station = stack.enter_context(connected(lab.entry(name)))
            line = station.capabilities.queue.join(slot, who, who, NEVER)
            stack.callback(line.leave)
            return line

        yield join


def lease_files(lab, name):
    return [*lab.root(name).glob("tmp/.mlbench-*"), *lab.root(name).glob("data/*/*/.mlbench-*")]


@pytest.mark.parametrize("name", REMOTES)
def test_machines_are_served_in_turn_and_leave_nothing(lab, machine, name):
    first = machine(name, "first")
    assert first.take() == []
    assert not first.contended()
    second = machine(name, "second")
    assert second.take() == ["first"]
    third = machine(name, "third")
    assert third.take() == ["first", "second"]
    wait_until(first.contended, "the holder knows of the queue")
    first.leave()
    wait_until(lambda: third.take() == ["second"], "the holder has left")
    assert second.take() == []
    second.leave()
    wait_until(lambda: not third.take(), "the third has its turn")
    third.leave()
    wait_until(lambda: not lease_files(lab, name), "no ticket is left")
    wait_until(lambda: "patience" not in str(lab.processes(name)), "no keeper is left")


@pytest.mark.parametrize("name", REMOTES)
def test_a_silent_holder_loses_the_device_and_knows_it(machine, name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(device, "PATIENCE_S", 1)
        patch.setattr(device, "_BEAT_S", 600)
        silent = machine(name, "silent")
        assert silent.take() == []
        waiter = machine(name, "waiter")
        wait_until(lambda: not waiter.take(), "the lease has run out")
        assert not silent.intact()


def test_a_lease_that_runs_out_ends_its_holder_s_command(lab, monkeypatch):
    monkeypatch.setattr(device, "PATIENCE_S", 1)
    monkeypatch.setattr(device, "_BEAT_S", 600)
    with connected(lab.entry("phone1")) as station, leased(station):
        workspace = station.device.workspace("long")
        with pytest.raises(LabFault):
            workspace.run("sleep 600", {}, 60, print, print)
        wait_until(lambda: "sleep 600" not in lab.processes("phone1"), "the command has ended")


def test_slots_are_held_apart_and_the_whole_device_waits_for_each(machine):
    assert machine("openssh", "a", slot="one").take() == []
    assert machine("openssh", "b", slot="two").take() == []
    assert machine("openssh", "c", slot="two").take() == ["b"]
    assert machine("openssh", "d").take() != []


def test_a_run_that_reconnects_does_not_wait_for_itself(machine):
    before = machine("phone1", "run")
    assert before.take() == []
    assert machine("phone1", "run").take() == []
    wait_until(lambda: not before.intact(), "the old lease is void")


def test_one_board_under_two_names_and_workdirs_is_one_device(lab, monkeypatch, tmp_path):
    other = lab.entry("openssh", workdir="/root/elsewhere")
    with connected(lab.entry("openssh")) as here, connected(other) as there, leased(here):
        monkeypatch.setenv("MLBENCH_LEASE_DIR", str(tmp_path))
        assert not is_free(there)
        assert "pid" in there.holder()


def test_a_full_disk_does_not_stop_a_lease(lab):
    with connected(lab.entry("phone1")) as station:
        lab.fill("phone1")
        assert is_free(station)


@pytest.mark.parametrize("name", REMOTES)
def test_clocks_are_pinned_for_the_lease_and_come_back_after_a_cancel(lab, name):
    governor = lab.put(name, GOVERNOR, "schedutil\n")
    gpu = lab.put(name, "/sys/gpu/min_freq", "100\n")
    clocks = {"governor": "performance", "files": {"/sys/*/min_freq": "500", "/sys/gpu/*": "900"}}
    with connected(lab.entry(name, clocks=clocks)) as station, leased(station):
        assert (governor.read_text(), gpu.read_text()) == ("performance\n", "900\n")
        station.device.interrupt()
    wait_until(lambda: not lease_files(lab, name), "the lease has ended")
    assert (governor.read_text(), gpu.read_text()) == ("schedutil\n", "100\n")


def test_the_next_run_restores_what_a_killed_one_left_pinned(lab):
    governor = lab.put("dropbear", GOVERNOR, "schedutil\n")
    entry = lab.entry("dropbear", clocks={"governor": "performance"})
    with connected(entry) as station, leased(station) as lease:
        lab.power_off("dropbear")
        wait_until(lambda: is_lost(lease), "the loss is noticed")
    assert governor.read_text() == "performance\n"
    lab.start("dropbear")
    with connected(lab.entry("dropbear")) as station, leased(station):
        assert governor.read_text() == "schedutil\n"
    wait_until(lambda: not lease_files(lab, "dropbear"), "the dead run's tickets are gone")


def is_lost(lease):
    try:
        lease.verify()
    except LabFault:
        return True
    return False


def test_clocks_that_cannot_be_pinned_are_a_lab_fault_and_undo_the_rest(lab):
    governor = lab.put("phone1", GOVERNOR, "schedutil\n")
    clocks = {"governor": "performance", "files": {"/sys/absent": "1"}}
    with connected(lab.entry("phone1", clocks=clocks)) as station:
        with pytest.raises(LabFault, match="/sys/absent: No such file"):
            is_free(station)
        wait_until(lambda: governor.read_text() == "schedutil\n", "the governor is back")
