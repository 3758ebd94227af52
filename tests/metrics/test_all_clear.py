"""What must hold before a gate stops looking, or says `unchanged`."""

import itertools

import pytest
from mlbench.base.cause import CaseFault, Cause
from mlbench.metrics.stats.evidence import Evidence, margin_of, z_score

from tests.metrics.driving import baseline_of, measured, series_of, with_logs, with_times


@pytest.mark.parametrize(
    ("interval", "bound", "verdict"),
    [
        ((-0.01, 0.01, 0.029), 0.03, "unchanged"),
        ((-0.01, 0.01, 0.031), 0.03, "inconclusive"),
        ((-0.07, 0, 0.01), 0.03, "inconclusive"),
        ((0.01, 0.05, 0.08), 0.1, "inconclusive"),
        ((-0.01, 0.05, 0.08), 0.1, "unchanged"),
    ],
)
def test_unchanged_needs_an_interval_within_the_bound(interval, bound, verdict):
    low, estimate, high = interval
    evidence = Evidence(estimate, low, high, False, False, 1)
    assert evidence.verdict(margin_of(bound, "lower")) == verdict


def test_an_interval_reaches_outward():
    assert z_score(0.025) == pytest.approx(1.96, abs=0.001)


def test_a_slowdown_is_caught_in_times_below_one():
    series = series_of({"wall_time": True}, paired={})
    metric = with_times(series, lambda turn: 0.5 if turn.variant == "base" else 0.6)
    assert (metric.status, metric.change.ratio) == ("failed", pytest.approx(1.2))


@pytest.mark.parametrize(("times", "pairs"), [([1], 20), ([0.5, 1.4], 60)])
def test_pairs_go_on_until_a_regression_is_ruled_out(times, pairs):
    series, left = series_of({"wall_time": True}, paired={}), itertools.cycle(times)
    metric = with_times(series, lambda turn: 1 if turn.variant == "base" else next(left))
    assert len(metric.samples) == pairs


@pytest.mark.parametrize(("code", "status"), [("metric", "failed"), ("exit", "passed")])
def test_a_baseline_that_only_missed_a_gate_still_counts(code, status):
    cause = Cause(code=code, blame="model", message="red")
    baseline = baseline_of(measured([1] * 5), status="failed", cause=cause)
    assert measured([2] * 5, {"max_regression": "3%"}, baseline=baseline).status == status


@pytest.mark.parametrize("keys", [{"max_regression": "3%"}, {"optional": True, "unit": "ms"}])
def test_a_negative_part_fails_without_a_budget_too(tmp_path, keys):
    series = series_of({"pattern": r"avg (\S+)", "pick": "mean"} | keys)
    with pytest.raises(CaseFault, match="is -1"):
        with_logs(tmp_path, series, lambda turn: "avg 9\navg -1")
