"""The `valgrind` check: memcheck's log shows no error."""

import re
from typing import ClassVar

from mlbench.base.globs import WorkPath
from mlbench.base.output import Output
from mlbench.base.text import one_line, plural
from mlbench.checks.check import Check, CheckContext, failed, passed
from mlbench.checks.ending import ending
from mlbench.results.check import CheckResult

_PREFIX = re.compile(r"^==\d+== ?")
_SUMMARY = re.compile(r"ERROR SUMMARY: (\d{1,18}) errors")
_FRAME = re.compile(r"\s+(?:at|by) 0x[0-9A-Fa-f]+: (.*)")
_FRAMES = 8


class ValgrindCheck(Check):
    """Fails on a memory error, which valgrind by itself does not turn into an exit code."""

    explains_exit: ClassVar[bool] = True

    file: WorkPath = "valgrind.log"
    """The file that valgrind's --log-file names."""

    def reads(self) -> list[str]:
        return [self.file]

    def run(self, context: CheckContext) -> CheckResult:
        path = context.folder / self.file
        ended = f"the command {ending(context.exit_code)}, and " if context.exit_code else ""
        if not path.is_file():
            return failed(f"{ended}valgrind wrote no {self.file}")
        counts: list[int] = []
        title, frames, previous, collecting = "", list[str](), "", False
        for line in Output(path).lines():
            text = _PREFIX.sub("", line)
            frame = _FRAME.match(text)
            if frame and not frames:
                title, collecting = previous, True
            collecting = collecting and bool(frame) and len(frames) < _FRAMES
            if frame and collecting:
                frames.append(one_line(frame[1], 200))
            if summary := _SUMMARY.match(text):
                counts.append(int(summary[1]))
            previous = text
        first = f"{one_line(title.strip(), 200)} in {frames[0]}" if frames else f"see {self.file}"
        if sum(counts):
            return failed(f"valgrind found {plural(sum(counts), 'memory error')}: {first}", frames)
        if not counts:
            return failed(f"{ended}{self.file} has no ERROR SUMMARY; valgrind did not finish")
        return passed("valgrind found no memory error")
