import random

import pytest
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.stats import two_samples
from mlbench.metrics.warnings import doubt
from mlbench.results.device import Facts
from scipy import stats

from tests.metrics.driving import baseline_of, measured

GATE = {"max_regression": "3%"}


def noisy(centre, count=10, seed=0, noise=0.004):
    rng = random.Random(f"{centre} {seed}")
    return [centre * rng.gauss(1, noise) for _ in range(count)]


def against(base, samples, spec=GATE, **options):
    return measured(samples, spec, baseline=baseline_of(measured(base, spec)), **options)


@pytest.mark.parametrize(
    ("samples", "spec", "verdict", "status"),
    [
        (noisy(100, seed=1), GATE, "unchanged", "passed"),
        (noisy(105), GATE, "slower", "failed"),
        (noisy(102), GATE, "slower", "passed"),
        (noisy(90), GATE, "faster", "passed"),
        (noisy(90), GATE | {"better": "higher"}, "slower", "failed"),
        (noisy(150), {}, "slower", "passed"),
        ([*noisy(100, 9, seed=1), 900], GATE, "unchanged", "passed"),
    ],
)
def test_a_metric_fails_when_significantly_worse_and_past_its_bound(samples, spec, verdict, status):
    metric = against(noisy(100), samples, spec)
    assert (metric.change.verdict, metric.status) == (verdict, status)
    assert metric.change.low <= metric.change.ratio <= metric.change.high


def test_an_estimate_past_the_bound_does_not_fail_while_noise_explains_it():
    metric = against([80, 90, 100, 110, 120] * 2, [86, 96, 106, 116, 126] * 2)
    assert metric.change.ratio > 1.05
    assert (metric.change.verdict, metric.status) == ("inconclusive", "passed")
    assert metric.change.runs_needed > 50
    assert "looks worse than its bound" in doubt(metric)
    assert not doubt(against([86, 96, 106, 116, 126] * 2, [80, 90, 100, 110, 120] * 2))


def test_a_single_run_is_said_to_be_too_few():
    metric = against([100], [200])
    assert (metric.change.verdict, metric.change.low) == ("inconclusive", None)
    assert "1 run against 1, too few for an interval" in metric.message
    assert "about 5 runs on each side" in metric.message
    assert "too few runs for its gate ever to fail. Raise `repeat`" in doubt(metric)
    assert not doubt(against([100], [200], {}))
    assert against([100], [200], GATE | {"inconclusive": "fail"}).status == "failed"


def test_a_missed_budget_is_not_drowned_in_a_comparison_that_passed():
    assert against([100], [200], {"max": 110}).message == "200 s is above the max of 110 s"


def test_three_runs_catch_a_large_slowdown_but_not_one_step_of_a_coarse_timer():
    assert against(noisy(100, 3), noisy(150, 3), family=50).status == "failed"
    assert against([25] * 3, [26] * 3).status == "passed"


def test_an_outlier_in_the_baseline_does_not_hide_a_large_slowdown():
    assert against([*noisy(100, 9), 200], noisy(120), family=50).status == "failed"


def test_runs_that_fall_on_big_and_little_cores_by_chance_are_no_slowdown():
    base, samples = noisy(100, 8) + noisy(200, 2), noisy(100, 2, 1) + noisy(200, 8, 1)
    assert against(base, samples, family=50).status == "passed"


@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_no_change_seldom_goes_red_with_any_number_of_runs(count):
    red = sum(
        against(noisy(1, count, -seed, 0.1), noisy(1, count, seed, 0.1)).status == "failed"
        for seed in range(1, 501)
    )
    assert red <= 9  # 1% of 500, with room for chance


@pytest.mark.parametrize(
    ("baseline", "why"),
    [
        (None, "no baseline was given"),
        (Baseline(None, "the artifact has expired"), "the artifact has expired"),
        (baseline_of(measured([1]), id="other"), "does not have this case"),
        (baseline_of(measured([1], name="other")), "does not have this metric"),
        (baseline_of(measured([1]), status="failed"), "did not pass"),
        (baseline_of(measured([1], {"better": "higher"})), "another unit or direction"),
        (baseline_of(measured([0], {"min": 0})), "not a number above zero"),
        (
            baseline_of(measured([1]), facts=Facts(kind="adb", model="Pixel 6")),
            "ran on Pixel 6, and this case on Pixel 8",
        ),
    ],
)
def test_a_missing_baseline_is_said_and_never_shown_as_no_change(baseline, why):
    metric = measured(noisy(100), GATE, baseline=baseline)
    assert (metric.change, metric.status) == (None, "passed")
    assert why in metric.no_baseline
    assert why in metric.message


def test_devices_of_unknown_model_are_compared_only_with_themselves():
    board = Facts(kind="ssh", address="ci@a:22")
    baseline = baseline_of(measured([1]), facts=board)
    assert measured([1], baseline=baseline, facts=board).change
    assert not measured([1], baseline=baseline, facts=Facts(kind="ssh", address="ci@b:22")).change


@pytest.mark.parametrize(
    ("spec", "status", "said"),
    [
        ({"max": 10}, "passed", "10 s keeps to the max of 10 s"),
        ({"max": 9.99999}, "failed", "10 s is above the max of 9.99999 s"),
        ({"min": 11, "max": 20}, "failed", "10 s is below the min of 11 s"),
    ],
)
def test_a_budget_holds_the_median(spec, status, said):
    metric = measured([9, 10, 50], spec)
    assert (metric.status, metric.samples) == (status, [9, 10, 50])
    assert metric.message.startswith(said)


@pytest.mark.parametrize(("m", "n"), [(1, 50), (5, 5), (10, 10), (7, 23), (30, 30), (60, 60)])
@pytest.mark.parametrize("tail", [0.025, 0.0002])
def test_the_critical_rank_sum_agrees_with_scipy(m, n, tail):
    def p_value(u):
        below = [min(max(u - index * n, 0), n) - 0.5 for index in range(m)]
        method = "exact" if m * n <= 2500 else "asymptotic"
        apart = [value + index / 1e6 for index, value in enumerate(below)]
        return stats.mannwhitneyu(apart, range(n), alternative="less", method=method).pvalue

    critical = two_samples.critical_u(m, n, tail)
    assert p_value(critical + 1) > tail
    assert critical < 0 or p_value(critical) <= tail


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 30])
@pytest.mark.parametrize("tail", [0.025, 0.0002])
def test_the_critical_t_agrees_with_scipy(freedom, tail):
    assert two_samples.critical_t(freedom, tail) == pytest.approx(stats.t.isf(tail, freedom))
