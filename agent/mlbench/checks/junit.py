"""The `junit` check: the tests of a suite that ran on the device, from its XML report."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, model_validator

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.globs import WorkPath, matching
from mlbench.base.spec import OneOrMore, Status
from mlbench.base.text import format_size, one_line, plural, printable
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.checks.ending import ending
from mlbench.results.check import CheckResult, SuiteTest

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_ROOTS = ("testsuites", "testsuite")
# A test's <error> is a fault of the code under test, such as a broken fixture, not of the lab.
_FAULTS = ("failure", "error")
_NOT_RUN = {"notrun", "disabled", "suppressed"}
_LISTED = 20
_LINE_WIDTH = 300
_DETAILS_WIDTH = 8000


class JunitCheck(Check):
    """Reports each test in the JUnit XML that pytest or GoogleTest wrote."""

    explains_exit: ClassVar[bool] = True

    file: OneOrMore[WorkPath] = Field(min_length=1)
    """The reports, as paths or globs. Each must match a file in which a test ran."""
    min_tests: int = Field(default=1, ge=1)
    """The fewest tests that must have run. Skipped and disabled tests do not count."""

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | list) else value

    def reads(self) -> list[str]:
        return list(self.file)

    def run(self, context: CheckContext) -> CheckResult:
        files = [entry.path for entry in context.entries if entry.kind == "file"]
        ended = f"the suite {ending(context.exit_code)}, and " if context.exit_code else ""
        reports: dict[str, list[SuiteTest]] = {}
        for pattern in self.file:
            if not (names := sorted(matching(pattern, files))):
                others = [f"found instead: {one_line(n)}" for n in files if n.endswith(".xml")]
                return failed(f"{ended}no test report matches {pattern}", others[:_LISTED])
            for name in names:
                room = limits.SUITE_TESTS - sum(map(len, reports.values()))
                try:
                    reports[name] = read_tests(context.folder / name, one_line(name), room)
                except InputError as error:
                    return failed(f"{ended}{error}")
        return self._judge(reports, ended)

    def _judge(self, reports: dict[str, list[SuiteTest]], ended: str) -> CheckResult:
        tests = [test for report in reports.values() for test in report]
        counts = Counter(test.status for test in tests)
        ran = len(tests) - counts["skipped"]
        skipped = f", {counts['skipped']:,} skipped" if counts["skipped"] else ""
        bad = [_headline(test) for test in tests if test.status == "failed"]
        idle = [
            name for name, report in reports.items() if all(t.status == "skipped" for t in report)
        ]
        status: Status = "failed"
        if bad:
            message = f"{len(bad):,} of {plural(ran, 'test')} failed; first {bad[0]}"
        elif idle:
            unrun = len(reports[idle[0]])
            why = f"{unrun:,} skipped or disabled" if unrun else "it lists none"
            message = f"{ended}no test ran in {one_line(idle[0])}: {why}"
        elif ran < self.min_tests:
            message = f"{ended}only {plural(ran, 'test')} ran; min_tests is {self.min_tests}"
        else:
            status, message = "passed", f"{plural(ran, 'test')} passed{skipped}"
        return CheckResult(status=status, message=message, details=bad[1:_LISTED], tests=tests)


def read_tests(path: Path, name: str, room: int = limits.SUITE_TESTS) -> list[SuiteTest]:
    """The report's tests. `name` is the file as messages call it."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError

    if path.stat().st_size > limits.SUITE_XML_BYTES:
        raise InputError(
            f"{name} is larger than the limit of {format_size(limits.SUITE_XML_BYTES)}.",
            "Keep the tests' output out of the report, or split the suite.",
        )
    try:
        tests = list(islice(_tests(path, name), room + 1))
    except DefusedXmlException:
        raise InputError(f"{name} has a document type declaration, which is refused.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"{name} is not well-formed XML: {one_line(str(error), _LINE_WIDTH)}.",
            "Check that the suite wrote it to its end.",
        ) from None
    if len(tests) > room:
        raise InputError(
            f"{name} brings the case past the limit of {limits.SUITE_TESTS:,} tests.",
            "Split the suite over several cases.",
        )
    return tests


def _tests(path: Path, name: str) -> Iterator[SuiteTest]:
    from defusedxml.ElementTree import iterparse

    parents: list[Element] = []
    shown = 0
    claimed = 0
    with path.open("rb") as file:
        for event, element in iterparse(file, ("start", "end"), forbid_dtd=True):
            if event == "start":
                _check_place(element, len(parents), name)
                parents.append(element)
                continue
            parents.pop()
            if element.tag in _ROOTS:
                claimed = max(claimed, *(int(_number(element.get(f"{k}s"))) for k in _FAULTS))
            if parents and parents[-1].tag in _ROOTS:
                if test := _test_of(element, parents[-1].get("name", "")):
                    shown += test.status == "failed"
                    yield test
                parents[-1].remove(element)  # so that memory holds one test, not the file
    if claimed and not shown:
        raise InputError(f"{name} counts {plural(claimed, 'failure')} but shows no failed test.")


def _check_place(element: "Element", depth: int, name: str) -> None:
    if depth == 0 and element.tag not in _ROOTS:
        raise InputError(
            f"{name} is not a JUnit report: its root is <{one_line(element.tag, 60)}>.",
            "Write it with pytest's --junitxml, or GoogleTest's --gtest_output=xml.",
        )
    if depth > limits.SUITE_XML_DEPTH:
        raise InputError(f"{name} is nested deeper than the limit of {limits.SUITE_XML_DEPTH}.")


def _test_of(element: "Element", suite: str) -> SuiteTest | None:
    if element.tag == "testcase":
        name = element.get("name", "")
        faults = [child for child in element if child.tag in _FAULTS]
    elif element.tag in _FAULTS:
        name, faults = "(outside any test)", [element]
    else:
        return None
    notes = faults or element.findall("skipped")
    marks = {element.get("status", ""), element.get("result", "")}
    status: Status = "passed"
    if faults:
        status = "failed"
    elif notes or marks & {*_NOT_RUN, "skipped"}:
        status = "skipped"
    message = next((note.get("message") or note.text or "" for note in notes), "")
    if status == "skipped" and not message.strip():
        message = "disabled" if marks & _NOT_RUN else "skipped by the suite"
    return SuiteTest(
        name=one_line(name, _LINE_WIDTH),
        classname=one_line(element.get("classname") or suite, _LINE_WIDTH),
        status=status,
        duration_s=_number(element.get("time")),
        message=one_line(" ".join(message[:_DETAILS_WIDTH].split()), _LINE_WIDTH),
        details=printable("\n\n".join(map(_evidence, faults))[:_DETAILS_WIDTH]),
    )


def _evidence(fault: "Element") -> str:
    message, text = fault.get("message", ""), (fault.text or "").strip()
    return text if message in text else f"{message}\n{text}".strip()


def _number(text: str | None) -> float:
    try:
        value = float(text or 0)
    except ValueError:
        return 0
    return value if math.isfinite(value) and value > 0 else 0


def _headline(test: SuiteTest) -> str:
    name = ".".join(part for part in (test.classname, test.name) if part)
    return f"{name}: {test.message}" if test.message else name
