import pytest
from mlbench.reports.html.trends import Trends
from mlbench.results.metric import Origin

from tests.reports import samples, scenes
from tests.reports.samples import case, run


@pytest.mark.parametrize(
    ("changed", "order"),
    [
        ({"commit": "c0ffee0001"}, [1, 4, 2, 3]),
        ({"committed": "2026-03-02T12:00:00Z"}, [1, 2, 4, 3]),
    ],
    ids=["a rerun", "an older commit"],
)
def test_a_trend_is_in_the_order_of_commits_and_not_of_runs(changed, order):
    *history, last = scenes.series(1, 2, 3, 4)
    last = last.model_copy(update=changed)
    [(_, points)] = Trends(last, history).of(last.cases[0], last.cases[0].metrics[0])
    assert [value for _, value in points] == order


def test_a_trend_follows_a_result_whose_name_has_changed():
    def timed(name, day):
        measured = samples.metric(
            name=name, origin=Origin(metric="speed", figure="decode"), value=day
        )
        return run(case(metrics=[measured]), started=f"2026-03-0{day}")

    now = timed("speed.decode", 2)
    [(_, points)] = Trends(now, [timed("speed", 1)]).of(now.cases[0], now.cases[0].metrics[0])
    assert points == [(0, 1), (1, 2)]
