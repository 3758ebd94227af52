import pytest
from mlbench.reports.annotations import annotations
from mlbench.results.check import Place

from tests.reports import samples
from tests.reports.samples import case, run


def test_a_failure_is_pinned_on_its_line_with_its_figures_and_command():
    [note] = annotations(run(case("fine"), samples.diverged()))
    assert (str(note.place), note.level) == ("mlbench.yml:14:5", "error")
    assert note.title == "Failed: infer[model=resnet] on pixel"
    cause, figures, command = note.message.split("\n")
    assert "conv17" in cause
    assert "got 0.8182" in figures
    assert command == "again: mlbench run -k 'infer[model=resnet]'"


def test_a_shared_cause_is_said_once_for_each_line():
    shared = [samples.unauthorized(f"infer[n={n}]") for n in range(50)]
    other = samples.unauthorized("train", place=Place(file="mlbench.yml", line=30))
    assert [(note.place.line, note.title) for note in annotations(run(*shared, other))] == [
        (14, "Lab error: 50 cases on pixel"),
        (30, "Lab error: train on pixel"),
    ]


def test_cases_of_one_line_that_end_differently_say_so():
    logs = enumerate(("in conv", "in pool", "in pool"))
    red = (case(f"train[n={n}]", "failed", "exit code 1", log_head=log) for n, log in logs)
    [note] = annotations(run(*red))
    assert "\nbut train[n=1] and 1 more case: in pool\n" in note.message


def test_the_gravest_come_first():
    kinds = [note.title.split(":")[0] for note in annotations(samples.everything())]
    assert kinds == [
        *("Failed", "Failed", "Lab error"),
        *("Warning", "Flaky", "No baseline", "Expected failure"),
    ]


@pytest.mark.parametrize("place", [{"file": "../x"}, {"file": "a\nb"}, {"file": "a", "line": 0}])
def test_an_impossible_place_is_dropped_and_the_message_kept(place):
    [note] = annotations(run(case("infer", "failed", "broke", place=Place(**place))))
    assert (note.place, note.message.split("\n")[0]) == (None, "broke")


def test_long_text_fits_what_github_shows():
    for note in annotations(samples.hostile("长" * 5000)):
        assert len(note.title) <= 255
        assert len(note.message) <= 4096
