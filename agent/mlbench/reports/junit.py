"""JUnit XML. junit-xml builds the elements, and a pass of ours mends and completes them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from junit_xml import TestCase, TestSuite

from mlbench.base.secrets import masked
from mlbench.base.spec import Status
from mlbench.base.text import printable
from mlbench.reports import evidence, findings
from mlbench.reports.sections import section_lines
from mlbench.reports.verdict import OUTCOME_WORDS, run_fault, run_status
from mlbench.results.check import SuiteTest
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

Properties = dict[str, str]
_SECTION_LINES = 50
_BATCH = 200  # cases in memory as XML at one time


@dataclass(frozen=True)
class _Suite:
    name: str
    cases: Sequence[CaseResult]


def junit_xml(result: RunResult, strict: bool = False) -> str:
    """`strict` gives one bare suite, which the schemas of Jenkins and Surefire both accept."""
    return "".join(junit_pieces(result, strict))


def junit_pieces(result: RunResult, strict: bool = False) -> Iterator[str]:
    cases = [*result.cases, *_run_as_case(result)]
    yield '<?xml version="1.0" encoding="utf-8"?>\n'
    if strict:
        yield from _suite_pieces(_Suite(result.name, cases), result, strict)
        return
    yield _opening(Element("testsuites", {"name": result.name, **_totals(cases)}))
    for stage, members in findings.grouped(cases, lambda case: case.stage).items():
        yield from _suite_pieces(_Suite(stage, members), result, strict)
    yield "</testsuites>\n"


def _run_as_case(result: RunResult) -> list[CaseResult]:
    """Readers judge by test cases alone, so a fault of the whole run needs one."""
    fault = run_fault(result)
    case = CaseResult(id="the whole run", stage="mlbench", status=run_status(result), message=fault)
    return [case] if fault else []


def _suite_pieces(suite: _Suite, result: RunResult, strict: bool) -> Iterator[str]:
    properties = _suite_properties(suite, result, strict)
    element = TestSuite(suite.name, properties=properties).build_xml_doc()
    del element.attrib["disabled"]  # no schema knows it
    element.attrib.update(_totals(suite.cases))
    element.set("skipped", str(_statuses(suite.cases)["skipped"]))
    if result.started and not strict:
        element.set("timestamp", result.started)
    yield _opening(element)
    for start in range(0, len(suite.cases), _BATCH):
        batch = Element("batch")
        for case in suite.cases[start : start + _BATCH]:
            batch.extend(_case_elements(case, strict))
        yield _serialized(batch).removeprefix("<batch>").removesuffix("</batch>")
    yield "</testsuite>\n"


def _statuses(cases: Sequence[CaseResult]) -> Counter[Status]:
    counts = Counter(case.status for case in cases)
    counts.update(test.status for case in cases for test in _inner_tests(case))
    return counts


def _totals(cases: Sequence[CaseResult]) -> dict[str, str]:
    counts = _statuses(cases)
    return {
        "tests": str(counts.total()),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "time": _seconds(sum(case.duration_s for case in cases)),
    }


def _seconds(duration: float) -> str:
    return f"{abs(duration) if math.isfinite(duration) else 0:.3f}"


def _inner_tests(case: CaseResult) -> Iterator[SuiteTest]:
    """The tests of its `junit` checks. They must not redden a case that was meant to fail."""
    for check in case.checks:
        for test in check.tests:
            if not case.red and test.status in ("failed", "error"):
                message = f"expected failure: {case.expected_failure or test.message}"
                yield test.model_copy(update={"status": "skipped", "message": message})
            else:
                yield test


def _case_elements(case: CaseResult, strict: bool) -> list[Element]:
    notes = [*findings.flags_of(case), *(f"warning: {w}" for w in findings.case_warnings(case))]
    if len(case.attempts) > 1:
        notes += [f"attempt {number}: {text}" for number, text in _attempts(case)]
        logs = enumerate(evidence.attempt_logs(case), 1)
        notes += [f"log of attempt {number}: {path}" for number, path in logs if path]
    sections = [each for check in case.checks for each in check.shown_sections()]
    notes += section_lines([*sections, *case.sections], case.dir, _SECTION_LINES)
    own = TestCase(case.id, case.stage, stdout=findings.log_excerpt(case), stderr="\n".join(notes))
    if case.place and not strict:
        own.file, own.line = case.place.file, case.place.line
    if case.status != "passed":
        code = case.cause.code if case.cause else None
        _mark(own, case.status, findings.reason(case), _explanation(case), code)
    tests, durations = [own], [case.duration_s]
    for test in _inner_tests(case):
        inner = TestCase(test.name, f"{case.id}.{test.classname}".removesuffix("."))
        _mark(inner, test.status, test.message, test.details, None)
        tests.append(inner)
        durations.append(test.duration_s)
    elements: list[Element] = list(TestSuite("", tests).build_xml_doc())
    for element, duration in zip(elements, durations, strict=True):
        element.set("time", _seconds(duration))  # junit-xml leaves out a time of zero
        element.tail = "\n"
        for skipped in element.findall("skipped"):
            del skipped.attrib["type"]  # Surefire's schema refuses it
    _add_flaky_failures(elements[0], case)
    if not strict:
        _add_properties(elements[0], _case_properties(case))
    return elements


def _mark(test: TestCase, status: Status, message: str, text: str, code: str | None) -> None:
    message = message or OUTCOME_WORDS[status]  # with no message, junit-xml writes a pass
    if status == "failed":
        test.add_failure_info(message, text, code)
    elif status == "error":
        test.add_error_info(message, text, code)
    elif status == "skipped":
        test.add_skipped_info(message)


def _explanation(case: CaseResult) -> str:
    lines = [findings.reason(case), *evidence.evidence(case), evidence.remedy(case)]
    lines += evidence.exhibits(case, 5)
    labelled = {"device": case.device, "again": case.again}
    lines += [f"{label}: {value}" for label, value in labelled.items() if value]
    return "\n".join(filter(None, lines))


def _attempts(case: CaseResult) -> Iterator[tuple[int, str]]:
    for number, attempt in enumerate(case.attempts, 1):
        text = f"{OUTCOME_WORDS[attempt.status]} on {attempt.device}: {attempt.message}"
        yield number, text.removesuffix(": ")


def _add_flaky_failures(element: Element, case: CaseResult) -> None:
    """Surefire's way to flag a flaky pass, which Jenkins and most reporters understand."""
    if case.flaky and case.status == "passed":
        failures = [attempt for attempt in case.attempts if attempt.status == "failed"]
        for index, attempt in enumerate(failures):
            flaky = Element("flakyFailure", message=attempt.message, type=attempt.code or "failure")
            SubElement(flaky, "stackTrace").text = f"on {attempt.device}: {attempt.message}"
            element.insert(index, flaky)


def _add_properties(element: Element, properties: Properties) -> None:
    if properties:
        holder = Element("properties")
        for name, value in properties.items():
            SubElement(holder, "property", name=name, value=value)
        element.insert(0, holder)


def _suite_properties(suite: _Suite, result: RunResult, strict: bool) -> Properties:
    found = {
        "mlbench.version": result.mlbench_version,
        "run.commit": result.commit,
        "run.message": result.message,
        "run.quarantined": ",".join(each.device for each in result.quarantined),
        "run.shard": f"{result.shard.index}/{result.shard.count}" if result.shard else "",
    }
    for device, case in {case.device: case for case in suite.cases if case.facts}.items():
        for name, value in case.facts or ():
            found[f"device.{device}.{name}"] = value if isinstance(value, str) else ",".join(value)
    if strict:  # neither schema lets a test case have properties
        for case in suite.cases:
            own = _case_properties(case)
            found |= {f"{case.id}.{name}": value for name, value in own.items()}
    return {name: value for name, value in found.items() if value}


def _case_properties(case: CaseResult) -> Properties:
    found = {"device": case.device or "", "device.model": case.facts.model if case.facts else ""}
    found["tags"] = ",".join(case.tags)
    found["since"] = case.since or ""
    found["flaky"] = "true" if case.flaky else ""
    found["cached"] = case.cached
    found["expected_failure"] = case.expected_failure
    if len(case.attempts) > 1:
        found["attempts"] = str(len(case.attempts))
        found |= {f"attempt.{number}": text for number, text in _attempts(case)}
    for metric in case.metrics:
        found |= _metric_properties(metric)
    return {name: value for name, value in found.items() if value}


def _metric_properties(metric: MetricResult) -> Properties:
    name = f"metric.{metric.name}"
    found = {
        name: repr(metric.value),
        f"{name}.unit": metric.unit,
        f"{name}.no_baseline": metric.no_baseline,
    }
    if change := metric.change:
        figures = {"base": change.base_value, "ratio": change.ratio}
        bounds = {"low": change.low, "high": change.high}
        found[f"{name}.verdict"] = change.verdict
        found |= {f"{name}.{k}": repr(v) for k, v in (figures | bounds).items() if v is not None}
    return found


def _opening(element: Element) -> str:
    """The element without its end tag, so that children can be streamed after it."""
    element.text = "\n"
    return _serialized(element).removesuffix(f"</{element.tag}>").removesuffix("\n") + "\n"


def _serialized(root: Element) -> str:
    """The one place where text becomes XML. XML 1.0 cannot hold control characters at all."""
    for element in root.iter():
        if element.text:
            element.text = printable(element.text)
        for name, value in element.items():
            if not value.isprintable():
                element.set(name, printable(value))
    return masked(ElementTree.tostring(root, encoding="unicode"))
