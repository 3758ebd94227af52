"""The first runs of the fault campaign. `python -m tests.campaign` does them all."""

import pytest

from tests.campaign.scenario import ADB_RESTARTED, DOWNLOAD_FAILS, FAULTS, PHONE_SICK, scenario_of
from tests.campaign.trial import Trial
from tests.campaign.workload import BROKEN

SEEDS = range(len(FAULTS))
FURTHER = [pytest.param(seed + len(FAULTS), marks=pytest.mark.heavy) for seed in SEEDS]


@pytest.mark.parametrize("seed", [*SEEDS, *FURTHER])
def test_a_run_under_faults_keeps_every_promise(lab, tmp_path, seed):
    scenario = scenario_of(seed)
    outcome = Trial(lab, tmp_path, scenario).run()
    assert not outcome.broken, f"{scenario}\n{(tmp_path / 'console.txt').read_text()}"
    assert outcome.injected == [fault.kind for fault in scenario.faults]


def test_these_runs_have_every_fault_over_adb_and_ssh_and_every_broken_case():
    assert {fault.kind for seed in SEEDS for fault in scenario_of(seed).faults} == {
        *FAULTS,
        PHONE_SICK,
        DOWNLOAD_FAILS,
    }
    scenarios = list(map(scenario_of, range(2 * len(FAULTS))))
    for start in ("phone", ("openssh", "dropbear")):
        hit = [each for each in scenarios if each.victims[0].startswith(start)]
        assert {fault.kind for each in hit for fault in each.faults} >= {*FAULTS} - {ADB_RESTARTED}
    assert any(fault.kind == ADB_RESTARTED for each in scenarios for fault in each.faults)
    assert {kind for each in scenarios for kind in each.stages} >= set(BROKEN)
