"""The statistics alone: each finds what it has the evidence for, and clears nothing without it."""

import math
import random
import statistics

import pytest
from mlbench.metrics.stats import two_samples
from mlbench.metrics.stats.blind_spots import with_blind_spots
from mlbench.metrics.stats.evidence import TAIL, Evidence
from mlbench.metrics.stats.sequential import Bet, PairedTest
from mlbench.metrics.stats.spread import Spread
from scipy import stats

ALPHA, MARGIN = 0.01, 0.03
CLEAR = Evidence(0, -0.001, 0.001, False, False, 1)
STEADY = [10 + run / 1000 for run in range(10)]


def around(centre, noise, count):
    """Normal noise with no chance in it, from the least value up."""
    normal = statistics.NormalDist(centre, noise)
    return [normal.inv_cdf((run + 0.5) / count) for run in range(count)]


def paired(centre, noise, count, seed=0):
    test, differences = PairedTest(ALPHA, MARGIN), around(centre, noise, count)
    random.Random(seed).shuffle(differences)
    for difference in differences:
        test.add(difference)
    return test, differences


@pytest.mark.parametrize(
    ("evidence", "base", "candidate", "margin"),
    [
        (CLEAR, STEADY, [*STEADY[:8], 50, 50], MARGIN),
        (Evidence(0.02, 0.01, 2, True, False, 1), STEADY, [*STEADY[:7], 50, 50, 50], MARGIN),
        (CLEAR, [10] * 10, STEADY, MARGIN),
        (CLEAR, STEADY, [10] * 10, MARGIN),
        (CLEAR, [10] * 2, [10] * 2, MARGIN),
        (CLEAR, [100] * 10, [100] * 10, 0.006),
        (CLEAR, *[[300, *[400] * 8, 9000]] * 2, MARGIN),
        (Evidence(0.09, 0, 0.1, False, False, 1), [10] * 10, [10] * 10, 0.09),
    ],
    ids=[
        "two stalls in ten",
        "stalls beside a slight change",
        "a coarse base",
        "a coarse candidate",
        "two coarse runs",
        "a tight bound",
        "a coarse timer and a stall",
        "a step from the bound",
    ],
)
def test_a_blind_spot_takes_back_the_all_clear(evidence, base, candidate, margin):
    found = with_blind_spots(evidence, base, candidate, "lower", margin, step=1)
    assert found.blind
    assert (found.verdict(margin), found.high > margin) == ("inconclusive", True)


def test_a_bet_is_won_once_its_stake_has_been_worth_enough():
    peak = Bet(0, 1, [0.1] * 9).peak
    later = Bet(0, 1, [0.1] * 9 + [-0.1] * 3)
    assert (later.won(1.01 / peak), later.won(0.99 / peak)) == (True, False)


def test_a_hiccup_of_the_base_costs_a_bet_less_than_one_pair_wins():
    assert Bet(0, 1, [0.1] * 3 + [-2] + [0.1] * 6).peak > Bet(0, 1, [0.1] * 8).peak


@pytest.mark.parametrize("centre", [-0.04, 0, 0.02, 0.031, 0.06])
@pytest.mark.parametrize("count", [8, 15, 40])
def test_the_pairs_rule_out_all_that_lies_beyond_their_interval(centre, count):
    test, differences = paired(centre, 0.02, count)
    found = test.evidence()
    assert found.low < centre < found.high
    for end, side in ((found.low, 1), (found.high, -1)):
        assert math.isinf(end) or Bet(end, side, differences).won(TAIL)
    assert not test.cleared or found.high <= MARGIN + 1e-9


@pytest.mark.parametrize(
    ("centre", "noise", "count", "suspect"),
    [(0.04, 0.001, 9, True), (0.02, 0.06, 12, True), (0, 0.02, 12, False)],
)
def test_pairs_stay_suspect_while_past_the_bound_or_perhaps_twice_that(
    centre, noise, count, suspect
):
    assert paired(centre, noise, count)[0].is_suspect() == suspect


@pytest.mark.parametrize(("centre", "noise"), [(0, 0.06), (0.3, 0.3)])
def test_a_regression_as_large_as_the_noise_is_not_given_up(centre, noise):
    test, _ = paired(centre, noise, 12)
    assert (test.could_show_in(10), test.could_show_in(20)) == (False, True)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_with_too_few_runs_for_ranks_a_change_needs_what_students_test_needs(count):
    base = around(0, 0.05, count)
    error = statistics.stdev(base) * math.sqrt(2 / count)
    least, reach = stats.t.isf([ALPHA, TAIL], 2 * count - 2) * error
    for factor in (0.99, 1.01):
        found = two_samples.compare(base, [each + factor * least for each in base], ALPHA, MARGIN)
        assert (found.worse, found.high - found.estimate) == (factor > 1, pytest.approx(reach))


def test_five_runs_that_are_all_worse_than_five_others_are_a_regression_however_they_scatter():
    base, candidate = around(0, 0.01, 5), [0.1, 0.11, 0.12, 0.13, 3]
    assert two_samples.compare(base, candidate, ALPHA, MARGIN).regressed(MARGIN)


def test_the_interval_of_the_ranks_reaches_as_far_up_as_down():
    found = two_samples.compare(around(0, 0.01, 7), around(0, 0.02, 9), ALPHA, MARGIN)
    assert found.high == pytest.approx(-found.low)


@pytest.mark.parametrize(("count", "hiccups"), [(8, 1), (10, 2)])
def test_hiccups_in_a_fifth_of_the_baseline_hide_no_slowdown(count, hiccups):
    base = around(0, 0.01, count - hiccups) + [1] * hiccups
    assert two_samples.compare(base, around(0.1, 0.01, count), 1e-4, MARGIN).regressed(MARGIN)


def test_the_spread_of_sessions_excuses_no_more_than_chance_explains():
    measured = Spread(measured=0.02, sessions=20)
    for spread, reach in (
        (Spread(assumed=0.02), stats.norm.isf(ALPHA)),
        (measured, stats.t.isf(ALPHA / 2, measured.freedom)),
    ):
        base, allowed = around(0, 0.001, 10), reach * 0.02 * math.sqrt(2)
        for factor in (0.98, 1.02):
            candidate = [each + factor * allowed for each in base]
            assert two_samples.compare(base, candidate, ALPHA, MARGIN, spread).worse == (factor > 1)


def test_a_change_of_several_steps_is_not_taken_for_one_step_of_a_coarse_timer():
    assert two_samples.compare([0, 0, 0], [0.1, 0.1, 0.12], ALPHA, MARGIN).regressed(MARGIN)


def test_a_large_change_between_equal_readings_is_not_taken_for_one_step():
    assert two_samples.compare([0] * 3, [0.2] * 3, ALPHA, MARGIN).regressed(MARGIN)
