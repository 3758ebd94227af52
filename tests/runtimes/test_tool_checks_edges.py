"""The checks that read how a runtime's tool ended pass only on its word and its exit code."""

import pytest

from tests.checks.finished_run import run_check
from tests.support import write

FINISHED = "=== finished test #0"


@pytest.mark.parametrize(
    ("log", "exit_code", "status"),
    [
        (FINISHED, 0, "passed"),
        (FINISHED, 1, "failed"),
        ("", 0, "failed"),
        ("invalid model format", 0, "failed"),
    ],
)
def test_load_and_run_must_finish(log, exit_code, status):
    assert run_check("load-and-run", {}, log=log, exit_code=exit_code).status == status


@pytest.mark.parametrize(
    ("verdict", "exit_code", "status"),
    [
        ("passed\n3 layers", 0, "passed"),
        ("passed\n3 layers", 1, "skipped"),  # the exit code is the cause
        ("passed", 0, "failed"),
        (None, 0, "failed"),
        ("failed\nthe model is refused", 1, "failed"),
        ("error\nno such provider", 1, "error"),
    ],
)
def test_a_dump_of_layers_needs_a_whole_verdict(tmp_path, verdict, exit_code, status):
    if verdict:
        write(tmp_path / "verdict.txt", verdict)
    assert run_check("dump-layers", {}, tmp_path, exit_code=exit_code).status == status


def test_a_release_that_did_not_unpack_fails_with_the_last_line():
    result = run_check("lite-release", {}, log="unpacking\nno converter in it\n", exit_code=1)
    assert (result.status, result.message) == ("failed", "no converter in it")
    assert run_check("lite-release", {}, log="unpacked").status == "passed"
