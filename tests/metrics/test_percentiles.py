import itertools
import random
import statistics

import pytest
from mlbench.metrics.gates import is_decided
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.stats.percentiles import TailBet
from mlbench.metrics.warnings import doubt
from mlbench.reports.wording import metric_verdict
from pydantic import ValidationError

from tests.metrics.driving import baseline_of, measured, series_of, with_times

P90 = {"wall_time": True, "percentile": 90, "max_regression": "5%"}


@pytest.fixture(params=["paired", "stored"])
def gate(request):
    """Each side is a factor on all runs, and one on every fifth."""

    def run(base, candidate, seed=0, repeat=60, **keys):
        rng = random.Random(seed)
        sides = {
            name: itertools.cycle([usual] * 4 + [usual * stall])
            for name, (usual, stall) in {"base": base, "candidate": candidate}.items()
        }

        def metric(side, **options):
            series = series_of(P90 | keys, seed=seed, **options)
            return with_times(series, lambda t: next(sides[t.variant or side]) * rng.gauss(1, 0.01))

        if request.param == "paired":
            return metric(None, paired={"max_pairs": repeat})
        baseline = baseline_of(metric("base", repeat=repeat))
        return metric("candidate", repeat=repeat, baseline=baseline)

    return run


@pytest.mark.parametrize(
    ("base", "candidate", "keys", "verdict"),
    [
        ((1, 1), (1, 3), {}, "slower"),
        ((1, 1), (1, 1.2), {}, "slower"),
        ((1, 1), (0.8, 3), {}, "slower"),
        ((1, 2), (1, 4), {}, "slower"),
        ((1, 1), (1.2, 1), {}, "slower"),
        ((1, 1), (1, 0.3), {"better": "higher", "percentile": 10}, "slower"),
        ((1, 1), (1, 1), {}, "unchanged"),
        ((1, 3), (1, 3), {}, "unchanged"),
        ((1, 1), (0.8, 1), {}, "faster"),
    ],
)
def test_a_stall_in_every_fifth_run_is_a_regression_of_p90(gate, base, candidate, keys, verdict):
    metric = gate(base, candidate, repeat=90, **keys)
    assert (metric.change.verdict, metric.status == "failed") == (verdict, verdict == "slower")
    assert metric.change.ratio == pytest.approx(metric.value / metric.change.base_value)


def test_too_few_runs_to_prove_stalls_say_so(gate):
    metric = gate((1, 1), (1, 3), repeat=10)
    assert (metric.change.verdict, metric.status) == ("inconclusive", "passed")
    assert 30 < metric.change.runs_needed < 110
    assert "Raise" in doubt(metric)
    assert gate((1, 1), (1, 3), repeat=10, inconclusive="fail").status == "failed"


def test_no_change_seldom_goes_red(gate):
    assert (
        sum(gate((1, 1), (1, 1), n, 25, max_regression=0).status == "failed" for n in range(60)) < 2
    )


def test_the_bet_on_the_worst_runs_is_fair_over_all_orders():
    pairs = [(0, 1), (0.1, 2), (0, 0.9), (0.2, 0.1), (0, 3), (0, 1.1), (0.1, 1), (0, 2), (0, 1.5)]

    def won(order):
        bet = TailBet(0.2)
        for pair in order:
            bet.add(*pair)
        return bet.won(0.05)

    assert 0 < statistics.fmean(map(won, itertools.product(*((p, p[::-1]) for p in pairs)))) <= 0.05


def test_a_budget_holds_the_percentile():
    samples = [10, 10, 10, 10, 50] * 2
    assert measured(samples, {"max": 20}).status == "passed"
    metric = measured(samples, {"max": 20, "percentile": "p90"})
    assert metric_verdict(metric) == "over budget: p90 50 s is above the max of 20 s"
    assert measured(samples, {"max": 20, "percentile": "80%"}).status == "passed"
    assert "Set `repeat: 100`" in doubt(measured(samples, {"max": 60, "percentile": 99}))


@pytest.mark.parametrize(("samples", "decided"), [([50], False), ([50, 10, 50], True)])
def test_a_series_that_was_cut_short_fails_only_if_no_run_could_mend_it(samples, decided):
    keys = {"max": 20, "percentile": 90}
    spec = MetricSpec(wall_time=True, **keys)
    assert is_decided(measured(samples, keys), spec, 10) == decided


@pytest.mark.parametrize("percentile", [0.9, 101, "tail"])
def test_a_share_is_not_taken_for_a_percentile(percentile):
    with pytest.raises(ValidationError):
        MetricSpec(wall_time=True, percentile=percentile)
