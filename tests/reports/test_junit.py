import re

import junitparser
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from mlbench.reports.comparison import as_run
from mlbench.reports.junit import junit_xml
from mlbench.results.check import CheckResult, SuiteTest

from tests.reports import samples
from tests.reports.samples import case, run
from tests.support import shared_data

both_forms = pytest.mark.parametrize("strict", [False, True], ids=["default", "strict"])


def suites(result, strict=False):
    return list(junitparser.JUnitXml.fromstring(junit_xml(result, strict).encode()))


def read_back(result, strict=False):
    return {test.name: test for suite in suites(result, strict) for test in suite}


def kinds(test):
    return [type(each).__name__ for each in test.result]


def tree(result, strict=False):
    return etree.fromstring(junit_xml(result, strict).encode())


def properties(element):
    return {each.get("name"): each.get("value") for each in element.findall("properties/property")}


def with_suite(status, *tests, **fields):
    check = CheckResult(kind="junit", status=status, message="ran", tests=list(tests))
    return case("unit", status, checks=[check], **fields)


@both_forms
def test_each_status_is_its_own_element_even_with_no_message(strict):
    statuses = {"passed": [], "failed": ["Failure"], "error": ["Error"], "skipped": ["Skipped"]}
    tests = read_back(run(*(case(status, status) for status in statuses)), strict)
    assert {name: kinds(test) for name, test in tests.items()} == statuses


@both_forms
def test_the_totals_agree_with_the_test_cases(strict):
    root = tree(samples.everything(), strict)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error"}
    for element in root.iter("testsuites", "testsuite"):
        for attribute, tag in counted.items():
            assert int(element.get(attribute)) == len(element.findall(f".//{tag}"))
    assert sum(int(suite.get("skipped")) for suite in root.iter("testsuite")) == 2


@pytest.mark.parametrize("schema", ["junit-10.xsd", "surefire-test-report.xsd"])
def test_the_strict_form_passes_the_schema(schema):
    validator = etree.XMLSchema(etree.parse(shared_data(f"ci/{schema}")))
    odd_times = run(*(case(duration_s=time) for time in (0, 1e-9, -1, 123456.789, float("nan"))))
    for result in (samples.everything(), samples.hostile(), odd_times, run(), run(status="error")):
        validator.assertValid(tree(result, strict=True))


def test_the_strict_form_has_only_what_jenkins_and_surefire_both_know():
    allowed = {
        "testsuite": {"name", "tests", "failures", "errors", "skipped", "time"},
        "testcase": {"name", "classname", "time"},
        "property": {"name", "value"},
        "skipped": {"message"},
        **{tag: {"message", "type"} for tag in ("failure", "error", "flakyFailure")},
        **{tag: set() for tag in ("properties", "stackTrace", "system-out", "system-err")},
    }
    order = ["failure", "flakyFailure", "skipped", "error", "system-out", "system-err"]
    odd_times = run(*(case(duration_s=time) for time in (0, 1e-9, -1, 123456.789, float("nan"))))
    for result in (samples.everything(), samples.hostile(), odd_times, run(), run(status="error")):
        root = tree(result, strict=True)
        assert (root.tag, set(root.attrib)) == ("testsuite", allowed["testsuite"])
        assert all(set(element.attrib) <= allowed[element.tag] for element in root.iter())
        for test in root.iter("testcase"):
            assert re.fullmatch(r"\d+\.\d{3}", test.get("time"))
            assert [each.tag for each in test] == sorted((e.tag for e in test), key=order.index)


@both_forms
def test_a_log_with_colours_nul_and_invalid_utf8_is_read_back(strict):
    noisy = case(log_head="\x1b[31mred\x1b[0m \x00 \udc80 ]]> 模型", log_tail="end")
    noisy = noisy.model_copy(update={"log_omitted_bytes": 5000})
    assert read_back(run(noisy), strict)["infer"].system_out == (
        "red \\x00 \\udc80 ]]> 模型\n[… 5,000 bytes left out …]\nend"
    )


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_leaves_a_failure_a_failure(text):
    red = case().model_copy(update={"id": text, "status": "failed", "message": text})
    assert [kinds(test) for test in read_back(run(red)).values()] == [["Failure"]]


def test_a_failure_gives_its_cause_figures_place_and_command():
    test = tree(run(samples.diverged())).find(".//testcase")
    assert (test.get("file"), test.get("line")) == ("mlbench.yml", "14")
    failure = test.find("failure")
    assert failure.get("message") == "first divergence at conv17 (Conv), whose inputs match"
    assert "expected 0.4182, got 0.8182" in failure.text
    assert "again: mlbench run -k 'infer[model=resnet]'" in failure.text


def test_devices_metrics_and_flags_are_properties():
    timed = case(facts=samples.PIXEL, metrics=[samples.metric("faster", 0.5)])
    root = tree(run(timed, case("known", expected_failure="driver bug"), samples.flaky()))
    assert properties(root[0])["device.pixel.soc"] == "Tensor G3"
    timed, known, flaky = map(properties, root.iter("testcase"))
    assert (timed["device.model"], timed["metric.latency"]) == ("Pixel 8", "10.0")
    assert (timed["metric.latency.ratio"], timed["metric.latency.verdict"]) == ("0.5", "faster")
    assert known["expected_failure"] == "driver bug"
    assert (flaky["flaky"], flaky["attempt.1"]) == ("true", "failed on pixel: exit code 1")


def test_the_strict_form_keeps_a_cases_properties_in_the_suite():
    root = tree(run(case(metrics=[samples.metric()]), samples.flaky()), strict=True)
    assert properties(root)["infer.metric.latency"] == "20.0"
    assert root.find("testcase/flakyFailure").get("message") == "exit code 1"


@both_forms
def test_each_test_of_a_suite_is_a_test_case(strict):
    good = SuiteTest(name="adds", classname="Ops", status="passed", duration_s=0.25)
    bad = SuiteTest(name="pools", classname="Ops", status="failed")
    tests = read_back(run(with_suite("failed", good, bad)), strict)
    assert [kinds(test) for test in tests.values()] == [["Failure"], [], ["Failure"]]
    assert (tests["adds"].classname, tests["adds"].time) == ("unit.Ops", 0.25)


def test_the_tests_of_an_expected_failure_do_not_make_the_file_red():
    bad = SuiteTest(name="pools", status="failed")
    tests = read_back(run(with_suite("passed", bad, expected_failure="driver bug")))
    assert tests["pools"].result[0].message == "expected failure: driver bug"
    assert kinds(tests["pools"]) == ["Skipped"]


def test_no_case_is_lost_between_batches():
    names = [f"infer[n={number}]" for number in range(450)]
    assert list(read_back(run(*map(case, names)))) == names


def test_a_lone_comparison_is_one_test_case():
    tests = read_back(as_run(samples.comparison(), "golden against out"))
    assert "conv17" in tests["golden against out"].result[0].message
