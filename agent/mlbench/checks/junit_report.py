"""Reads a JUnit XML report, in the dialects of the tools that write one."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.spec import Status
from mlbench.base.text import format_size, guess_encoding, one_line, plural, printable
from mlbench.results.check import SuiteTest

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_ROOTS = ("testsuites", "testsuite")
# A test's <error> is a fault of the code under test, such as a broken fixture, not of the lab.
_FAULTS = ("failure", "error")
# The values of `status` and `result`. Any other, such as `fail` or `timeout`, is a failure.
_RAN = {"", "run", "completed", "pass", "passed", "success", "successful", "succeeded", "ok"}
_NOT_RUN = {"notrun", "disabled", "suppressed"}
_SKIPPED = {*_NOT_RUN, "skip", "skipped", "ignored", "pending"}
_MAY_FAIL = "TEST_CASE tagged with !mayfail"  # Catch2's note beside a failure that it forgave
_LINE_WIDTH = 300
_DETAILS_WIDTH = 8000


@dataclass
class Report:
    tests: list[SuiteTest] = field(default_factory=list)
    miscount: str = ""
    """How a suite's own counts show that tests are missing from it."""
    counts_subtests: bool = False
    """pytest counts the subtests that pass, and lists none of them."""
    counts_assertions: bool = False
    """Catch2 and doctest call each assertion a test."""


def read_report(path: Path, name: str, room: int) -> Report:
    """`room` is the most tests to read, and `name` is the file as messages call it."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError

    if path.stat().st_size > limits.SUITE_XML_BYTES:
        raise InputError(
            f"{name} is larger than the limit of {format_size(limits.SUITE_XML_BYTES)}.",
            "Keep the tests' output out of the report, or split the suite.",
        )
    report = Report()
    try:
        with _opened(path) as file:
            report.tests = list(islice(_tests(file, name, report), room + 1))
    except DefusedXmlException:
        raise InputError(f"{name} has a document type declaration, which is refused.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"{name} is not well-formed XML: {one_line(str(error), _LINE_WIDTH)}.",
            "Check that the suite wrote it to its end.",
        ) from None
    if len(report.tests) > room:
        raise InputError(
            f"{name} brings the case past the limit of {limits.SUITE_TESTS:,} tests.",
            "Split the suite over several cases.",
        )
    return report


def _opened(path: Path) -> IO[Any]:
    """A shell or an editor changes a file between UTF-8 and UTF-16, and leaves its declaration."""
    with path.open("rb") as file:
        head = file.read(limits.KIB)
    encoding = guess_encoding(head)
    if encoding == "utf-8-sig" and b"utf-16" not in head.partition(b">")[0].lower():
        return path.open("rb")
    return path.open(encoding=encoding)


def _tests(file: IO[Any], name: str, report: Report) -> Iterator[SuiteTest]:
    from defusedxml.ElementTree import iterparse

    parents: list[Element] = []
    before: list[Counter[Status]] = []  # what was shown when each open suite began
    shown = Counter[Status]()
    claimed = 0
    for event, element in iterparse(file, ("start", "end"), forbid_dtd=True):
        if event == "start":
            element.tag = element.tag.rpartition("}")[2]  # without its namespace
            _check_place(element, len(parents), name)
            parents.append(element)
            before += [shown.copy()] if element.tag in _ROOTS else []
            continue
        parents.pop()
        report.counts_assertions |= _is_of_catch2_or_doctest(element)
        if element.tag in _ROOTS:
            claimed = max(claimed, *(_count(element, f"{k}s") for k in _FAULTS))
            report.counts_subtests |= element.get("name") == "pytest tests"
            miscount = _miscount(element, shown - before.pop())
            report.miscount = report.miscount or miscount
        if parents and (parents[-1].tag in _ROOTS or element.tag == "testcase"):
            if test := _test_of(element, parents[-1].get("name", "")):
                shown[test.status] += 1
                yield test
            parents[-1].remove(element)  # so that memory holds one test, not the file
    if claimed and not shown["failed"]:
        raise InputError(f"{name} counts {plural(claimed, 'failure')} but shows no failed test.")


def _is_of_catch2_or_doctest(element: "Element") -> bool:
    return (
        element.get("hostname") == "tbd"
        or "doctest_version" in element.attrib
        or element.get("classname", "").rpartition(".")[2] == "global"
    )


def _miscount(suite: "Element", shown: Counter[Status]) -> str:
    """Some tools count their skipped tests, and leave them out."""
    tests, skipped = _count(suite, "tests"), _count(suite, "skipped")
    unlisted = max(skipped + _count(suite, "disabled") - shown["skipped"], 0)
    if shown.total() + unlisted < tests:
        return f"counts {plural(tests, 'test')} but lists {shown.total():,}"
    if shown.total() == tests and shown["skipped"] < skipped:
        return f"counts {skipped:,} skipped but marks {shown['skipped']:,}"
    return ""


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
        faults = [child for child in element.iter() if child.tag in _FAULTS]
    elif element.tag in _FAULTS:
        name, faults = "(outside any test)", [element]
    else:
        return None
    status, message = _outcome(element, faults)
    name = name or "(no name)"
    return SuiteTest(
        name=one_line(name, _LINE_WIDTH),
        classname=one_line(element.get("classname") or suite, _LINE_WIDTH),
        status=status,
        duration_s=_number(element.get("time")),
        message=one_line(" ".join(message[:_DETAILS_WIDTH].split()), _LINE_WIDTH),
        details=printable("\n\n".join(map(_evidence, faults))[:_DETAILS_WIDTH]),
    )


def _outcome(test: "Element", faults: list["Element"]) -> tuple[Status, str]:
    skips = [_note(skip) for skip in test.findall("skipped")]
    marks = {test.get(key, "").strip().lower() for key in ("status", "result")}
    if faults:
        return ("skipped", _MAY_FAIL) if _MAY_FAIL in skips else ("failed", _note(faults[0]))
    if odd := sorted(marks - _RAN - _SKIPPED):
        return "failed", f'the report marks it "{odd[0]}"'
    if not test.get("name"):  # pytest writes this for the test in progress
        return "failed", "the suite was interrupted in this test, and the rest did not run"
    reason = skips[0].strip() if skips else ""
    # CTest counts these as failed. The reasons for its real skips begin with SKIP_.
    if marks == {"notrun", ""} and reason and not reason.upper().startswith(("SKIP", "DISABLED")):
        return "failed", f"not run: {reason}"
    if skips or marks & _SKIPPED:
        return "skipped", reason or ("disabled" if marks & _NOT_RUN else "skipped by the suite")
    return "passed", ""


def _note(element: "Element") -> str:
    return element.get("message") or element.text or ""


def _count(suite: "Element", key: str) -> int:
    return int(_number(suite.get(key)))


def _evidence(fault: "Element") -> str:
    message, text = fault.get("message", ""), (fault.text or "").strip()
    return text if message in text else f"{message}\n{text}".strip()


def _number(text: str | None) -> float:
    try:
        value = float(text or 0)
    except ValueError:
        return 0
    return value if math.isfinite(value) and value > 0 else 0
