import pytest
from mlbench import Cause
from mlbench.runner.retries import wants_retry
from mlbench.runner.verdict.evidence import AttemptEvidence, DeviceFault, Evidence, Problem

from tests.planning import plan_of

LAB = Cause(code="lost", blame="lab", message="gone.")
LOST, DOWN = DeviceFault(LAB), DeviceFault(LAB, went_down=True)
FAILURE = Problem(Cause(code="exit", blame="model", message="it failed."))


@pytest.mark.parametrize(
    ("keys", "attempts", "wanted"),
    [
        ("", [[FAILURE]], False),
        ("", [[FAILURE, LOST]], False),
        ("retries: 1", [[LOST], [FAILURE]], True),
        ("retries: 1", [[FAILURE], [FAILURE]], False),
        ("retries: 1, expect_failure: a bug", [[FAILURE]], False),
        ("", [[Problem(LAB)]], False),
        ("", [[LOST]] * 3, True),
        ("", [[LOST]] * 4, False),
        ("", [[DOWN]], True),
        ("retries: 3", [[DOWN]] * 2, False),
    ],
)
def test_only_retries_and_lab_faults_earn_another_attempt(tmp_path, keys, attempts, wanted):
    case = plan_of(tmp_path, f"a: {{run: x, {keys}}}")["a"]
    tries = tuple(AttemptEvidence("d", tuple(events)) for events in attempts)
    assert wants_retry(Evidence(case, tries)) == wanted
