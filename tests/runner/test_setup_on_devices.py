import json
import os
import signal
import subprocess

import pytest
from mlbench.devices.adb import server

from tests.devices.stations import connected
from tests.lab.control import wait_until
from tests.runner.labs import BLOCKS, attempts_of, running
from tests.running import run, start
from tests.support import mlbench

GOVERNORS = [f"/sys/devices/system/cpu/cpu{n}/cpufreq/scaling_governor" for n in (0, 1)]
BEFORE = {
    **dict(zip(GOVERNORS, ["schedutil\n", "powersave\n"], strict=True)),
    "/stand-ins/dumpsys-power": "  mWakefulness=Asleep\n",
    "/stand-ins/fixed-performance-mode": "false\n",
    "/stand-ins/settings-system-screen_off_timeout": "30000\n",
    "/stand-ins/settings-global-zen_mode": "0\n",
}
STEPS = ["settings", "setup", "run", "teardown", "restore"]
STAGE = """
    bench:
      device: phone1
      device_settings: {screen_on: true, governor: performance, performance_mode: true}
      setup: |
        settings get global zen_mode >old
        settings put global zen_mode 2
        sh /tmp/at setup
      run: sh /tmp/at run; cat /sys/devices/system/cpu/cpu*/cpufreq/* /stand-ins/*
      teardown: |
        sh /tmp/at teardown
        [ ! -s old ] || settings put global zen_mode $(cat old)
"""
# Holds the step that /tmp/hold names, the first time that it comes.
AT = '[ "$(cat /tmp/hold)" != "$1" ] || { echo held >/tmp/hold; sleep 2; }'


def settings_of(lab):
    root = lab.root("phone1")
    files = [*root.glob("stand-ins/*"), *(root / path[1:] for path in GOVERNORS)]
    return {f"/{file.relative_to(root)}": file.read_text() for file in files}


def leftovers(lab, name):
    return [*lab.root(name).glob("**/tmp/.mlbench-owed*"), *lab.workdir(name).glob("setup-*")]


@pytest.fixture
def phone(lab):
    for path, text in {**BEFORE, "/tmp/at": AT, "/tmp/hold": ""}.items():
        lab.put("phone1", path, text)
    stand_in = (lab.root("phone1") / "system/bin/cmd").read_text()
    pause = 'if [ "$3" = true ]; then sh /tmp/at settings; else sh /tmp/at restore; fi\n'
    lab.put("phone1", "/system/bin/cmd", stand_in + pause)


def test_the_usual_settings_hold_during_the_stage_and_are_restored(lab, phone, tmp_path):
    with running(lab, tmp_path, ["phone1"], STAGE) as job:
        during = job.finish()["bench"]["log_head"].split()
    assert during == ["performance"] * 2 + ["mWakefulness=Awake", "true", "7", "2", "2147483647"]
    assert (settings_of(lab), leftovers(lab, "phone1")) == (BEFORE, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
@pytest.mark.parametrize(
    "step", [pytest.param(s, marks=[pytest.mark.heavy] * (s != "run")) for s in STEPS]
)
def test_a_run_that_is_stopped_at_any_step_leaves_the_settings_as_they_were(
    lab, phone, tmp_path, step, number
):
    hold = lab.put("phone1", "/tmp/hold", step)
    with running(lab, tmp_path, ["phone1"], STAGE) as job:
        wait_until(lambda: hold.read_text() == "held\n", f"it is at {step}")
        job.process.send_signal(number)
        job.process.communicate(timeout=60)
    if number == signal.SIGKILL:  # the next holder is another runner, with its own name for it
        assert settings_of(lab) != BEFORE
        (other := tmp_path / "other").mkdir()
        entry = lab.entry("phone1", workdir="/data/local/tmp/other")
        lab_file = lab.write_file(other / "lab.yml", pixel=entry)
        env = os.environ | {"MLBENCH_LEASE_DIR": str(other / "leases")}
        stage = "next: {device: pixel, run: settings get global zen_mode}"
        assert run(other, stage, "--lab", lab_file, env=env).cases["next"]["log_head"] == "0\n"
        lab.shell("phone1", "rm -r /data/local/tmp/other")
    assert (settings_of(lab), leftovers(lab, "phone1")) == (BEFORE, [])


AROUND = f"""
    a:
      device: {{labels: pool}}
      setup: echo up >>/tmp/steps
      teardown: echo down >>/tmp/steps
      run: {BLOCKS}
"""


@pytest.mark.parametrize("name", ["phone1", "dropbear"])
def test_after_a_reboot_the_teardown_is_paid_and_the_setup_done_again(lab, tmp_path, name):
    steps = lab.put(name, "/tmp/steps", "")
    with running(lab, tmp_path, [name], AROUND) as job:
        job.await_start(name)
        lab.power_off(name)
        job.release(name)
        lab.start(name)
        assert attempts_of(job.finish()["a"]) == [(name, "lost"), (name, "passed")]
    assert (steps.read_text().split(), leftovers(lab, name)) == (["up", "down"] * 2, [])


def test_a_lost_phone_is_torn_down_although_its_twin_has_finished_the_run(lab, tmp_path):
    names = ["phone1", "phone2"]
    steps = {name: lab.put(name, "/tmp/steps", "") for name in names}
    with running(lab, tmp_path, names, AROUND) as job:
        lost = job.await_start(*names)
        lab.stop(lost)
        [twin] = set(names) - {lost}
        job.release(twin)
        wait_until(lambda: "down" in steps[twin].read_text(), "the twin is done")
        lab.start(lost)
        assert job.finish()["a"]["status"] == "passed"
    assert steps[lost].read_text().split() == ["up", "down"]


def test_a_run_on_another_slot_waits_for_the_teardown(lab, tmp_path):
    steps = lab.put("phone1", "/tmp/steps", "")
    (other := tmp_path / "other").mkdir()
    lab.write_file(other / "lab.yml", phone=lab.entry("phone1", slots=[{"env": {"CORE": "1"}}]))
    with running(lab, tmp_path, ["phone1"], AROUND, slots=[{"env": {"CORE": "0"}}]) as job:
        job.await_start("phone1")
        with start(
            other, "b: {device: phone, run: echo b >>/tmp/steps}", "--lab=lab.yml"
        ) as second:
            assert any("which is set up for stage a" in line for line in second.stdout)
            job.release("phone1")
            assert second.wait(60) == 0
        job.finish()
    assert steps.read_text().split() == ["up", "down", "b"]


HOST_TOOL = """
    trace:
      device: {labels: pool}
      run_on: host
      push: lab.yml
      env: {SERIAL: '${{ device.serial }}'}
      run: |
        test -s lab.yml && test $SERIAL = $ANDROID_SERIAL && test -z "$ON_DEVICE"
        adb shell 'ls /data/local/tmp/.mlbench-lease.0.*; BLOCKS' >trace || true
        echo ${{ device.model }} ${{ device.abi }} >>trace
      pull: trace
""".replace("BLOCKS", BLOCKS)


def test_a_host_tool_drives_its_leased_phone_and_a_lost_phone_is_never_a_pass(lab, tmp_path):
    with running(lab, tmp_path, ["phone2"], HOST_TOOL, env={"ON_DEVICE": "1"}) as job:
        job.await_start("phone2")
        lab.power_off("phone2")
        job.release("phone2")
        lab.start("phone2")
        case = job.finish()["trace"]
    assert attempts_of(case) == [("phone2", "lost"), ("phone2", "passed")]
    lease, facts = (
        (tmp_path / "mlbench-results" / case["dir"] / "files/trace").read_text().splitlines()
    )
    assert ".mlbench-lease.0.all" in lease
    assert facts == "LabPhone armeabi-v7a"


def test_an_entry_with_its_own_adb_server_is_reached_through_that_one_alone(lab, tmp_path):
    adb, serial = ["adb", "-P", "5038"], f"localhost:{lab.port('phone1')}"
    lab.write_file(
        tmp_path / "lab.yml", far={"kind": "adb", "serial": serial, "server": "127.0.0.1:5038"}
    )
    assert (
        "127.0.0.1:5038 does not answer" in mlbench("devices", "--lab=lab.yml", cwd=tmp_path).stdout
    )
    subprocess.run([*adb, "start-server"], check=True, capture_output=True)
    try:
        stages = """
            there: {device: far, run: getprop ro.serialno}
            here: {device: far, run_on: host, run: adb shell getprop ro.serialno}
        """
        cases = run(tmp_path, stages, "--lab=lab.yml").cases
    finally:
        subprocess.run([*adb, "kill-server"], check=True, capture_output=True)
    assert [case["log_head"] for case in cases.values()] == ["phone1\n"] * 2
    assert serial not in [each.serial for each in server.list_devices()]


def test_a_host_tool_reaches_its_board_by_the_variables(lab, tmp_path):
    lab.write_file(tmp_path / "lab.yml", "dropbear")
    stages = """
        a:
          device: dropbear
          run_on: host
          run: >
            ssh -F none -i $MLBENCH_SSH_KEY -o UserKnownHostsFile=$MLBENCH_SSH_KNOWN_HOSTS
            -p $MLBENCH_SSH_PORT $MLBENCH_SSH_USER@$MLBENCH_SSH_HOST ls /bin/busybox
    """
    assert run(tmp_path, stages, "--lab=lab.yml").cases["a"]["log_head"] == "/bin/busybox\n"


def test_a_container_that_is_replaced_after_a_timeout_is_set_up_again(podman, tmp_path):
    lab_file = {"version": 1, "devices": {"box": podman.entry()}}
    (tmp_path / "lab.yml").write_text(json.dumps(lab_file))
    stages = """
        a:
          device: box
          matrix: {seconds: [60, 0]}
          setup: touch /mlbench/up
          teardown: rm /mlbench/up
          run: ls /mlbench/up; sleep ${{ matrix.seconds }}
          timeout: 2
    """
    cases = run(tmp_path, stages, "--lab=lab.yml").cases.values()
    assert [(case["status"], case["log_head"]) for case in cases] == [
        ("failed", "/mlbench/up\n"),
        ("passed", "/mlbench/up\n"),
    ]


def test_a_debt_is_found_wherever_storage_let_it_be_written(lab):
    with connected(lab.entry("phone1")) as station:
        ledger = station.capabilities.ledger
        ledger.add("early", "one")
        lab.make_read_only("phone1")
        ledger.add("late", "two")
        assert ledger.notes() == {"early": "one", "late": "two"}
        lab.restore()
    with connected(lab.entry("phone1")) as station:
        station.capabilities.ledger.remove("late")
        station.capabilities.ledger.remove("early")
    assert leftovers(lab, "phone1") == []
