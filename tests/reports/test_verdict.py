import pytest
from mlbench.reports.verdict import headline

from tests.reports.samples import case, flaky, run


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (run(case()), "Passed: 1 case"),
        (run(case(), flaky()), "Passed: 2 cases (1 flaky pass)"),
        (run(case(), case(status="error")), "Lab error: 1 of 2 cases (1 passed)"),
        (run(case(status="failed"), case(status="error")), "Failed: 1 of 2 cases (1 lab error)"),
        (run(message="shard 3 of 3 is empty."), "Skipped: shard 3 of 3 is empty"),
        (run(case(status="failed"), status="passed"), "Failed: 1 case"),
        (run(case(), cancelled=True), "Cancelled: the run was cancelled (1 passed)"),
        (run(case(), case(status="error"), cancelled=True), "Cancelled: 1 of 2 cases (1 passed)"),
        (run(case(status="failed"), cancelled=True), "Failed (cancelled): 1 case"),
    ],
)
def test_the_headline_is_never_greener_than_the_run(result, expected):
    assert headline(result) == expected
