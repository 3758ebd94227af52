import pytest
from mlbench.devices.host.device import HostDevice
from mlbench.devices.posix.facts import android_facts, gpu_names
from mlbench.lab.leases.machine import MachinePlace
from mlbench.runner.scheduling import ready_queue

from tests.runner.host_labs import notes, run_on_twins, statuses

WELL, SICK = {"WORKS": "true"}, {"WORKS": "false"}
FOUR = {"a": WELL, "b": SICK, "c": WELL, "d": WELL}


@pytest.fixture(autouse=True)
def _own_leases(tmp_path, monkeypatch):
    monkeypatch.setenv("MLBENCH_LEASE_DIR", str(tmp_path / "leases"))


def stage(count, run, more=""):
    cells = list(range(count))
    return f"""
        infer:
          matrix: {{n: {cells}}}
          device: {{labels: pool}}
          env: {{N: '${{{{ matrix.n }}}}'}}
          run: echo $N >>$NOTES; {run}
          {more}
    """


@pytest.mark.parametrize("more", ["", "retries: 1"])
def test_a_sick_device_is_named_and_costs_no_sound_case_its_pass(tmp_path, more):
    result = run_on_twins(tmp_path, stage(20, "$WORKS; sleep 0.05", more), FOUR)
    assert set(statuses(result)) == {"passed"}
    [sick] = result.quarantined
    assert sick.device == "b"
    for case in (case for case in result.cases if case.id in sick.cases):
        assert (case.attempts[0].code, case.flaky) == ("quarantined", False)
        assert case.warnings == ["it had failed on b, which was quarantined."]
    assert "b was quarantined: infer" in (tmp_path / "out/summary.md").read_text()


@pytest.mark.parametrize("more", ["", "retries: 1"])
def test_two_sick_devices_do_not_vouch_for_each_other(tmp_path, more):
    result = run_on_twins(tmp_path, stage(20, "$WORKS; sleep 0.1", more), FOUR | {"d": SICK})
    assert set(statuses(result)) == {"passed"}
    assert sorted(each.device for each in result.quarantined) == ["b", "d"]


def test_true_failures_stay_red_beside_a_sick_device(tmp_path):
    result = run_on_twins(tmp_path, stage(20, "$WORKS; sleep 0.05; [ $((N % 10)) != 1 ]"), FOUR)
    assert [case.id for case in result.cases if case.red] == ["infer[n=1]", "infer[n=11]"]
    assert [each.device for each in result.quarantined] == ["b"]


def test_a_run_in_which_all_fails_pays_for_two_more_runs_on_each_device(tmp_path):
    result = run_on_twins(tmp_path, stage(30, "false"), {"a": WELL, "b": WELL})
    assert (set(statuses(result)), result.quarantined) == ({"failed"}, [])
    assert 30 < len(notes(tmp_path)) <= 34


def test_a_flaky_case_stays_red_and_keeps_the_log_of_its_failure(tmp_path):
    stages = stage(1, "wc -l <$NOTES; [ $(wc -l <$NOTES) != 1 ]")
    result = run_on_twins(tmp_path, stages, {"a": WELL, "b": WELL})
    [case] = result.cases
    assert (case.status, len(case.attempts), result.quarantined) == ("failed", 1, [])
    assert case.warnings[0].endswith("so the case is flaky.")
    logs = ["log.txt", *(section.path for section in case.sections)]
    assert [(tmp_path / "out" / case.dir / log).read_text().strip() for log in logs] == [*"123"]


def test_a_retry_goes_to_another_device(tmp_path):
    stages = stage(1, "[ $(wc -l <$NOTES) != 1 ]", "retries: 1")
    [case] = run_on_twins(tmp_path, stages, {"a": WELL, "b": WELL}).cases
    assert (case.flaky, sorted(each.device for each in case.attempts)) == (True, ["a", "b"])


def test_a_case_that_asks_for_one_device_is_not_moved(tmp_path):
    stages = "a: {device: {labels: pool, each: device}, run: echo x >>$NOTES; $WORKS}"
    result = run_on_twins(tmp_path, stages, FOUR)
    assert statuses(result) == ["passed", "failed", "passed", "passed"]
    assert len(notes(tmp_path)) == 4


def test_a_failure_does_not_wait_long_for_a_twin_that_another_run_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(ready_queue, "TWIN_WAIT_S", 0)
    place = MachinePlace("host b all")
    assert place.take() == []
    try:
        result = run_on_twins(tmp_path, stage(1, "false", "retries: 1"), {"a": WELL, "b": WELL})
    finally:
        place.leave()
    assert [(each.device, each.status) for each in result.cases[0].attempts] == [
        ("a", "failed")
    ] * 2


@pytest.mark.parametrize("more", ["", "retries: 1"])
@pytest.mark.parametrize("told_by", ["gpu", "labels"])
def test_a_fault_that_follows_the_gpu_stays_red(tmp_path, monkeypatch, told_by, more):
    def connect(device, real=HostDevice.connect):
        gpu = str(id(device)) if told_by == "gpu" else ""
        return real(device).model_copy(update={"gpu": gpu})

    monkeypatch.setattr(HostDevice, "connect", connect)
    devices = {"mali": WELL, "adreno": SICK}
    stages = stage(6, "sleep 0.05; $WORKS", more)
    result = run_on_twins(tmp_path, stages, devices, labelled=told_by == "labels")
    assert result.quarantined == []
    assert {(case.device, case.status) for case in result.cases} == {
        ("mali", "passed"),
        ("adreno", "failed"),
    }


def test_two_cards_of_one_kind_have_one_name():
    card = "DRIVER=nvidia\nPCI_ID=10DE:{}\nPCI_SLOT_NAME=0000:0{}:00.0\nModel: \t\t NVIDIA {}\n"
    one, twin, other = (card.format(*each) for each in [(1, 1, "T4"), (1, 2, "T4"), (2, 1, "L4")])
    assert gpu_names(one) == gpu_names(twin) == "nvidia 10DE:1 NVIDIA T4" != gpu_names(other)
    drivers = {"ro.hardware.egl": "adreno", "ro.hardware.vulkan": "adreno"}
    assert android_facts(drivers, "adb", "").gpu == "adreno"
