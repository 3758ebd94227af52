"""The `valgrind` check: memcheck's log shows no error."""

import re
from typing import ClassVar

from mlbench.base.globs import WorkPath, matching
from mlbench.base.output import Output
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext, failed, unjudged
from mlbench.checks.ending import ending
from mlbench.results.check import CheckResult

_PREFIX = re.compile(r"==(?:[\d:.]+ )?(\d+)== ?")  # with or without --time-stamp
_SUMMARY = re.compile(r"ERROR SUMMARY: (\d[\d,]{0,24}) errors")
_LEAK = re.compile(r"\s*definitely lost: ([1-9][\d,]*) bytes")
_FRAME = re.compile(r"\s+(?:at|by) 0x[0-9A-Fa-f]+: (.*)")
_FRAMES = 8


class ValgrindCheck(Check):
    """Fails on a memory error, which valgrind by itself does not turn into an exit code."""

    explains_exit: ClassVar[bool] = True

    file: WorkPath = "valgrind.log"
    """The file that valgrind's --log-file names. If a glob matches several, each must hold."""

    def reads(self) -> list[str]:
        return [self.file]

    def run(self, context: CheckContext) -> CheckResult:
        files = (entry.path for entry in context.entries if entry.kind == "file")
        ended = f"the command {ending(context.exit_code)}, and " if context.exit_code else ""
        results = [
            _judge(Output(context.folder / name), one_line(name), ended)
            for name in sorted(matching(self.file, files))
        ] or [failed(f"{ended}valgrind wrote no {self.file}")]
        return max(results, key=lambda result: (result.status == "failed", len(result.warnings)))


def _judge(log: Output, name: str, ended: str) -> CheckResult:
    errors, lost = 0, ""
    finished: set[str] = set()
    with_stack: set[str] = set()
    title, frames, previous, collecting = "", list[str](), "", False
    for line in log.lines():
        prefix = _PREFIX.match(line)
        process, text = (prefix[1], line[prefix.end() :]) if prefix else ("", line)
        frame = _FRAME.match(text)
        if frame and not frames:
            title, collecting = previous, True
        collecting = collecting and bool(frame) and len(frames) < _FRAMES
        if frame:
            with_stack.add(process)
            frames += [one_line(frame[1], 200)] * collecting
        elif summary := _SUMMARY.match(text):
            errors += int(summary[1].replace(",", ""))
            finished.add(process)
        elif leak := _LEAK.match(text):
            lost = leak[1]
        previous = text
    first = f"{one_line(title.strip(), 200)} in {frames[0]}" if frames else f"see {name}"
    if errors:
        return failed(f"valgrind found {plural(errors, 'memory error')}: {first}", frames)
    if not finished:
        return unjudged(f"{ended}{name} has no ERROR SUMMARY; valgrind did not finish")
    if with_stack - finished:
        return failed(f"valgrind found a fault in a process that did not finish: {first}", frames)
    leaked = f"{lost} bytes leaked, which is an error only with valgrind's --leak-check=full."
    return CheckResult(
        status="passed", message="valgrind found no memory error", warnings=[leaked] if lost else []
    )
