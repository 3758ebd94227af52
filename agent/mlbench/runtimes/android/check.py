"""The `instrumentation` check: each test of an app, from the status stream."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

from pydantic import Field

from mlbench.base.files import write_text
from mlbench.base.globs import WorkPath
from mlbench.base.output import Output
from mlbench.base.secrets import masked
from mlbench.base.spec import OneOrMore, Status
from mlbench.base.text import one_line, plural, printable
from mlbench.checks.check import Check, CheckContext, failed
from mlbench.checks.ending import ending
from mlbench.devices.posix.capabilities.android import read_crashes
from mlbench.monitors.crash.symbols import files_under, symbolize
from mlbench.results.check import CheckResult, SuiteTest
from mlbench.results.sections import FileLink
from mlbench.runner.attempt.monitoring import MONITOR_FILES
from mlbench.runtimes.android.status_stream import Outcome, Stream, Test, read_stream

_STATUSES: dict[Outcome, Status] = {
    "passed": "passed",
    "failed": "failed",
    "unfinished": "failed",
    "ignored": "skipped",
    "assumption failed": "skipped",
}
_NOT_INSTALLED = re.compile(r"(?m)^cannot install .*")
_KEPT_LOG = f"{MONITOR_FILES}/app-crash.txt"  # where a retry clears it
_LOG_BYTES = 1 << 20
_LISTED = 40


class InstrumentationCheck(Check):
    """Reports each test that `am instrument -w -r` ran. Its exit code is 0 even after a crash."""

    explains_exit: ClassVar[bool] = True

    min_tests: int = Field(default=1, ge=1)
    """The fewest tests that must have run. Ignored tests and failed assumptions do not count."""
    crash_log: WorkPath | None = None
    """A file with the output of `logcat -b crash -v threadtime`, which explains a crash."""
    packages: OneOrMore[str] = []
    """The packages whose crashes in that file count. The default is any."""
    symbols: OneOrMore[str] = []
    """Host files, folders or globs with the unstripped libraries of the app."""

    def reads(self) -> list[str]:
        return [self.crash_log] if self.crash_log else []

    def run(self, context: CheckContext) -> CheckResult:
        stream = read_stream(context.stdout.lines())
        if context.exit_code and (refused := _NOT_INSTALLED.search(context.log.tail(4096))):
            return failed(one_line(refused[0], 400))
        status, message = self._judge(stream, context.exit_code)
        bad = [_headline(test) for test in stream.tests if _STATUSES[test.outcome] == "failed"]
        stack = (stream.stray_failure or stream.crash_details).splitlines()
        result = CheckResult(
            status=status,
            message=message,
            judged=bool(stream.crash or stream.stray_failure)
            or any(_STATUSES[test.outcome] != "skipped" for test in stream.tests),
            details=[one_line(line, 300) for line in [*bad, *stack][:_LISTED]],
            tests=[_suite_test(test, stream.crash) for test in stream.tests],
        )
        return self._with_crash_log(result, context) if stream.crash else result

    def _judge(self, stream: Stream, exit_code: int) -> tuple[Status, str]:
        counts = Counter(test.outcome for test in stream.tests)
        if stream.aborted and not counts["failed"]:
            return "error", f"Android went down{_during(stream)}: {one_line(stream.aborted, 200)}"
        skipped = counts["ignored"] + counts["assumption failed"]
        ran, note = len(stream.tests) - skipped, f", {skipped:,} skipped" * bool(skipped)
        for fault in _faults(stream, ran, exit_code):
            return "failed", fault
        if ran < self.min_tests:
            few = f"only {plural(ran, 'test')} ran; min_tests is {self.min_tests}"
            return "failed", few if ran else f"no test ran{note}"
        return "passed", f"{plural(ran, 'test')} passed{note}"

    def _with_crash_log(self, result: CheckResult, context: CheckContext) -> CheckResult:
        if not (self.crash_log and (path := context.folder / self.crash_log).is_file()):
            return result
        if not (log := Output(path).tail(_LOG_BYTES)).strip():
            return result
        more: dict[str, object] = {}
        if context.case_folder:
            with suppress(OSError):
                write_text(context.case_folder / _KEPT_LOG, masked(log))
                more["sections"] = [FileLink(title="logcat", path=_KEPT_LOG)]
        for crash in read_crashes(log):
            if not self.packages or crash.program.partition(":")[0] in self.packages:
                lines = [one_line(line, 300) for line in crash.lines[:_LISTED]]
                trace = symbolize(lines, {}, files_under(context.root / s for s in self.symbols))
                where = f" in {trace.top}" * bool(trace.top)
                more["message"] = f"{result.message.rstrip('.')}; {crash.signal}{where}"
                more["details"] = [*trace.lines, *result.details]
        return result.model_copy(update=more)


def _faults(stream: Stream, ran: int, exit_code: int) -> Iterator[str]:
    """The most telling first."""
    missing = max((stream.announced or 0) - len(stream.tests), 0)
    unrun = f" ({plural(missing, 'test')} never ran)" * bool(missing)
    bad = [test for test in stream.tests if _STATUSES[test.outcome] == "failed"]
    if stream.refusal:
        yield f"the tests did not start: {one_line(stream.refusal, 300)}"
    if stream.crash:
        last = stream.tests[-1] if stream.tests else None
        why = (last.stack if last in bad and last else stream.stray_failure) or stream.crash
        yield f"the app crashed{_during(stream)}{unrun}: {_first_line(why)}"
    if stream.code is None and not any(test.outcome == "failed" for test in bad):
        ended = f"`am` {ending(exit_code)}" if exit_code else "the status stream breaks off"
        yield f"{ended}{_during(stream)}{unrun}"
    if bad:
        yield f"{len(bad):,} of {plural(ran, 'test')} failed{unrun}; first {_headline(bad[0])}"
    if stream.stray_failure:
        yield f"a failure outside any test: {_first_line(stream.stray_failure)}"
    if stream.code != -1:
        yield f"the run was cancelled, with code {stream.code}: {_first_line(stream.summary)}"
    if missing:
        yield f"{missing:,} of {plural(stream.announced or 0, 'test')} never ran"
    if re.search(r"(?m)^FAILURES!!!", stream.summary):
        yield "the runner's summary lists a failure that belongs to no test"


def _during(stream: Stream) -> str:
    if not stream.tests:
        return " before any test"
    last = stream.tests[-1]
    return f" {'during' if _STATUSES[last.outcome] == 'failed' else 'after'} {_title(last)}"


def _title(test: Test) -> str:
    return one_line(f"{test.classname}#{test.name}", 200)


def _first_line(text: str) -> str:
    return one_line(text.strip().partition("\n")[0], 300)


def _headline(test: Test) -> str:
    return f"{_title(test)}: {_first_line(test.stack) or test.outcome}"


def _suite_test(test: Test, crash: str) -> SuiteTest:
    unfinished = f"it never finished{': ' * bool(crash)}{crash}"
    said = unfinished if test.outcome == "unfinished" else test.stack or test.outcome
    return SuiteTest(
        name=one_line(test.name, 300),
        classname=one_line(test.classname, 300),
        status=_STATUSES[test.outcome],
        message="" if test.outcome == "passed" else _first_line(said),
        details="\n".join(map(printable, test.stack.expandtabs().splitlines())),
    )
