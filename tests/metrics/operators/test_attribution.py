import random

import pytest
from mlbench.metrics.operators.attribution import explained
from mlbench.results.metric import Change, MetricResult
from mlbench.results.operators import ProfiledOperator

MODEL = {f"conv{n}": 2.0 for n in range(19)} | {"softmax": 2.0}


def profile(times, rng=None, noise=0.0, on_cpu=()):
    rng = rng or random.Random(0)
    paces = [rng.lognormvariate(0, noise) for _ in range(7)]
    return [
        ProfiledOperator(
            name=name,
            device="CPU" if name in on_cpu else "GPU",
            samples_ms=[ms * pace * rng.lognormvariate(0, noise) for pace in paces],
        )
        for name, ms in times.items()
    ]


def slower(before=40, after=43.9, verdict="slower", **fields):
    change = Change(
        against="paired",
        verdict=verdict,
        ratio=after / before,
        confidence=0.99,
        base_value=before,
        base_samples=[before],
    )
    fields = {"unit": "ms"} | fields
    return MetricResult(name="m", value=after, samples=[after], change=change, **fields)


def named(metric):
    return [(each.name, each.event) for each in metric.change.operators]


def test_a_slowdown_names_its_operator_and_share():
    metric = explained(slower(), profile(MODEL), profile(MODEL | {"softmax": 5.6}))
    assert metric.message == "softmax accounts for 3.6 of the 3.9 ms"
    assert [each.share for each in metric.change.operators] == [pytest.approx(3.6 / 3.9)]


def test_a_rate_is_explained_in_shares():
    metric = slower(25, 20, unit="tokens/s", better="higher")
    metric = explained(metric, profile(MODEL), profile(MODEL | {"softmax": 10}))
    assert metric.message == "softmax accounts for 80% of it"


@pytest.mark.parametrize("pace", [1, 1.1])
def test_noise_and_a_warm_phone_name_nothing_and_hide_nothing(pace):
    rng, warm = random.Random(1), {name: ms * pace for name, ms in MODEL.items()}
    for _ in range(20):
        base = profile(MODEL, rng, 0.05)
        assert named(explained(slower(), base, profile(warm, rng, 0.05))) == []
        planted = profile(warm | {"softmax": 5}, rng, 0.05)
        assert named(explained(slower(), base, planted))[0] == ("softmax", None)


def test_most_operators_can_be_the_cause():
    convolutions = {f"conv{n}": 2.4 for n in range(12)}
    metric = explained(slower(40, 44.8), profile(MODEL), profile(MODEL | convolutions))
    assert {name for name, _ in named(metric)} == set(convolutions)


def test_operators_that_appeared_vanished_or_left_the_accelerator_are_told_apart():
    base = profile(MODEL | {"fused": 1, "pad_7": 0.5})
    now = MODEL | {"softmax": 5, "cast": 1.9, "pad_8": 0.5}
    metric = explained(slower(), base, profile(now, on_cpu=["softmax"]))
    events = [("softmax", "left-accelerator"), ("cast", "appeared"), ("fused", "vanished")]
    assert named(metric) == events
    assert metric.message.startswith("softmax (now on the CPU) and cast (new) account for all")


@pytest.mark.parametrize("metric", [slower(verdict="inconclusive"), slower(unit="MiB")])
def test_only_a_proven_loss_of_time_is_explained(metric):
    assert explained(metric, profile(MODEL), profile(MODEL | {"softmax": 9})) == metric
