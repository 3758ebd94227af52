"""A good report does not cover for a bad one beside it."""

import pytest
from mlbench.base import limits

from tests.checks.finished_run import run_check
from tests.support import write

GOOD = '<testcase name="good"/>'
NAMES = ["a.xml", "b.xml", "c.xml"]


def suite(cases, attributes=""):
    return f"<testsuite {attributes}>{cases}</testsuite>"


@pytest.mark.parametrize("file", ["*.xml", NAMES], ids=["glob", "list"])
@pytest.mark.parametrize("bad", NAMES)
@pytest.mark.parametrize(
    ("xml", "said"),
    [
        (suite("<testcase name='t'><failure/></testcase>"), "1 of 3 tests failed"),
        (suite("<testcase name='t'><skipped/></testcase>"), "no test ran in {}"),
        (suite(GOOD, "tests='2'"), "{} counts 2 tests but lists 1"),
    ],
    ids=["failed", "idle", "short"],
)
def test_each_report_is_judged(tmp_path, file, bad, xml, said):
    for name in NAMES:
        write(tmp_path / name, xml if name == bad else suite(GOOD))
    result = run_check("junit", {"file": file}, tmp_path)
    assert (result.status, said.format(bad) in result.message) == ("failed", True), result.message


def test_the_limit_on_tests_counts_all_reports_together(tmp_path, monkeypatch):
    for name in NAMES:
        write(tmp_path / name, suite(GOOD))
    for limit, status in ((3, "passed"), (2, "failed")):
        monkeypatch.setattr(limits, "SUITE_TESTS", limit)
        assert run_check("junit", "*.xml", tmp_path).status == status


def test_a_test_that_could_not_start_fails_with_its_reason_as_text(tmp_path):
    case = "<testcase name='t' status='notrun'><skipped>Unable to find it</skipped></testcase>"
    write(tmp_path / "a.xml", suite(GOOD + case))
    result = run_check("junit", "a.xml", tmp_path)
    assert (result.status, "not run: Unable to find it" in result.message) == ("failed", True)


def test_a_count_that_makes_no_sense_excuses_no_missing_test(tmp_path):
    for count in ("-1", "none", "inf"):
        write(tmp_path / "a.xml", suite(GOOD, f"tests='2' disabled='{count}'"))
        assert "counts 2 tests but lists 1" in run_check("junit", "a.xml", tmp_path).message


@pytest.mark.parametrize("word", ["xpassed", "xfailed"])
def test_tests_that_may_fail_count_among_those_that_pytest_must_list(tmp_path, word):
    write(tmp_path / "a.xml", suite(GOOD, "name='pytest tests' tests='3'"))
    assert run_check("junit", "a.xml", tmp_path, f"2 passed, 1 {word} in 0.1s").status == "failed"
