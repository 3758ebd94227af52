import math

import numpy as np
import pytest
from mlbench.metrics.history.findings import findings_of
from mlbench.metrics.history.runs import History
from mlbench.results.metric import MetricResult, Origin

from tests.earlier_runs import case, hour, run

RUNS = np.arange(120)
AFTER = RUNS >= 70


def noisy(seed=0):
    return np.random.default_rng(seed).lognormal(3, 0.008, len(RUNS))


def steps_of(runs):
    return [(step.position, step.ratio) for step in findings_of(History(runs)).steps]


def steps_in(values, handsets=None):
    handsets = ["A"] * len(values) if handsets is None else map(str, handsets)
    cases = (case(value, handset=name) for value, name in zip(values, handsets, strict=True))
    return steps_of(run(number, each) for number, each in enumerate(cases))


def about(position, ratio):
    return pytest.approx(position, abs=1), pytest.approx(ratio, abs=0.012)


TROUBLES = {
    "none": (1, None),
    "outliers": (np.where(np.isin(RUNS, [0, 9, 30, 31, 32, 90, 118, 119]), 1.8, 1), None),
    "drift": (1 + 0.002 * RUNS, None),
    "a warm-up": (1.1 - 0.1 * np.exp(-RUNS / 25), None),
    "waves": (1 + 0.02 * np.sin(RUNS / 12), None),
    "gaps": (np.where((RUNS % 7 == 3) | (abs(RUNS - 30) < 12), math.nan, 1 + RUNS / 600), None),
    "a new handset": (np.where(RUNS >= 40, 1.12, 1), RUNS >= 40),
    "a pool": (1 + 0.06 * (RUNS // 5 % 3), RUNS // 5 % 3),
    "a loan of two runs": (np.where(RUNS >= 118, 1.3, 1), RUNS >= 118),
    "a device farm": (1, RUNS),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_only_a_lasting_change_is_a_step(trouble):
    factors, handsets = TROUBLES[trouble]
    assert steps_in(noisy() * factors, handsets) == []
    assert steps_in(noisy() * factors * np.where(AFTER, 1.05, 1), handsets) == [about(70, 1.05)]


def test_a_level_that_wanders_at_random_has_no_steps_but_shows_a_real_one():
    for seed in range(12):
        values = noisy(seed) * np.exp(
            np.random.default_rng([seed, 1]).normal(0, 0.002, 120).cumsum()
        )
        assert steps_in(values) == []
        assert [at for at, _ in steps_in(values * np.where(AFTER, 1.08, 1))] == [70]


def test_a_small_step_is_found_where_the_noise_is_small_too():
    assert steps_in(noisy() ** 0.25 * np.where(AFTER, 1.01, 1)) == [about(70, 1.01)]


def test_a_change_that_is_taken_back_and_one_in_the_last_three_runs_are_found():
    values = noisy() * np.where(abs(RUNS - 33) < 4, 1.1, 1) * np.where(RUNS >= 117, 0.8, 1)
    assert steps_in(values) == [about(30, 1.1), about(37, 1 / 1.1), about(117, 0.8)]


def test_a_short_history_shows_a_clear_step():
    assert steps_in(noisy()[:10] * np.where(RUNS[:10] >= 5, 1.2, 1)) == [about(5, 1.2)]
    assert steps_in([10, 10.1, 20]) == steps_in([5]) == []


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([7] * 20, []),
        ([0] * 20, []),
        ([1000] * 9 + [1010] * 9, [(9, pytest.approx(1.01))]),
        ([0] * 9 + [3] * 9, [(9, math.inf)]),
        ([4] * 9 + [0] * 9, [(9, 0)]),
        (np.where(np.random.default_rng(0).random(200) < 0.2, 26, 25), []),
    ],
)
def test_counts_and_coarse_timers_are_read_for_what_they_are(values, steps):
    assert steps_in(values) == steps


def test_each_model_of_device_has_its_own_steps():
    models = (
        run(n, case(value * (3 if n % 2 else 1 + 0.1 * (n >= 70)), model=f"M{n % 2}"))
        for n, value in enumerate(noisy())
    )
    [step] = findings_of(History(models)).steps
    assert (step.model, step.position, step.previous, step.worse) == ("M0", 70, 68, True)


def test_the_values_of_cases_that_broke_make_no_step():
    runs = [run(n, case(1, "failed") if n >= 70 else case(v)) for n, v in enumerate(noisy())]
    assert steps_of(runs) == []


def test_runs_are_taken_in_the_order_of_their_commits():
    values = noisy() * np.where(AFTER, 1.05, 1)
    runs = [run(n, case(v), committed=hour(n), started=hour(-n)) for n, v in enumerate(values)]
    assert steps_of(reversed(runs)) == [about(70, 1.05)]


def test_a_result_is_followed_when_its_name_changes():
    def timed(number, value):
        origin = Origin(metric="speed", figure="latency_ms", name="net")
        name = "speed/net" if number >= 70 else "speed"
        metric = MetricResult(name=name, value=value, samples=[value], origin=origin)
        return run(number, case(metrics=[metric]))

    [step] = findings_of(History(map(timed, RUNS.tolist(), noisy() * (1 + AFTER)))).steps
    assert (step.metric.name, step.position) == ("speed/net", 70)
