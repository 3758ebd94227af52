"""examples/zoo, as its README runs it."""

from collections import Counter

import pytest

from tests.support import PROJECT, cases_of, mlbench


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("models", [1, pytest.param(20, marks=pytest.mark.heavy)])
def test_two_shards_merge_into_a_pass_with_one_known_failure(tmp_path, lab, models):
    lab.write_file(tmp_path / "lab.yml", "phone1", "phone2", board=lab.entry("openssh"))
    run = ["run", PROJECT / "examples/zoo", "--lab=lab.yml"] + ["--set=models=net7"] * (models == 1)
    for shard in "12":
        done = mlbench(*run, f"--shard={shard}/2", "--out", shard, cwd=tmp_path, timeout=1800)
        assert done.returncode == 0, done.stdout + done.stderr
    assert mlbench("merge", "1", "2", cwd=tmp_path).returncode == 0

    cases = cases_of(tmp_path).values()
    assert {case["status"] for case in cases} == {"passed"}
    compared = [case for case in cases if case["stage"] == "layers/actual"]
    devices = ("phone1", "phone2", "board")
    assert Counter(case["device"] for case in compared) == dict.fromkeys(devices, 3 * models)
    assert [case["id"] for case in cases if case["expected_failure"]] == [
        f"layers/actual[model=net7,precision=fp16,device={device}]" for device in devices
    ]
    timed = {case["device"]: case["metrics"][0] for case in cases if case["metrics"]}
    assert {device: len(m["samples"]) for device, m in timed.items()} == dict.fromkeys(devices, 5)
