import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled
from mlbench.lab.leases.lease import Lease
from mlbench.lab.leases.machine import MachinePlace, queue_on_machine

from tests.devices.stations import NEVER, ignore
from tests.support import require

HOLD = """
import os, sys
from mlbench.lab.leases.machine import MachinePlace
if sys.argv[1:]:
    os.setuid(int(sys.argv[1]))
os.umask(0o077)
line = MachinePlace("phone")
print(line.take() or "held", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def lease_folder(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.setenv("MLBENCH_LEASE_DIR", f"{folder}/leases")
        yield Path(folder, "leases")


def holder(*uid):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", HOLD, *uid], stdin=pipe, stdout=pipe, text=True)


def test_a_lease_names_its_holder_and_dies_with_it():
    with holder() as process:
        assert process.stdout.readline() == "held\n"
        line = MachinePlace("phone")
        assert f"pid {process.pid}" in line.take()[0]
        process.kill()
    assert line.take() == []
    line.leave()
    assert queue_on_machine("phone") == []


def test_users_share_one_queue_whatever_their_umask():
    require(os.getuid() == 0, "root, to act as other users,")
    with holder("4001") as first:
        assert first.stdout.readline() == "held\n"
        with holder("4002") as second:
            assert f"pid {first.pid}" in second.stdout.readline()
        first.kill()
    with holder("4002") as third:
        assert third.stdout.readline() == "held\n"


def test_waiters_are_served_in_turn_and_the_last_holder_goes_to_the_back():
    lines = [MachinePlace("phone") for _ in range(4)]
    for _ in range(6):
        assert [len(line.take()) for line in reversed(lines)] == [3, 2, 1, 0]
        assert lines[0].contended()
        lines.pop(0).leave()
        lines.append(MachinePlace("phone"))
    for line in lines[1:]:
        line.leave()
    assert not lines[0].contended()
    lines[0].leave()


def test_many_at_once_never_overlap():
    log = []

    def work(number):
        lease = Lease(60)
        lease.wait_in(MachinePlace("phone"), NEVER, ignore, lambda: True)
        log.append(number)
        time.sleep(0.001)
        log.append(number)
        lease.release()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(60)))
    assert log[::2] == log[1::2]


def test_a_wait_ends_at_its_limit_on_a_cancel_and_when_the_work_is_gone():
    held, cancelled, notices = MachinePlace("phone"), threading.Event(), []
    held.take()
    cancelled.set()
    lease = Lease(0.5)
    with pytest.raises(Cancelled):
        Lease(60).wait_in(line := MachinePlace("phone"), cancelled, ignore, lambda: True)
    line.leave()
    assert not lease.wait_in(MachinePlace("phone"), NEVER, ignore, lambda: False)
    lease.release()
    with pytest.raises(LabFault, match=f"still held by .* pid {os.getpid()}"):
        lease.wait_in(MachinePlace("phone"), NEVER, notices.append, lambda: True)
    assert all(f"pid {os.getpid()}" in notice for notice in notices)
    lease.release()
    held.leave()


def test_a_lease_folder_that_cannot_be_used_is_a_lab_fault(lease_folder):
    lease_folder.write_text("a file")
    with pytest.raises(LabFault, match="MLBENCH_LEASE_DIR"):
        MachinePlace("phone")
