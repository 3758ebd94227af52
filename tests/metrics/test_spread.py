"""A stored baseline allows for what differs between two runs of mlbench."""

import random
from dataclasses import replace

import pytest
from mlbench.metrics.history.runs import History
from mlbench.metrics.warnings import doubt
from mlbench.reports.evidence import baseline_of as source_of
from mlbench.results.device import Facts

from tests.earlier_runs import case, run
from tests.metrics.driving import baseline_of, measured
from tests.metrics.test_baseline import GATE, against, noisy


def test_samples_that_drift_together_seldom_go_red():
    rng = random.Random(0)

    def session():
        errors = [rng.gauss(0, 0.03)]
        while len(errors) < 10:
            errors.append(0.8 * errors[-1] + rng.gauss(0, 0.018))
        return [1 + error for error in errors]

    assert sum(against(session(), session()).status == "failed" for _ in range(400)) <= 4


@pytest.mark.parametrize(("spread", "status"), [(0.002, "failed"), (0.03, "passed")])
def test_the_history_says_how_large_a_change_can_be_chance(spread, status):
    values = [v * (2 if n > 20 else 1) for n, v in enumerate(noisy(50, 40, noise=spread))]
    history = History(run(n, case(id="c", metrics=[measured([v])])) for n, v in enumerate(values))
    baseline = replace(baseline_of(measured(noisy(100))), history=history)
    metric = measured(noisy(106), GATE, baseline=baseline)
    assert metric.status == status
    assert ("over its last 40 runs of mlbench" in doubt(metric)) == (status == "passed")
    assert measured(noisy(130), GATE, baseline=baseline).status == "failed"


@pytest.mark.parametrize(("address", "status"), [("A", "failed"), ("B", "passed")])
def test_a_baseline_from_another_handset_is_said_to_be_so(address, status):
    def pixel(serial):
        return Facts(kind="adb", model="Pixel 8", address=serial)

    baseline = baseline_of(measured(noisy(100)), facts=pixel("A"), device="left")
    metric = measured(noisy(105), GATE, baseline=baseline, facts=pixel(address))
    other = address == "B"
    assert (metric.status, metric.change.base_device) == (status, "left")
    assert ("from another handset, left at A" in metric.message) == other
    assert ("another handset" in source_of(metric)) == other
    assert measured(noisy(115), GATE, baseline=baseline, facts=pixel(address)).status == "failed"
