"""The `junit` check: the tests of a suite that ran on the device, from its XML report."""

import re
from collections import Counter
from typing import Any, ClassVar

from pydantic import Field, model_validator

from mlbench.base import limits
from mlbench.base.errors import InputError
from mlbench.base.globs import WorkPath, matching
from mlbench.base.output import Output
from mlbench.base.search.windows import lines_with
from mlbench.base.spec import OneOrMore, Status
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext, unjudged
from mlbench.checks.ending import ending
from mlbench.checks.junit_report import Report, read_report
from mlbench.results.check import CheckResult, SuiteTest

_LISTED = 20
_PYTEST_SUMMARY = re.compile(r"[= ]*(\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s\b")


class JunitCheck(Check):
    """Reports each test in the JUnit XML that pytest, GoogleTest, CTest or Catch2 wrote."""

    explains_exit: ClassVar[bool] = True

    file: OneOrMore[WorkPath] = Field(min_length=1)
    """The reports, as paths or globs. Each must match a file in which a test ran."""
    min_tests: int = Field(default=1, ge=1)
    """The fewest tests that must have run. Skipped and disabled tests do not count."""
    check_counts: bool = True
    """Fail a report that lists fewer tests than it counts. Turn off if a tool counts otherwise."""

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | list) else value

    def reads(self) -> list[str]:
        return list(self.file)

    def run(self, context: CheckContext) -> CheckResult:
        files = [entry.path for entry in context.entries if entry.kind == "file"]
        ended = f"the suite {ending(context.exit_code)}, and " if context.exit_code else ""
        reports: dict[str, Report] = {}
        for pattern in self.file:
            if not (names := sorted(matching(pattern, files))):
                others = [f"found instead: {one_line(n)}" for n in files if n.endswith(".xml")]
                return unjudged(f"{ended}no test report matches {pattern}", others[:_LISTED])
            for name in names:
                room = limits.SUITE_TESTS - sum(len(each.tests) for each in reports.values())
                try:
                    reports[name] = read_report(context.folder / name, one_line(name), room)
                except InputError as error:
                    return unjudged(f"{ended}{error}")
        return self._judge(reports, ended, context.log)

    def _judge(self, reports: dict[str, Report], ended: str, log: Output) -> CheckResult:
        tests = [test for report in reports.values() for test in report.tests]
        counts = Counter(test.status for test in tests)
        ran = len(tests) - counts["skipped"]
        skipped = f", {counts['skipped']:,} skipped" if counts["skipped"] else ""
        bad = [_headline(test) for test in tests if test.status == "failed"]
        idle = [
            name
            for name, report in reports.items()
            if all(t.status == "skipped" for t in report.tests)
        ]
        cut = [
            f"{one_line(name)} {report.miscount}"
            for name, report in reports.items()
            if self.check_counts and report.miscount and not report.counts_assertions
            if not (report.counts_subtests and _pytest_counted(len(report.tests), log))
        ]
        status: Status = "failed"
        if bad:
            message = f"{len(bad):,} of {plural(ran, 'test')} failed; first {bad[0]}"
        elif idle:
            unrun = len(reports[idle[0]].tests)
            why = f"{unrun:,} skipped or disabled" if unrun else "it lists none"
            message = f"{ended}no test ran in {one_line(idle[0])}: {why}"
        elif cut:
            message = f"{ended}{cut[0]}. If its tool counts otherwise, set `check_counts: false`"
        elif ran < self.min_tests:
            message = f"{ended}only {plural(ran, 'test')} ran; min_tests is {self.min_tests}"
        else:
            status, message = "passed", f"{plural(ran, 'test')} passed{skipped}"
        return CheckResult(
            status=status,
            message=message,
            judged=bool(bad or not idle),
            details=bad[1:_LISTED],
            tests=tests,
        )


def _pytest_counted(listed: int, log: Output) -> bool:
    """Its last line, unlike its report, counts no subtests, but for the skipped ones."""
    lines = lines_with([" passed", " xpassed", " xfailed"], log.blocks())
    for summary in filter(None, map(_PYTEST_SUMMARY.match, lines)):
        counts = Counter({word: int(n) for n, word in re.findall(r"(\d{1,9}) (\w+)", summary[1])})
        ran = counts["passed"] + counts["xpassed"] + counts["xfailed"]
        if ran <= listed <= ran + counts["skipped"]:
            return True
    return False


def _headline(test: SuiteTest) -> str:
    name = ".".join(part for part in (test.classname, test.name) if part)
    return f"{name}: {test.message}" if test.message else name
