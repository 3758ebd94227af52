from pathlib import Path

import pytest
from mlbench.reports.console.summary import print_summary
from mlbench.reports.junit import junit_xml
from mlbench.reports.markdown import summary
from mlbench.reports.sections import section_lines
from mlbench.results.sections import Bar, Bars, Table

from tests.reports import samples


def lines(*sections):
    return list(section_lines(sections, "", 2))


def test_every_text_report_shows_the_sections_of_a_plug_in(capsys):
    result = samples.run(samples.linted())
    print_summary(result, Path("out"))
    for text in (capsys.readouterr().out, summary(result), junit_xml(result)):
        for part in ("frame 1", "scratch  4096", "310 mW", "dsp", "cases/power/power/trace 1.csv"):
            assert part in text


def test_the_console_names_a_file_so_that_it_opens_from_where_the_run_began(capsys):
    print_summary(samples.run(samples.linted()), Path("out"))
    assert "Capture: out/cases/power/power/trace 1.csv" in capsys.readouterr().out


def test_the_profiles_that_the_release_stored_are_sections_too():
    text = junit_xml(samples.run(samples.profiled()))
    assert "MapOp starves" in text
    assert "Conv2D-op1  90 ms" in text


def test_a_long_or_ragged_table_is_cut_and_says_so():
    table = Table(columns=["a"], rows=[[1, 2.5], [], ["x"], ["y"]])
    assert lines(table) == ["  a", "  1  2.5", "", "  … and 2 more lines"]


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf")])
def test_an_amount_without_a_length_has_no_bar(value):
    assert "█" not in lines(Bars(bars=[Bar(label="x", value=value)]))[0]
