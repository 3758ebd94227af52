"""A device that is lost, frozen or full is a lab fault: never an exit code, never a short file."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from mlbench.base.cause import LabFault
from mlbench.base.errors import Cancelled
from mlbench.devices import stalls
from mlbench.devices.commands import PROBE_BYTES
from mlbench.devices.posix import command, timed_stream
from mlbench.devices.posix.transfer import bundles
from mlbench.devices.protocol import Push

from tests.lab.control import wait_until
from tests.lab.rig.devices import LAB_NAMES, on, on_remote_kinds, pull_all, run

on_each_link = on("adb", "openssh")

OTHER_RUN = """
import json, pathlib, sys
from mlbench.devices.spec import DEVICE_KINDS
entry = json.loads(sys.argv[1])
device = DEVICE_KINDS[entry["kind"]].model_validate(entry).create("other", pathlib.Path())
device.connect()
device.workspace("other").run(sys.argv[2], {}, 600, print, print)
"""


@pytest.fixture
def impatient(monkeypatch):
    """Shortens the wait for a frozen daemon. The heavy test keeps the real one."""
    monkeypatch.setattr(timed_stream, "QUIET_S", 0.1)
    monkeypatch.setattr(timed_stream, "ANSWER_S", 1.0)
    monkeypatch.setattr(command, "ANSWER_S", 1.0)


def once_sleeping(rig, fault):
    thread = threading.Thread(target=lambda: (rig.await_sleepers(1), fault(rig.name)))
    thread.start()
    return thread


def fault_of(call):
    with pytest.raises(LabFault) as caught:
        call()
    assert caught.value.remedy
    return caught.value.code


def assert_recovers(rig):
    rig.lab.restore()
    rig.device.connect()
    rig.device.sweep()
    rig.await_sleepers(0)
    assert list(rig.workdir.glob("run-*")) == []
    assert run(rig.device.workspace("after"), "echo well").stdout == b"well\n"


@on_remote_kinds
@pytest.mark.parametrize("fault", ["stop", "power_off"])
def test_a_daemon_that_dies_under_a_command_is_a_lost_device(rig, fault):
    workspace = rig.device.workspace("dying")
    thread = once_sleeping(rig, getattr(rig.lab, fault))
    assert fault_of(lambda: run(workspace, f"echo partial; setsid {rig.sleep} & wait")) == "lost"
    thread.join()
    assert fault_of(workspace.entries) == "lost"
    workspace.remove()
    assert_recovers(rig)


@on("adb")
def test_a_restarted_adb_server_is_not_blamed_on_the_device(rig):
    thread = once_sleeping(rig, lambda name: rig.lab.restart_adb_server())
    assert fault_of(lambda: run(rig.device.workspace("server"), rig.sleep)) == "adb-server"
    thread.join()
    assert_recovers(rig)


@on_each_link
@pytest.mark.parametrize("fault", ["freeze", "cut"])
def test_a_silent_device_is_noticed_long_before_the_timeout(rig, impatient, fault):
    thread = once_sleeping(rig, getattr(rig.lab, fault))
    assert fault_of(lambda: run(rig.device.workspace("silent"), rig.sleep, timeout=900)) == "frozen"
    thread.join()
    rig.lab.restore()
    rig.lab.restart(rig.name)  # or TCP would take its time to send again
    assert_recovers(rig)


@pytest.mark.heavy
@on_remote_kinds
def test_a_frozen_daemon_is_noticed_with_the_real_deadlines(rig):
    once_sleeping(rig, rig.lab.freeze)
    started = time.monotonic()
    assert fault_of(lambda: run(rig.device.workspace("frozen"), rig.sleep, timeout=900)) == "frozen"
    assert time.monotonic() - started < 120
    assert_recovers(rig)


@on("adb", "openssh", "dropbear")
def test_a_quiet_command_is_left_alone(rig, impatient):
    ran = run(rig.device.workspace("quiet"), "sleep 1.5; echo done")
    assert (ran.exit.code, ran.stdout) == (0, b"done\n")


@on_each_link
def test_a_stall_of_the_daemon_is_not_counted_as_the_commands_time(rig):
    def stall(name):
        rig.lab.freeze(name)
        time.sleep(4)
        rig.lab.thaw(name)

    thread = once_sleeping(rig, stall)
    clock = "cat /proc/uptime"
    ran = run(rig.device.workspace("stalled"), f"{clock}; {rig.sleep} & sleep 1; {clock}")
    thread.join()
    began, ended = (float(line.split()[0]) for line in ran.stdout.splitlines())
    assert 0.98 < ran.exit.seconds < ended - began + 2  # the stall would add 3 s


@on_each_link
def test_a_runner_that_reads_late_does_not_shorten_the_commands_time(rig, monkeypatch):
    workspace, receive = rig.device.workspace("unwatched"), timed_stream.TimedStream.receive
    monkeypatch.setattr(
        timed_stream.TimedStream, "receive", lambda *args: time.sleep(0.5) or receive(*args)
    )
    assert run(workspace, "sleep 0.3").exit.seconds > 0.28


@on_each_link
def test_a_timeout_on_a_frozen_device_is_not_the_models(rig, impatient, monkeypatch):
    monkeypatch.setattr(timed_stream, "QUIET_S", 60)
    monkeypatch.setattr(stalls, "MOST_EXTRA_S", 1)
    once_sleeping(rig, rig.lab.freeze)
    assert fault_of(lambda: run(rig.device.workspace("late"), rig.sleep, timeout=1)) == "frozen"


@on_each_link
def test_an_interrupt_wakes_a_caller_who_waits_for_a_frozen_device(rig):
    once_sleeping(rig, lambda name: (rig.lab.freeze(name), rig.device.interrupt()))
    with pytest.raises(Cancelled):
        run(rig.device.workspace("frozen"), rig.sleep)
    rig.device.close()


@on_each_link
@pytest.mark.parametrize(("fault", "code"), [("stop", "lost"), ("freeze", "frozen")])
def test_a_push_that_is_cut_short_leaves_nothing_in_the_cache(
    rig, impatient, monkeypatch, fault, code
):
    push, blocks = rig.file("model", 40_000_000), bundles.SingleFile.blocks

    def with_fault(package, cancel):
        for number, block in enumerate(blocks(package, cancel)):
            if number == 3:
                getattr(rig.lab, fault)(rig.name)
            yield block

    with monkeypatch.context() as patch:
        patch.setattr(bundles.SingleFile, "blocks", with_fault)
        assert fault_of(lambda: rig.device.workspace("cut").push([push])) == code
    assert list((rig.workdir / "cache").iterdir()) == []
    assert_recovers(rig)


@on_each_link
def test_a_pull_that_is_cut_short_leaves_no_file(rig):
    workspace = rig.device.workspace("cut")
    run(workspace, "truncate -s 2G out")
    out = rig.folder / "pulled/out"
    thread = threading.Thread(
        target=lambda: (wait_until(out.exists, "the pull runs"), rig.lab.stop(rig.name))
    )
    thread.start()
    assert fault_of(lambda: pull_all(workspace, out.parent)) == "lost"
    thread.join()
    assert not out.exists()


@on_remote_kinds
def test_a_full_disk_fails_a_push_of_any_size(rig):
    (folder := rig.folder / "many").mkdir()
    for number in range(40):
        (folder / str(number)).write_bytes(os.urandom(5000))
    pushes = [rig.file("large", 3_000_000), rig.file("small", 20_000), rig.file("tiny", 10)]
    for push, free in zip([*pushes, Push(folder, "many")], [10**6, 8192, 0, 230_000], strict=True):
        workspace = rig.device.workspace("full")
        rig.lab.fill(rig.name, free)
        assert fault_of(lambda: workspace.push([push])) == "disk-full", push  # noqa: B023
        rig.lab.unfill(rig.name)
        assert workspace.entries() == []


@on_remote_kinds
def test_a_full_disk_is_a_fault_before_a_command_and_after_it(rig):
    workspace = rig.device.workspace("full")
    rig.lab.fill(rig.name)
    assert fault_of(lambda: run(workspace, "true")) == "disk-full"
    rig.lab.fill(rig.name, 200_000)
    assert run(workspace, "cat /dev/zero >out 2>/dev/null || true").exit.code == 0
    assert fault_of(workspace.entries) == "disk-full"


@on_each_link
def test_a_workdir_that_cannot_be_written_is_named(rig):
    with pytest.raises(LabFault, match="cannot write to /proc/none") as caught:
        rig.connected(workdir="/proc/none")
    assert (caught.value.code, caught.value.transient) == ("workdir", False)


def start_other_run(rig):
    words = [sys.executable, "-c", OTHER_RUN, json.dumps(rig.entry), f"setsid {rig.sleep} & wait"]
    other = subprocess.Popen(words, stderr=subprocess.DEVNULL)
    rig.await_sleepers(1)
    return other


@on("host", *LAB_NAMES)
def test_after_kill_9_the_next_run_removes_what_was_left_and_nothing_else(rig):
    bystander = rig.device.channel(f"{rig.sleep}1 & read line; kill $! && echo alive")
    (foreign := rig.workdir / "run-notes.txt").write_text("not ours")
    with start_other_run(rig) as other:
        other.kill()
    rig.device.sweep()
    rig.await_sleepers(0)
    assert list(rig.workdir.glob("run-*")) == [foreign]
    foreign.unlink()
    bystander.send(b"\n")
    assert bystander.receive(20) == b"alive\n"
    bystander.close()


@on_each_link
def test_the_command_of_a_run_that_hangs_is_ended_only_by_the_devices_next_holder(rig):
    with start_other_run(rig) as other:
        try:
            other.send_signal(signal.SIGSTOP)
            rig.device.sweep()
            assert len(rig.sleepers()) == 1
            rig.device.sweep(alone=True)
            rig.await_sleepers(0)
            other.send_signal(signal.SIGCONT)
            assert other.wait(20) == 1  # by its LabFault: it never sees an exit code
        finally:
            other.kill()


@on_remote_kinds
def test_the_probe_for_a_full_disk_writes_all_of_its_bytes(rig):
    assert len(rig.device.shell(f"_pad {PROBE_BYTES}").stdout) == PROBE_BYTES
