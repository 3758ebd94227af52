import itertools
import random
import statistics

import pytest
from mlbench.metrics.spec import MetricSpec, PairedSpec, count_gates
from mlbench.metrics.stats.sequential import Bet

from tests.metrics.driving import series_of, with_logs, with_times


def compare(factor, *, noise=0.03, seed=0, spec=None, paired=None, **options):
    """On a phone that heats up, and on which one run in fifty takes twice as long."""
    rng, position = random.Random(seed), itertools.count()

    def seconds(turn):
        slowed = (1 + next(position) / 600) * (2 if noise and rng.random() < 0.02 else 1)
        own = factor if turn.variant == "candidate" else 1
        return own * (rng.lognormvariate(0, noise) * slowed if noise else 1)

    spec = {"wall_time": True} | (spec or {})
    return with_times(series_of(spec, paired=paired or {}, seed=seed + 1, **options), seconds)


@pytest.mark.parametrize("alpha", [0.2, 0.05, 0.01])
def test_with_no_change_a_bet_wins_at_most_alpha_of_all_orders_however_often_it_looks(alpha):
    sizes = [0.01, 0.7, 0.03, 0.03, 0.002, 0.05, 0.04, 0.69, 0.02, 0.06, 0.03, 0.05]
    orders = itertools.product(*((size, -size) for size in sizes))
    assert 0 < statistics.fmean(Bet(0, 1, order).won(alpha) for order in orders) <= alpha


def test_five_percent_among_fifty_metrics_is_caught_in_under_thirty_pairs():
    found = [compare(1.05, seed=seed, family=50) for seed in range(200)]
    assert statistics.fmean(each.status == "failed" for each in found) >= 0.95
    assert statistics.fmean(len(each.samples) for each in found) <= 30
    assert statistics.fmean(each.change.low <= 1.05 <= each.change.high for each in found) >= 0.95
    assert statistics.median(each.change.ratio for each in found) == pytest.approx(1.05, abs=0.005)


def test_no_change_is_called_unchanged_and_seldom_goes_red():
    found = [compare(1, seed=seed) for seed in range(400)]
    assert sum(each.status == "failed" for each in found) <= 4
    unchanged = [each.change for each in found if each.change.verdict == "unchanged"]
    assert len(unchanged) > 340
    assert all(each.low <= each.ratio <= each.high < 1.030001 for each in unchanged)


@pytest.mark.parametrize(
    ("factor", "spec", "verdict", "status"),
    [
        (1, {}, "unchanged", "passed"),
        (1, {"max_regression": "0%"}, "unchanged", "passed"),
        (1.2, {}, "slower", "failed"),
        (3, {}, "slower", "failed"),
        (0.8, {}, "faster", "passed"),
        (1.2, {"max_regression": "25%"}, "slower", "passed"),
        (1.2, {"max_regression": "20%"}, "slower", "passed"),
        (1.2, {"advisory": True}, "slower", "passed"),
        (1.2, {"better": "higher"}, "faster", "passed"),
        (0.8, {"better": "higher"}, "slower", "failed"),
        (0.8, {"better": "higher", "max_regression": "21%"}, "slower", "passed"),
        (0.8, {"max": 0.7}, "faster", "failed"),
    ],
)
def test_the_verdict_follows_the_direction_and_the_bound(factor, spec, verdict, status):
    metric = compare(factor, noise=0, spec=spec)
    assert (metric.change.verdict, metric.status) == (verdict, status)
    change = metric.change
    assert [change.low, change.ratio, change.high] == pytest.approx([factor] * 3, rel=1e-3)


def test_a_clear_answer_stops_early_and_repeat_is_the_fewest_pairs():
    assert len(compare(1.5).samples) < 12
    assert len(compare(1.5, repeat=70).samples) == 70


def test_more_metrics_in_the_run_need_more_evidence():
    assert len(compare(1.5, noise=0, family=50).samples) > len(compare(1.5, noise=0).samples)


def test_each_result_of_a_runtime_counts_as_a_metric(tmp_path):
    def printed(turn):
        first = 15 if turn.variant == "candidate" else 10
        return "".join(f"n{n} min = 1 max = 99 avg = {10 if n else first}\n" for n in range(50))

    found = with_logs(tmp_path, series_of({"runtime": "ncnn"}, paired={}), printed)
    assert [each.name for each in found if each.status == "failed"] == ["m/n0"]
    assert len(found[0].samples) == len(compare(1.5, noise=0, family=50).samples)


@pytest.mark.parametrize(("choice", "status"), [("pass", "passed"), ("fail", "failed")])
def test_the_user_chooses_whether_inconclusive_blocks(choice, status):
    metric = compare(1, noise=0.3, spec={"inconclusive": choice}, paired={"max_pairs": 12})
    assert (metric.change.verdict, metric.status) == ("inconclusive", status)
    assert len(metric.samples) == len(metric.change.base_samples) == 12
    assert f"about {metric.change.runs_needed:,} pairs would decide it" in metric.message


def test_the_pairs_said_to_be_needed_are_about_those_that_it_takes():
    said = [compare(1.04, seed=seed, paired={"max_pairs": 10}).change for seed in range(60)]
    taken = [len(compare(1.04, seed=seed, paired={"max_pairs": 80}).samples) for seed in range(60)]
    needed = statistics.median(each.runs_needed for each in said if each.runs_needed)
    assert 0.5 < needed / statistics.median(taken) < 2


def test_variants_take_turns_in_random_order_after_a_warm_up_that_is_left_out():
    turns = []
    series = series_of({"wall_time": True}, paired={"warmup": 2, "cooldown": "3s"}, repeat=40)
    metric = with_times(series, lambda turn: turns.append(turn) or (99 if turn.warmup else 1))
    assert [turn.warmup for turn in turns] == [True] * 4 + [False] * 80
    assert [turn.pause_s for turn in turns] == [0] + [3] * 83
    pairs = {(a.variant, b.variant) for a, b in zip(turns[::2], turns[1::2], strict=True)}
    assert pairs == {("base", "candidate"), ("candidate", "base")}
    assert set(metric.samples + metric.change.base_samples) == {1}


def test_every_metric_of_a_paired_stage_counts_as_a_gate_unless_advisory():
    specs = {
        "plain": MetricSpec(wall_time=True),
        "bounded": MetricSpec(wall_time=True, max_regression="3%"),
        "advisory": MetricSpec(wall_time=True, advisory=True),
    }
    assert count_gates(specs, None) == 1
    assert count_gates(specs, PairedSpec(base={}, candidate={})) == 2
