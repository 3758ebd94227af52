"""Progress for a pipe or a CI log: a line for each case."""

import threading

from mlbench.base.text import format_duration
from mlbench.reports import findings
from mlbench.reports.console.terminal import inert, painted, say
from mlbench.reports.verdict import OUTCOME_WORDS, outcome
from mlbench.results.run import CaseResult


class Progress:
    """Plain lines, for a pipe or a CI log. Any thread may call any method."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.done = 0
        self._lock = threading.Lock()
        self._last_notice: dict[str, str] = {}

    def activity(self, station: str, text: str) -> None:
        """What the station does now; empty when it is idle. A log has no use for it."""

    def notice(self, station: str, text: str) -> None:
        """Something that explains a wait, such as a hot phone."""
        with self._lock:
            if self._last_notice.get(station) != text:
                self._last_notice[station] = text
                self._show(painted(inert(f"{station}: {text}" if station else text), "warning"))

    def finished(self, case: CaseResult) -> None:
        name = outcome(case)
        text = findings.subject(case)
        if case.device:
            text += f" ({'cached, ' * bool(case.cached)}{format_duration(case.duration_s)})"
        if case.status != "passed":
            text += f": {findings.reason(case)}"
        line = f"{painted(OUTCOME_WORDS[name], name)} {inert(text, 400)}"
        with self._lock:
            self.done += 1
            self._record(name, f"[{self.done:>{len(str(self.total))}}/{self.total}] {line}")

    def _record(self, outcome_name: str, line: str) -> None:
        self._show(line)

    def _show(self, line: str) -> None:
        say(line)
