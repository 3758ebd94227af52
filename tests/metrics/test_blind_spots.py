"""A gate does not say `unchanged` of what it cannot see."""

import itertools

import pytest
from mlbench.metrics.warnings import doubt

from tests.metrics.driving import baseline_of, series_of, with_logs

AVG = {"pattern": r"avg (\S+)", "max_regression": "3%"}
STEADY = ["10.00", "10.02", "10.01"]


@pytest.fixture(params=["paired", "stored"])
def gate(request, tmp_path):
    """Each side prints its numbers in turn, over and over."""

    def run(base, candidate, form="avg {}", source=AVG, **keys):
        sides = {"base": itertools.cycle(base), "candidate": itertools.cycle(candidate)}

        def metric(side, **options):
            series = series_of(source | keys, **options)
            return with_logs(
                tmp_path, series, lambda t: form.format(next(sides[t.variant or side]))
            )[0]

        if request.param == "paired":
            return metric(None, paired={"warmup": 0})
        return metric("candidate", repeat=30, baseline=baseline_of(metric("base", repeat=30)))

    return run


@pytest.mark.parametrize(
    ("base", "candidate", "keys", "said"),
    [
        (STEADY, [*STEADY, "50.00"], {}, "minority of the runs"),
        (STEADY, [*STEADY * 3, "50.00"], {}, "minority of the runs"),
        (STEADY, [*["9.50"] * 5, "50.00"], {}, "minority of the runs"),
        (STEADY, [*["10.20"] * 5, "50.00"], {}, "minority of the runs"),
        ([*STEADY, "20.00"], [*STEADY, "90.00"], {}, "minority of the runs"),
        (STEADY, [*STEADY * 2, "2.00"], {"better": "higher"}, "minority of the runs"),
        (["4"], ["4", "4", "4", "5"], {}, "minority of the runs"),
        (["2"], ["2"], {}, "steps of 50.0%"),
        (["0.3"], ["0.3"], {}, "steps of 33.3%"),
        (["20"], ["20"], {"better": "higher"}, "steps of 5.0%"),
        ([*["40.000"] * 9, "30.000"], ["40.000"] * 9 + ["30.000"], {}, "steps of 25.0%"),
    ],
)
def test_stalls_and_a_coarse_timer_leave_the_gate_inconclusive(gate, base, candidate, keys, said):
    metric = gate(base, candidate, **keys)
    assert (metric.change.verdict, metric.status) == ("inconclusive", "passed")
    assert said in doubt(metric)
    assert metric.change.runs_needed is None
    blocked = gate(base, candidate, inconclusive="fail", **keys)
    assert (blocked.status, said in blocked.message) == ("failed", True)


@pytest.mark.parametrize(
    ("base", "candidate", "keys", "verdict"),
    [
        (STEADY, STEADY, {}, "unchanged"),
        (["2.00"], ["2.00"], {}, "unchanged"),
        (["2", "2.01"], ["2", "2.01"], {}, "unchanged"),
        (["20"], ["20"], {"max_regression": "6%"}, "unchanged"),
        (["12345"], ["12345"], {"max_regression": "0%"}, "unchanged"),
        (["8"], ["8"], {"unit": "bytes"}, "unchanged"),
        (["4"], ["2"], {}, "faster"),
        (["2"], ["4"], {}, "slower"),
    ],
)
def test_a_gate_that_can_see_gives_its_verdict(gate, base, candidate, keys, verdict):
    metric = gate(base, candidate, **keys)
    assert (metric.change.verdict, doubt(metric)) == (verdict, "")
    assert metric.status == ("failed" if verdict == "slower" else "passed")


@pytest.mark.parametrize(
    ("source", "form"),
    [
        ({"query": "ms"}, '{{"ms": {}}}'),
        ({"runtime": "ncnn"}, "a min = 1 max = 9 avg = {}"),
        ({"runtime": "litert"}, "timings in us: Warmup: 1, Init: 1, no stats: {}"),
    ],
)
def test_every_source_knows_how_finely_it_printed(gate, source, form):
    source |= {"max_regression": "3%"}
    assert gate(["2"], ["2"], form, source).change.verdict == "inconclusive"
    assert gate(["2.01"], ["2.01"], form, source).change.verdict == "unchanged"


def test_pairs_that_mostly_tie_give_a_verdict(tmp_path):
    times = itertools.cycle("4445")
    series = series_of(AVG, paired={"warmup": 0}, repeat=40)
    printed = lambda turn: f"avg {4 if turn.variant == 'base' else next(times)}"  # noqa: E731
    assert with_logs(tmp_path, series, printed)[0].change.verdict == "inconclusive"


def test_a_change_of_many_steps_is_blamed_on_too_few_pairs_and_not_on_the_timer(tmp_path):
    series = series_of(AVG, paired={"warmup": 0, "max_pairs": 3})
    printed = lambda turn: f"avg {10 if turn.variant == 'base' else 100}"  # noqa: E731
    warning = doubt(with_logs(tmp_path, series, printed)[0])
    assert "too few runs for its gate ever to fail. Raise `max_pairs`" in warning
    assert "very same number" not in warning
