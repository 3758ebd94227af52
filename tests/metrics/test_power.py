"""Where the pairs go, and what a gate says that it could see."""

import random
import statistics

import pytest

from tests.metrics.driving import series_of, with_logs, with_times
from tests.metrics.test_paired import compare

TIGHT = {"max_regression": "1%"}


def test_two_percent_among_fifty_is_caught_while_unchanged_metrics_stop_early():
    slower = [compare(1.02, seed=seed, spec=TIGHT, family=50) for seed in range(30)]
    same = [compare(1, seed=seed, spec=TIGHT, family=50) for seed in range(30)]
    assert sum(each.status == "failed" for each in slower) >= 27
    assert {each.status for each in same} == {"passed"}
    assert statistics.fmean(len(each.samples) for each in same) < 85


def test_pairs_are_not_spent_on_noise_that_they_could_never_see_through():
    pairs = [len(compare(1, noise=0.3, seed=seed).samples) for seed in range(9)]
    assert statistics.median(pairs) == 60


def test_a_gate_that_blocks_when_inconclusive_is_not_given_up():
    options = {"seed": 3, "paired": {"max_pairs": 150}}
    given_up = compare(1, spec=TIGHT, **options)
    blocking = compare(1, spec=TIGHT | {"inconclusive": "fail"}, **options)
    assert given_up.change.verdict == "inconclusive"
    assert len(given_up.samples) < len(blocking.samples)


def test_an_inconclusive_gate_would_have_caught_what_it_says_it_could_see():
    options = {"noise": 0.1, "paired": {"max_pairs": 30}}
    found = [compare(1, seed=seed, **options) for seed in range(20)]
    assert f"could have seen a change of {found[0].change.detectable - 1:+.1%}" in found[0].message
    seen = statistics.median(each.change.detectable or 1 for each in found)
    caught = [compare(seen, seed=seed, **options).status == "failed" for seed in range(60)]
    assert 0.65 < statistics.fmean(caught) < 0.98
    assert "not have seen a change of any size" in compare(2, paired={"max_pairs": 4}).message


@pytest.mark.parametrize(("factor", "status"), [(1.05, "failed"), (1, "passed")])
def test_iterations_show_a_slowdown_through_the_hiccups_in_their_mean(tmp_path, factor, status):
    def outcome(shown):
        rng = random.Random(0)

        def printed(turn):
            usual = 10 * (factor if turn.variant == "candidate" else 1) * rng.gauss(1, 0.005)
            times = [usual + (rng.expovariate(1 / 30) if n == 3 else 0) for n in range(10)]
            return "".join(f"took {each:.3f}\n" for each in shown(times))

        series = series_of({"pattern": r"took (\S+)", "pick": "mean"}, paired={"max_pairs": 20})
        return with_logs(tmp_path, series, printed)[0].status

    assert outcome(list) == status
    assert outcome(lambda times: [statistics.fmean(times)]) == "passed"


def test_a_device_with_two_speeds_claims_to_see_no_change_that_its_interval_could_not():
    rng, claims = random.Random(0), []
    for seed in range(10):
        series = series_of({"wall_time": True}, paired={"max_pairs": 30}, seed=seed)
        change = with_times(
            series, lambda _: rng.choice([1, 1, 1, 1.2]) * rng.gauss(1, 0.01)
        ).change
        if change.detectable:
            claims.append(change.detectable / (change.ratio / change.low))
    assert claims
    assert min(claims) > 0.999
