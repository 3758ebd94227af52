"""A stored baseline allows for what differs between two runs of mlbench."""

import random
from dataclasses import replace

import pytest
from mlbench.metrics.history.runs import History
from mlbench.metrics.stats.spread import spread_of
from mlbench.metrics.warnings import doubt
from mlbench.reports.evidence import baseline_of as source_of
from mlbench.results.device import Facts

from tests.earlier_runs import case, run
from tests.metrics.driving import baseline_of, measured
from tests.metrics.test_baseline import GATE, against, noisy


def with_history(samples, values):
    history = History(run(n, case(id="c", metrics=[measured([v])])) for n, v in enumerate(values))
    return replace(baseline_of(measured(samples)), history=history)


@pytest.mark.parametrize(("start", "memory", "jitter"), [(0.03, 0.9, 0.013), (0.02, 0, 0.01)])
def test_samples_that_drift_or_shift_together_seldom_go_red(start, memory, jitter):
    rng = random.Random(0)

    def session():
        level = rng.gauss(0, start)
        if not memory:
            return [1 + level + rng.gauss(0, jitter) for _ in range(10)]
        return [1 + (level := memory * level + rng.gauss(0, jitter)) for _ in range(10)]

    assert sum(against(session(), session()).status == "failed" for _ in range(300)) <= 3


@pytest.mark.parametrize("earlier", [0, 3, 4, 19, 20])
@pytest.mark.parametrize(("noise", "slower"), [(0, 110), (0.003, 110), (0.03, 125)])
def test_a_clear_slowdown_among_fifty_metrics_is_red_with_any_history(earlier, noise, slower):
    baseline = with_history(noisy(100, noise=noise), noisy(100, earlier, 1, noise / 3))
    gate = {"max_regression": "5%"}
    metric = measured(noisy(slower, noise=noise), gate, baseline=baseline, family=50)
    assert metric.status == "failed"


def test_a_slowdown_that_the_assumed_spread_could_explain_says_what_would_decide():
    base, samples = noisy(100, noise=0.012), noisy(106, noise=0.012)
    metric = against(base, samples)
    assert (metric.change.verdict, metric.status) == ("inconclusive", "passed")
    assert "assumed to vary by 2.5%" in doubt(metric)
    assert "--history of 20 runs" in doubt(metric)
    assert against(base, samples, GATE | {"inconclusive": "fail"}).status == "failed"
    assert measured(samples, GATE, baseline=with_history(base, noisy(100, 20))).status == "failed"


def test_a_warm_up_that_both_sides_share_is_no_drift_between_them():
    flat, warming = [0.0] * 10, [0.02 * number for number in range(10)]
    assert spread_of(warming, warming, [], False).assumed == pytest.approx(0.025)
    assert spread_of(flat, warming, [], False).assumed > 0.04


@pytest.mark.parametrize(("spread", "status"), [(0.002, "failed"), (0.03, "passed")])
def test_the_history_says_how_large_a_change_can_be_chance(spread, status):
    values = [v * (2 if n > 20 else 1) for n, v in enumerate(noisy(50, 40, noise=spread))]
    baseline = with_history(noisy(100), values)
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
    assert ("run it on the baseline's handset" in doubt(metric)) == other
    assert ("another handset" in source_of(metric)) == other
    assert measured(noisy(115), GATE, baseline=baseline, facts=pixel(address)).status == "failed"
