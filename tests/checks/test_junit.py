import shutil

import pytest
from mlbench.base import limits

from tests.checks.finished_run import run_check, shown
from tests.support import cases_of, mlbench, shared_data, write

GOOD = '<testcase classname="a" name="good" time="0.5"/>'
DISABLED = '<testcase classname="a" name="DISABLED_x" status="notrun" result="suppressed"/>'


def judged(tmp_path, xml, exit_code=0, encoding="utf-8", **keys):
    (tmp_path / "report.xml").write_text(xml, encoding=encoding)
    return run_check("junit", {"file": "report.xml"} | keys, tmp_path, exit_code=exit_code)


def suite(*cases, attributes=""):
    return f"<testsuites><testsuite name='s' {attributes}>{''.join(cases)}</testsuite></testsuites>"


def test_a_real_pytest_suite_runs_unchanged_and_its_failure_is_the_cause(tmp_path):
    write(
        tmp_path / "test_suite.py",
        """
        import pytest
        def test_good(): pass
        def test_bad(): assert 1 + 1 == 3
        def test_later(): pytest.skip("no card")
        def test_broken(no_such_fixture): pass
        """,
    )
    write(
        tmp_path / "mlbench.yml",
        """
        version: 1
        stages:
          suite:
            push: test_suite.py
            env: {PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1}
            run: ${{ python }} -m pytest --junitxml report.xml
            checks: [junit: report.xml]
        """,
    )
    assert mlbench("run", cwd=tmp_path).returncode == 1
    case = cases_of(tmp_path)["suite"]
    assert "2 of 3 tests failed; first test_suite.test_bad: assert (1 + 1) == 3" in case["message"]
    assert {test["name"]: test["status"] for test in case["checks"][0]["tests"]} == {
        "test_good": "passed",
        "test_bad": "failed",
        "test_later": "skipped",
        "test_broken": "failed",
    }


@pytest.mark.parametrize(
    ("sample", "statuses", "message"),
    [
        ("skipped-and-disabled", ["passed", "skipped", "skipped"], "1 test passed, 2 skipped"),
        ("two-failures-one-case", ["failed", "passed", "passed"], "first MathTest.Addition"),
    ],
)
def test_googletest_reports_give_each_test_its_status(tmp_path, sample, statuses, message):
    shutil.copyfile(shared_data(f"logs/gtest/{sample}.xml"), tmp_path / "report.xml")
    result = run_check("junit", {"file": "*.xml"}, tmp_path)
    assert [test.status for test in result.tests] == statuses
    assert message in result.message


def test_googletest_marks_skipped_and_disabled_tests_by_attributes_alone(tmp_path):
    skipped = '<testcase classname="" name="later" status="run" result="skipped"/>'
    result = judged(tmp_path, suite(GOOD, skipped, DISABLED))
    assert result.message == "1 test passed, 2 skipped"
    assert [(test.classname, test.message) for test in result.tests[1:]] == [
        ("s", "skipped by the suite"),
        ("a", "disabled"),
    ]


def test_every_failure_of_a_test_is_kept(tmp_path):
    case = '<testcase name="t"><failure message="one"/><failure>two</failure></testcase>'
    assert judged(tmp_path, suite(case)).tests[0].details == "one\n\ntwo"


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (suite(), "no test ran in report.xml: it lists none"),
        (suite(DISABLED), "no test ran in report.xml: 1 skipped or disabled"),
        (suite("<testcase name='t'><skipped/></testcase>"), "no test ran"),
        (suite(GOOD, "<error message='set-up'/>"), "(outside any test): set-up"),
        (suite(GOOD, attributes="failures='2'"), "counts 2 failures but shows no failed test"),
        (suite(GOOD)[:-9], "not well-formed XML"),
        ("", "not well-formed XML"),
        ("<?xml version='1.0' encoding='nonsense'?><testsuite/>", "not well-formed XML"),
        ("<html/>", "not a JUnit report"),
        ('<!DOCTYPE a [<!ENTITY e "x">]>' + suite(GOOD), "document type declaration"),
        ("<testsuite>" * 100, "nested deeper than the limit"),
    ],
)
def test_a_report_that_proves_nothing_fails(tmp_path, xml, message):
    result = judged(tmp_path, xml)
    assert result.status == "failed"
    assert message in result.message


def test_disabled_tests_do_not_count_towards_min_tests(tmp_path):
    assert judged(tmp_path, suite(GOOD, GOOD, DISABLED), min_tests=2).status == "passed"
    assert "only 2 tests ran" in judged(tmp_path, suite(GOOD, GOOD, DISABLED), min_tests=3).message


def test_a_crash_before_the_report_is_named_with_what_is_there(tmp_path):
    write(tmp_path / "other.xml", "")
    result = run_check("junit", "report.xml", tmp_path, exit_code=139)
    assert "ended by SIGSEGV, and no test report matches report.xml" in result.message
    assert "other.xml" in shown(result)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_reads_the_same_in_any_encoding(tmp_path, encoding):
    assert judged(tmp_path, suite(GOOD), encoding=encoding).tests[0].duration_s == 0.5


@pytest.mark.parametrize(("limit", "value"), [("SUITE_TESTS", 2), ("SUITE_XML_BYTES", 50)])
def test_a_report_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    result = judged(tmp_path, suite(GOOD * 3))
    assert (result.status, "the limit" in result.message) == ("failed", True)
