import math

import pytest
from mlbench.base.cause import CaseFault
from mlbench.metrics.spec import MetricSpec, count_gates
from mlbench.reports.wording import metric_verdict, percent_change
from mlbench.results.metric import MetricResult
from pydantic import ValidationError

from tests.metrics.driving import baseline_of, series_of, with_logs
from tests.running import run

ARENA = {"pattern": r"arena (\S+)", "exact": True, "max_regression": "1%"}


@pytest.fixture(params=["paired", "stored"])
def gate(request, tmp_path):
    def run(base, candidate, **keys):
        def metric(side, **options):
            values = {"base": base, "candidate": candidate}
            series = series_of(ARENA | keys, **options)
            return with_logs(tmp_path, series, lambda t: f"arena {values[t.variant or side]}")[0]

        if request.param == "paired":
            return metric(None, paired={})
        return metric("candidate", baseline=baseline_of(metric("base")))

    return run


@pytest.mark.parametrize(
    ("base", "candidate", "keys", "verdict", "status"),
    [
        (100, 357, {}, "slower", "failed"),
        (100, 101, {}, "slower", "passed"),
        (1000, 1011, {}, "slower", "failed"),
        (10**14, 10**14 + 1, {"max_regression": "0%"}, "slower", "failed"),
        (3, 3, {"inconclusive": "fail"}, "unchanged", "passed"),
        (0, 0, {}, "unchanged", "passed"),
        (0, 0, {"max": 0}, "unchanged", "passed"),
        (0, 1, {}, "slower", "failed"),
        (5, 0, {"max": 9}, "faster", "passed"),
        (5, 0, {"better": "higher"}, "slower", "failed"),
        (0, 5, {"better": "higher"}, "faster", "passed"),
        (100, 357, {"advisory": True}, "slower", "passed"),
    ],
)
def test_one_run_decides(gate, base, candidate, keys, verdict, status):
    metric = gate(base, candidate, **keys)
    assert (metric.change.verdict, metric.status, metric.samples) == (verdict, status, [candidate])


def test_a_rise_from_zero_is_stored_and_told_in_words(gate):
    metric = MetricResult.model_validate_json(gate(0, 2).model_dump_json())
    assert (metric.change.ratio, percent_change(metric.change.ratio)) == (math.inf, "from 0")
    assert metric.message.endswith("0 to 2, past the bound of 1%")
    assert metric_verdict(metric) == "worse"


def test_a_negative_count_is_still_refused(gate):
    with pytest.raises(CaseFault, match="is -1"):
        gate(5, -1)


def test_runs_that_disagree_are_not_exact(tmp_path):
    values = iter([5, 5, 6])
    with pytest.raises(CaseFault, match="one run gave 5 and another 6"):
        with_logs(tmp_path, series_of(ARENA, repeat=3), lambda turn: f"arena {next(values)}")


def test_it_cannot_be_falsely_red_and_so_takes_no_share_of_the_false_alarms():
    assert count_gates({"arena": MetricSpec(**ARENA)}, None) == 0


@pytest.mark.parametrize("keys", [{"wall_time": True}, {"pattern": "(1)", "percentile": 90}])
def test_what_has_noise_cannot_be_exact(keys):
    with pytest.raises(ValidationError, match="has noise"):
        MetricSpec(exact=True, **keys)


def test_a_rise_from_zero_is_said_once_and_asks_for_no_more_pairs(tmp_path):
    stages = """
a:
  paired: {base: {n: 0}, candidate: {n: 7}}
  run: echo arena ${{ variant.n }} avg 1${{ variant.n }}.5
  metrics:
    arena: {pattern: 'arena (\\S+)', exact: true}
    ms: {pattern: 'avg (\\S+)'}
"""
    said = run(tmp_path, stages).stdout
    assert "arena 7, up from 0 (exact): worse" in said
    assert "max_pairs" not in said
