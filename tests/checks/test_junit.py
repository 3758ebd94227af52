import os
import shutil
import subprocess
import sys

import pytest
from mlbench.base import limits

from tests.checks.finished_run import run_check, shown
from tests.support import cases_of, mlbench, require, shared_data, write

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


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (suite(GOOD, attributes="tests='2'"), "counts 2 tests but lists 1"),
        (f"<testsuites tests='9'><testsuite>{GOOD}</testsuite></testsuites>", "counts 9 tests"),
        (f"<testsuites>{suite(GOOD, GOOD)}<testsuite tests='1'/></testsuites>", "but lists 0"),
        (suite(GOOD, DISABLED, attributes="tests='3' disabled='1'"), "counts 3 tests but lists 2"),
        (suite(GOOD, attributes="tests='1' skipped='1'"), "counts 1 skipped but marks 0"),
        (suite(GOOD, attributes="errors='1'"), "counts 1 failure"),
        *(
            (suite(GOOD, f"<testcase name='t' {key}='{mark}'/>"), f'marks it "{mark.lower()}"')
            for key in ("status", "result")
            for mark in ("fail", "FAILED", "timeout")
        ),
        (suite(GOOD, "<testcase time='0.000'/>"), "interrupted"),
        (suite(GOOD, "<all><testcase name='t'><error/></testcase></all>"), "1 of 2 tests failed"),
        (suite("<testcase name='t'><skipped/><error message='teardown'/></testcase>"), "teardown"),
    ],
)
def test_a_report_that_lacks_or_marks_a_test_fails(tmp_path, xml, message):
    result = judged(tmp_path, xml)
    assert (result.status, message in result.message) == ("failed", True), result.message


@pytest.mark.parametrize(
    "xml",
    [
        suite(GOOD, attributes="tests='3' skipped='1' disabled='1'"),
        suite(GOOD, attributes="tests='40' hostname='tbd'"),
        suite(GOOD, attributes="tests='40' doctest_version='2.4.11'"),
        suite("<testcase classname='c.global' name='t' status='run'/>", attributes="tests='40'"),
        suite(GOOD).replace("<testsuites>", "<testsuites xmlns='urn:example'>"),
    ],
)
def test_a_whole_report_passes_in_each_tools_dialect(tmp_path, xml):
    result = judged(tmp_path, xml)
    assert (result.message, result.warnings) == ("1 test passed", [])


def test_the_counts_can_be_left_unchecked(tmp_path):
    assert (
        judged(tmp_path, suite(GOOD, attributes="tests='9'"), check_counts=False).status == "passed"
    )


def test_a_failure_that_catch2_allows_is_a_skip(tmp_path):
    note = "<skipped message='TEST_CASE tagged with !mayfail'/>"
    result = judged(tmp_path, suite(GOOD, f"<testcase name='t'>{note}<failure/></testcase>"))
    assert (result.status, result.message) == ("passed", "1 test passed, 1 skipped")


@pytest.mark.parametrize(("declared", "saved"), [("UTF-8", "utf-16"), ("utf-16", "utf-8")])
def test_a_report_may_keep_the_declaration_of_another_encoding(tmp_path, declared, saved):
    xml = f"<?xml version='1.0' encoding='{declared}'?>" + suite("<testcase name='é'/>")
    assert judged(tmp_path, xml, encoding=saved).tests[0].name == "é"


def test_a_test_that_a_real_ctest_could_not_start_fails_and_its_skips_do_not(tmp_path):
    require(shutil.which("ctest"), "ctest")
    tests = """
        add_test(good true)
        add_test(unbuilt ./unbuilt)
        add_test(skips false)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
        add_test(off true)
        set_tests_properties(off PROPERTIES DISABLED 1)
    """
    write(tmp_path / "CTestTestfile.cmake", tests)
    subprocess.run(["ctest", "--output-junit", "r.xml"], cwd=tmp_path, capture_output=True)
    result = run_check("junit", "r.xml", tmp_path)
    assert [test.status for test in result.tests] == ["passed", "failed", "skipped", "skipped"]
    assert "unbuilt: not run: Unable to find executable" in result.message


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("pytest.exit('enough', returncode=0)", "failed", "interrupted"),
        ("with subtests.test(): pass", "passed", "2 tests passed"),
    ],
)
def test_a_real_pytest_that_stops_early_fails_and_subtests_do_not(tmp_path, body, status, said):
    write(
        tmp_path / "test_a.py", f"import pytest\ndef test_a(): pass\ndef test_b(subtests):\n {body}"
    )
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--junitxml", "r.xml"]
    log = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    result = run_check("junit", "r.xml", tmp_path, log)
    assert (result.status, said in result.message, result.warnings) == (status, True, [])


@pytest.mark.parametrize(
    ("log", "status"),
    [
        ("", "failed"),
        ("==== 3 passed in 0.12s ====", "failed"),
        ("1 passed, 2 xfailed in 0.12s", "failed"),
        ("==== 1 passed, 4 warnings in 62.50s (0:01:02) ====", "passed"),
        ("\x1b[32m1 passed\x1b[0m, 1 skipped, 1 subtests passed in 0.06s", "passed"),
    ],
)
def test_a_short_report_of_pytest_passes_only_if_its_log_counts_alike(tmp_path, log, status):
    write(tmp_path / "r.xml", f"<testsuites name='pytest tests' tests='3'>{GOOD}</testsuites>")
    assert run_check("junit", "r.xml", tmp_path, log).status == status


@pytest.mark.parametrize(
    ("mark", "reason", "status"),
    [
        ("notrun", "Required Files Missing", "failed"),
        ("notrun", "Fixture dependency failed", "failed"),
        ("notrun", "SKIP_REGULAR_EXPRESSION_MATCHED", "skipped"),
        ("run", "no card", "skipped"),
    ],
)
def test_only_a_skip_on_purpose_is_a_skip(tmp_path, mark, reason, status):
    case = f"<testcase name='t' status='{mark}'><skipped message='{reason}'/></testcase>"
    test = judged(tmp_path, suite(case)).tests[0]
    assert (test.status, reason in test.message) == (status, True)


def test_a_document_type_is_refused_even_without_entities(tmp_path):
    assert "document type" in judged(tmp_path, "<!DOCTYPE a>" + suite(GOOD)).message
