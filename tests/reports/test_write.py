import re
import resource

import pytest
from mlbench.reports.annotations import annotations
from mlbench.reports.console.summary import print_summary
from mlbench.reports.write import write_reports

from tests.reports import samples, scenes
from tests.reports.samples import TOKEN, case, run


@pytest.fixture
def every_report(tmp_path, capsys):
    def render(result):
        assert write_reports(result, tmp_path, history=[result]) == []
        print_summary(result, tmp_path)
        files = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
        assert sorted(files) == ["junit.xml", "report.html", "summary.md"]
        return files | {"console": capsys.readouterr().out, "notes": str(annotations(result))}

    return render


@pytest.mark.parametrize("others", [[], [case("bad", "failed")]], ids=["alone", "with a failure"])
def test_a_missing_shard_is_red_in_every_report(every_report, others):
    reports = every_report(run(case(), *others, status="failed", message="shard 2 is missing"))
    assert all("shard 2 is missing" in text for text in reports.values())
    assert "<failure" in reports.pop("junit.xml")
    assert all("Failed" in text for text in reports.values())


@pytest.mark.parametrize(
    ("item", "word"), [(samples.flaky(), "flaky"), (case(expected_failure="bug 7"), "bug 7")]
)
def test_a_flagged_pass_shows_in_every_report(every_report, item, word):
    assert all(word in text for text in every_report(run(item)).values())


def test_an_expected_failure_still_says_what_was_found(every_report):
    known = case(message="first divergence at conv3", expected_failure="driver bug")
    assert all("first divergence at conv3" in text for text in every_report(run(known)).values())


@pytest.mark.parametrize("padding", [0, 25, 185, 285, 985])
def test_no_part_of_a_token_is_in_any_report_wherever_text_is_cut(
    every_report, monkeypatch, padding
):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    split_by_colour = f"{TOKEN[:2]}\x1b[0m{TOKEN[2:]}"
    reports = every_report(samples.hostile(f"{'x' * padding}{TOKEN} {split_by_colour}"))
    assert [name for name, text in reports.items() if TOKEN[4:10] in text] == []


@pytest.mark.parametrize("number", [float("nan"), float("inf"), -1.0, 1e308])
def test_absurd_numbers_cost_no_report(every_report, number):
    timed = case(duration_s=number, metrics=[samples.metric("slower", number)])
    reports = every_report(run(timed, timed, duration_s=number))
    assert "Passed: 2 cases" in reports["summary.md"]


def test_a_report_that_cannot_be_written_does_not_stop_the_others(tmp_path):
    (tmp_path / "junit.xml").mkdir()
    [warning] = write_reports(run(case()), tmp_path)
    assert "junit.xml could not be written: Is a directory" in warning
    assert (tmp_path / "report.html").is_file()
    assert (tmp_path / "summary.md").is_file()


def test_a_green_report_of_an_earlier_run_does_not_outlive_a_full_disk(tmp_path):
    write_reports(run(case()), tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        warnings = write_reports(run(case(status="failed")), tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(warnings) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["junit.xml", "summary.md"]


def test_every_report_says_what_is_new_which_operator_slowed_and_who_is_quarantined(every_report):
    for name, text in every_report(scenes.slowdown()[0]).items():
        assert "softmax (SOFTMAX) left the accelerator, and accounts for 92%" in text, name
        assert "commit 41d7be03a6 on pixel-2" in text, name
        assert "pixel-3" in text, name
        assert re.search(r'\(new\)|"new"', text), name


def test_every_report_names_the_culprit_of_a_replay(every_report):
    assert all("conv4 (Conv): 310 times" in t for t in every_report(scenes.replayed()).values())
