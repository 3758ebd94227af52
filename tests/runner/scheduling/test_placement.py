"""Which device gets which case."""

import os

from tests.runner.labs import running

PHONES = ["phone1", "phone2"]
ON_EACH_MODEL = """
    infer: {device: {kind: adb, each: model}, run: getprop ro.product.model >model, pull: model}
    after: {needs: infer, run: 'cat ${{ needs.infer.dirs }}/*/model'}
"""


def test_each_model_gets_one_case_and_what_needs_them_waits_for_all(lab, tmp_path):
    lab.set_properties("phone2", {"ro.product.model": "Pixel [8]"})
    with running(lab, tmp_path, PHONES, ON_EACH_MODEL) as run:
        cases = run.finish()
    assert {name: (case["status"], case["device"]) for name, case in cases.items()} == {
        "infer@LabPhone": ("passed", "phone1"),
        "infer@Pixel [8]": ("passed", "phone2"),
        "after": ("passed", "host"),
    }
    assert sorted(cases["after"]["log_head"].splitlines()) == ["LabPhone", "Pixel [8]"]


def test_twins_share_the_one_case_of_their_model(lab, tmp_path):
    with running(lab, tmp_path, PHONES, ON_EACH_MODEL) as run:
        assert list(run.finish()) == ["infer@LabPhone", "after"]
    assert run.process.returncode == 0


def test_a_phone_whose_model_cannot_be_asked_is_an_error_and_not_left_out(lab, tmp_path):
    lab.stop("phone2")
    with running(lab, tmp_path, PHONES, ON_EACH_MODEL, reconnect=0) as run:
        statuses = {name: case["status"] for name, case in run.finish().items()}
    assert statuses == {"infer@LabPhone": "passed", "infer@phone2": "error", "after": "skipped"}


def test_a_case_goes_to_the_device_that_has_its_files(lab, tmp_path):
    for name in PHONES:
        (tmp_path / name).write_bytes(os.urandom(1 << 20))
    stages = """
        seed:
          matrix: {at: [phone1, phone2]}
          device: ${{ matrix.at }}
          push: ${{ matrix.at }}
          run: 'true'
        use:
          needs: seed
          matrix: {file: [phone2, phone1]}
          device: {labels: pool}
          push: ${{ matrix.file }}
          run: sleep 1
    """
    with running(lab, tmp_path, PHONES, stages) as run:
        cases = run.finish()
    for name in PHONES:
        case = cases[f"use[file={name}]"]
        assert (case["device"], case["sent_bytes"], case["cached_bytes"]) == (name, 0, 1 << 20)
