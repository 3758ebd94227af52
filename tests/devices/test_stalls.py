"""Time that the device, its link or the runner stood still is never the model's."""

import threading
import time

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices import stalls
from mlbench.devices.posix.capabilities import lease_queue

from tests.devices.stations import connected, leased
from tests.lab.rig.devices import on, pull_all, run


@pytest.fixture(autouse=True)
def short_stalls(monkeypatch):
    monkeypatch.setattr(stalls, "STALL_S", 1)


def stalled(rig, script, timeout):
    def stall():
        rig.await_sleepers(1)
        rig.lab.stall(rig.name)
        time.sleep(2.5)
        rig.lab.resume(rig.name)

    thread = threading.Thread(target=stall)
    thread.start()
    try:
        return run(rig.device.workspace("stalled"), f"{rig.sleep} & {script}", timeout=timeout).exit
    finally:
        thread.join()


@on("adb", "dropbear")
def test_a_timeout_that_a_stall_used_up_is_the_lab_s(rig):
    with pytest.raises(LabFault) as caught:
        stalled(rig, "sleep 0.5; sleep 0.1", timeout=2)
    assert (caught.value.code, caught.value.transient) == ("stalled", True)


@on("openssh")
def test_a_hang_is_a_timeout_despite_a_stall(rig):
    exit = stalled(rig, "wait", timeout=1)
    assert exit.timed_out
    assert exit.stalled_s > 0


@on("host", "adb")
def test_a_runner_that_stands_still_is_no_timeout(rig):
    pauses = [2.5]

    def slow_disk(_data):
        time.sleep(pauses.pop() if pauses else 0)

    script = "echo first; sleep 0.2; head -c 50000000 /dev/zero"
    with pytest.raises(LabFault, match="stood still"):
        rig.device.workspace("paused").run(script, {}, 2, slow_disk, slow_disk)


@on("adb", "openssh")
def test_a_slow_link_costs_neither_the_lease_nor_the_transfer(rig, monkeypatch):
    """Each transfer takes longer than a silent holder may keep the lease."""
    monkeypatch.setattr(lease_queue, "PATIENCE_S", 4)
    push = rig.file("model", 2_500_000)
    with connected(rig.entry) as station, leased(station) as lease:
        workspace = station.device.workspace("slow")
        rig.lab.slow_down(rig.name, 400_000)
        workspace.push([push])
        pulled = pull_all(workspace, rig.folder / "pulled")
        lease.verify()
    assert (pulled / "model").read_bytes() == push.source.read_bytes()
