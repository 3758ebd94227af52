"""What a run does when a device lets it down."""

import os
import time

import pytest

from tests.devices.stations import thermal
from tests.lab.control import wait_until
from tests.runner.labs import BLOCKS, attempts_of, running

PHONES = ["phone1", "phone2"]
ONE_CASE = f"job: {{device: {{labels: pool}}, run: 'echo begun; {BLOCKS}'}}"


@pytest.mark.parametrize("names", [PHONES, ["openssh", "dropbear"]], ids=["adb", "ssh"])
def test_a_case_on_a_lost_device_passes_on_its_twin_with_both_attempts_kept(lab, tmp_path, names):
    with running(lab, tmp_path, names, ONE_CASE) as run:
        first = run.await_start(*names)
        [twin] = set(names) - {first}
        run.release(twin)
        log = tmp_path / "mlbench-results/cases/job/log.txt"
        wait_until(log.read_text, "its output has arrived")
        lab.stop(first)
        case = run.finish()["job"]
    assert (run.process.returncode, case["flaky"]) == (0, False)
    assert attempts_of(case) == [(first, "lost"), (twin, "passed")]
    assert log.with_name("log.attempt1.txt").read_text() == "begun\n"


def test_a_lone_device_that_comes_back_gets_the_case_again(lab, tmp_path):
    with running(lab, tmp_path, ["dropbear"], ONE_CASE) as run:
        run.await_start("dropbear")
        lab.restart("dropbear")
        run.await_start("dropbear", count=2)
        run.release("dropbear")
        assert attempts_of(run.finish()["job"]) == [("dropbear", "lost"), ("dropbear", "passed")]


def test_a_model_that_takes_down_two_devices_fails_and_gets_no_third(lab, tmp_path):
    names = ["phone1", "openssh", "dropbear"]
    with running(lab, tmp_path, names, ONE_CASE) as run:
        for _ in range(2):
            names.remove(down := run.await_start(*names))
            lab.power_off(down)
        case = run.finish()["job"]
    assert (run.process.returncode, case["cause"]["code"]) == (1, "takes-down-devices")
    assert (len(case["attempts"]), run.starts(*names)) == (2, 0)


def test_a_case_is_not_blamed_for_what_the_one_in_the_next_slot_may_have_done(lab, tmp_path):
    names = ["openssh", "dropbear"]
    with running(lab, tmp_path, names, ONE_CASE, slots=[{}, {}]) as run:
        for _ in range(2):
            names.remove(down := run.await_start(*names))
            lab.power_off(down)
        case = run.finish()["job"]
    assert (case["status"], len(case["attempts"])) == ("error", 2)
    assert "Running it alone would show" in run.said


def test_with_no_twin_a_device_that_goes_down_twice_is_an_error_that_says_so(lab, tmp_path):
    with running(lab, tmp_path, ["dropbear"], ONE_CASE) as run:
        for count in (1, 2):
            run.await_start("dropbear", count=count)
            lab.restart("dropbear")
        case = run.finish()["job"]
    assert (case["status"], len(case["attempts"])) == ("error", 2)
    assert "went down twice under this case" in run.said


def test_restarts_of_the_adb_server_are_never_the_models_doing(lab, tmp_path):
    with running(lab, tmp_path, PHONES, ONE_CASE) as run:
        for count in (1, 2, 3):
            wait_until(lambda n=count: sum(map(run.starts, PHONES)) == n, "it runs", seconds=60)
            lab.restart_adb_server()
        run.release(*PHONES)
        attempts = attempts_of(run.finish()["job"])
    assert [code for _, code in attempts] == ["adb-server"] * 3 + ["passed"]
    assert {device for device, _ in attempts[:3]} == set(PHONES)


def test_a_case_that_fills_every_disk_is_an_error_and_costs_no_other_case(lab, tmp_path):
    for name in PHONES:
        lab.fill(name, free=4 << 20)
    stages = """
        flood: {device: {labels: pool}, matrix: {n: [1, 2]}, run: cat /dev/zero >f || true, pull: f}
        small: {device: {labels: pool}, matrix: {n: [1, 2, 3]}, run: 'true'}
    """
    with running(lab, tmp_path, PHONES, stages) as run:
        cases = run.finish().values()
    assert [case["status"] for case in cases] == ["error"] * 2 + ["passed"] * 3


def test_a_case_that_needs_the_space_of_the_cache_gets_it(lab, tmp_path):
    (tmp_path / "model").write_bytes(os.urandom(3 << 20))
    lab.fill("phone1", free=8 << 20)
    stages = """
        first: {device: phone1, push: model, run: 'true'}
        large: {device: phone1, needs: first, run: head -c 6000000 /dev/zero >f}
    """
    with running(lab, tmp_path, ["phone1"], stages) as run:
        assert attempts_of(run.finish()["large"]) == [("phone1", "disk-full"), ("phone1", "passed")]


@pytest.mark.parametrize("ending", ["false", "true"], ids=["by its exit", "by a check"])
def test_a_case_that_fails_on_a_disk_that_is_full_for_a_moment_is_tried_again(
    lab, tmp_path, ending
):
    lab.fill("dropbear", free=2 << 20)
    stages = f"""
        job:
          device: dropbear
          run: dd if=/dev/zero of=f bs=1k count=3000 && echo OK || {{ {BLOCKS}; {ending}; }}
          checks: [{{log: {{contains: OK}}}}]
    """
    with running(lab, tmp_path, ["dropbear"], stages) as run:
        run.await_start("dropbear")
        lab.unfill("dropbear")
        run.release("dropbear")
        assert [code for _, code in attempts_of(run.finish()["job"])] == ["no-space", "passed"]


def test_a_case_that_has_met_a_full_disk_is_never_blamed_for_lack_of_space(lab, tmp_path):
    lab.fill("dropbear", free=2 << 20)
    # From its second attempt on, it frees the space before mlbench looks.
    script = "dd if=/dev/zero of=f bs=1k count=3000 || [ ! -s /tmp/ran ] || rm f; echo >/tmp/ran"
    stages = f"job: {{device: dropbear, run: '{script}; false'}}"
    lab.put("dropbear", "/tmp/ran", "")
    with running(lab, tmp_path, ["dropbear"], stages) as run:
        codes = [code for _, code in attempts_of(run.finish()["job"])]
    assert (run.process.returncode, codes) == (3, ["disk-full", *["no-space"] * 3])


def test_a_case_goes_to_the_twin_that_has_what_its_device_lacks(lab, tmp_path):
    lab.put("phone1", "/tmp/tool", "")
    script = '[ -e /tmp/tool ] || { echo "the device lacks the tool."; exit 78; }; sleep 0.2'
    stages = f"job: {{device: {{labels: pool}}, matrix: {{n: [1, 2, 3, 4, 5]}}, run: '{script}'}}"
    with running(lab, tmp_path, PHONES, stages) as run:
        cases = run.finish().values()
    assert {(case["status"], case["device"]) for case in cases} == {("passed", "phone1")}
    assert "set aside" not in run.said


def test_a_device_that_keeps_failing_is_set_aside_and_its_twin_does_the_rest(lab, tmp_path):
    lab.fill("phone1", free=2 << 20)  # healthy, but too small for any case
    stages = f"""
        job:
          device: {{labels: pool}}
          matrix: {{n: [1, 2, 3, 4, 5, 6]}}
          run: head -c 3000000 /dev/zero >f; {BLOCKS}
    """
    with running(lab, tmp_path, PHONES, stages) as run:
        assert any("phone1: set aside" in line for line in run.process.stdout)
        run.release("phone2")
        cases = run.finish().values()
    assert {(case["status"], case["device"]) for case in cases} == {("passed", "phone2")}
    assert sum(len(case["attempts"]) > 1 for case in cases) == 3
    assert "phone1 was set aside" in (tmp_path / "mlbench-results/summary.md").read_text()


def test_a_failure_is_retried_only_on_request_and_no_lab_fault_hides_it(lab, tmp_path):
    fails_once = "[ -s /tmp/failed ] || { echo x >/tmp/failed; exit 1; }"
    lab.put("dropbear", "/tmp/failed", "")
    stages = f"""
        asked: {{device: dropbear, retries: 1, run: '{fails_once}; {BLOCKS}'}}
        unasked: {{device: dropbear, run: 'false'}}
    """
    with running(lab, tmp_path, ["dropbear"], stages) as run:
        run.await_start("dropbear")
        lab.restart("dropbear")
        run.await_start("dropbear", count=2)
        run.release("dropbear")
        cases = run.finish()
    assert [code for _, code in attempts_of(cases["asked"])] == ["exit", "lost", "passed"]
    assert cases["asked"]["flaky"]
    assert attempts_of(cases["unasked"]) == [("dropbear", "exit")]


def test_a_hot_phone_is_freed_once_its_twin_has_taken_the_work(lab, tmp_path):
    lab.put("phone1", "/stand-ins/dumpsys-thermalservice", thermal(88, status=3))
    stages = f"job: {{device: {{labels: pool}}, matrix: {{n: [1, 2]}}, run: '{BLOCKS}'}}"
    stages += "\nlong: {run: sleep 300}"
    with running(lab, tmp_path, PHONES, stages) as run:
        assert any("too hot" in line for line in run.process.stdout)
        run.release("phone2")
        tickets = lab.root("phone1") / "data/local/tmp"
        wait_until(lambda: not list(tickets.glob(".mlbench-lease.*")), "the lease is given up")
        run.process.terminate()
        assert [case["status"] for case in run.finish().values()] == ["passed", "passed", "error"]


@pytest.mark.heavy
def test_a_frozen_daemon_is_noticed_in_30_seconds_and_a_quiet_command_is_left_alone(lab, tmp_path):
    frozen, quiet = ["phone1", "openssh"], ["phone2", "dropbear"]
    stages = f"""
        job: {{matrix: {{at: {frozen + quiet}}}, device: '${{{{ matrix.at }}}}', run: '{BLOCKS}'}}
    """
    with running(lab, tmp_path, frozen + quiet, stages) as run:
        for name in frozen + quiet:
            run.await_start(name)
        began = time.monotonic()
        for name in frozen:
            lab.freeze(name)
        for _ in frozen:
            assert any("will be tried again" in line for line in run.process.stdout)
        assert time.monotonic() - began < 30
        for name in frozen:
            lab.thaw(name)
        time.sleep(began + 45 - time.monotonic())
        run.release(*frozen, *quiet)
        cases = run.finish().values()
    codes = [[code for _, code in attempts_of(case)] for case in cases]
    assert codes == [["frozen", "passed"]] * 2 + [["passed"]] * 2
