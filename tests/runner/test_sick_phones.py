"""These use every phone of the test lab: `scripts/lab -n 4` gives four."""

import json

import pytest

from tests.runner.labs import running


def quarantined(folder):
    results = json.loads((folder / "mlbench-results/results.json").read_text())
    return [each["device"] for each in results["quarantined"]]


def stage(lab, more=""):
    cells = list(range(15 * len(lab.phones)))
    return f"infer: {{matrix: {{n: {cells}}}, device: {{labels: pool}}, run: sh /tmp/gpu, {more}}}"


def break_gpus(lab, broken):
    for name in lab.phones:
        lab.set_properties(name, {"ro.product.cpu.abilist": "arm64-v8a,x86_64"})
        lab.put(name, "/tmp/gpu", "exit 1" if name in broken else "sleep 0.05")


def test_with_one_sick_phone_every_sound_case_is_green_and_the_phone_is_named(lab, tmp_path):
    break_gpus(lab, ["phone2"])
    with running(lab, tmp_path, lab.phones, stage(lab)) as job:
        assert {case["status"] for case in job.finish().values()} == {"passed"}
    assert job.process.returncode == 0
    assert "phone2 was quarantined" in job.said
    assert quarantined(tmp_path) == ["phone2"]


@pytest.mark.parametrize("more", ["", "retries: 2"])
def test_a_fault_that_follows_one_model_of_phone_stays_red(lab, tmp_path, more):
    odd = lab.phones[::2]
    break_gpus(lab, odd)
    for name in odd:
        lab.set_properties(name, {"ro.product.model": "OddPhone"})
    with running(lab, tmp_path, lab.phones, stage(lab, more)) as job:
        cases = job.finish().values()
    assert (job.process.returncode, quarantined(tmp_path)) == (1, [])
    for case in cases:
        assert (case["status"] == "failed") == (case["attempts"][0]["device"] in odd)


def test_a_fault_that_follows_a_32_bit_system_stays_red(lab, tmp_path):
    narrow = lab.phones[1::2]
    break_gpus(lab, narrow)
    for name in narrow:
        lab.set_properties(name, {"ro.product.cpu.abilist": "armeabi-v7a,x86_64"})
    with running(lab, tmp_path, lab.phones, stage(lab)) as job:
        job.finish()
    assert (job.process.returncode, quarantined(tmp_path)) == (1, [])
