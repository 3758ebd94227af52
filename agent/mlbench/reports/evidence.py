"""What backs the verdict on one case: figures, the lines of its log that matter, and its files."""

import re
from collections.abc import Iterator
from pathlib import Path

from mlbench.base.text import printable
from mlbench.reports.findings import reason
from mlbench.reports.sections import section_lines
from mlbench.reports.wording import quantity, safe_line, short_commit
from mlbench.results.metric import MetricResult, OperatorChange
from mlbench.results.run import CaseResult

OPERATOR_EVENTS = {
    "appeared": "is new",
    "vanished": "is gone",
    "left-accelerator": "left the accelerator",
}
_ALARM = re.compile(
    r"fatal|panic|abort|assert|exception|segmentation|unsupported|not (?:found|supported)"
    r"|(?<!\b0 )(?<!no )(?:error|fail)|cannot|could not|unable to|no such|denied|out of memory",
    re.IGNORECASE,
)
_SEARCHED_LINES = 200
_EARLIER_ALARMS = 3
_OPERATORS = 3
_QUOTED_WIDTH = 200


def evidence(case: CaseResult) -> list[str]:
    """The lines that back the case's cause, and whatever else failed in it."""
    lines = list(case.cause.details) if case.cause else []
    said = reason(case)
    for check in case.checks:
        if check.status in ("failed", "error"):
            if check.message not in said and check.message not in lines:
                lines.append(f"{check.kind}: {check.message}")
            known = set(lines)
            lines += [line for line in check.details if line not in known]
    for metric in case.metrics:
        if metric.status == "failed":
            line = f"{metric.name}: {metric.message}"
            if metric.message not in said and line not in lines:
                lines.append(line)
            lines += [line for line in _slowdown(metric) if line not in lines]
    return lines


def _slowdown(metric: MetricResult) -> Iterator[str]:
    if change := metric.change:
        largest = sorted(change.operators, key=lambda operator: -operator.share)
        yield from map(_operator_line, largest[:_OPERATORS])
        if change.verdict == "slower" and (baseline := baseline_of(metric)):
            yield f"the baseline is from {baseline}"


def _operator_line(operator: OperatorChange) -> str:
    kind = f" ({operator.type})" if operator.type else ""
    event = f" {OPERATOR_EVENTS[operator.event]}, and" if operator.event else ""
    times = f"{quantity(operator.base_ms)} to {quantity(operator.candidate_ms, 'ms')}"
    return f"{operator.name}{kind}{event} accounts for {operator.share:.0%} of the change: {times}"


def baseline_of(metric: MetricResult) -> str:
    """`commit 9f2c41d7be on pixel-2`, or as much of that as is known."""
    if (change := metric.change) is None:
        return ""
    commit = change.base_commit and f"commit {short_commit(change.base_commit)}"
    other = " (another handset)" if change.other_handset else ""
    return " on ".join(filter(None, (commit, change.base_device))) + other


def exhibits(case: CaseResult, most: int, out: Path | None = None) -> list[str]:
    """The sections of the checks that failed and of the monitors, less what the cause says.

    Files are named from the output folder, or with `out` before them.
    """
    failed = [check for check in case.checks if check.status in ("failed", "error")]
    sections = [each for check in failed for each in check.shown_sections()]
    said = set(case.cause.details if case.cause else ())
    sections += [
        each for each in case.sections if each.kind != "text" or set(each.text.split("\n")) - said
    ]
    return list(section_lines(sections, str(out / case.dir) if out else case.dir, most))


def remedy(case: CaseResult) -> str:
    advice = case.cause.remedy if case.cause else ""
    return "" if advice in case.message else advice


def last_words(case: CaseResult, count: int) -> list[str]:
    """For a failure that nothing else explains: the log's end, after any errors just before it."""
    if case.status != "failed" or evidence(case) or any(c.status == "failed" for c in case.checks):
        return []
    if any(metric.status == "failed" for metric in case.metrics):
        return []
    text = case.log_tail if case.log_omitted_bytes else case.log_head + case.log_tail
    end = "\n".join(text.rstrip().rsplit("\n", _SEARCHED_LINES)[-_SEARCHED_LINES:])
    lines = [line for line in printable(end).split("\n") if line.strip()]
    if any(map(_ALARM.search, lines[-count:])):
        return lines[-count:]
    alarms = [line for line in lines[:-count] if _ALARM.search(line)][-_EARLIER_ALARMS:]
    return [*alarms, *["…"] * bool(alarms), *lines[-count:]]


def gist(case: CaseResult) -> str:
    """The one line that says most: the first figure, or the last error in the log."""
    if lines := evidence(case):
        return lines[0]
    lines = last_words(case, 8)
    return next(filter(_ALARM.search, reversed(lines)), "".join(lines[-1:]))


def statement(case: CaseResult) -> str:
    """Its reason. An exit code or a signal says little, so the log's last error goes with it."""
    said = reason(case)
    if case.cause and case.cause.code not in ("exit", "signal"):
        return said
    line = next(filter(_ALARM.search, reversed(last_words(case, 8))), "").strip()
    return f'{said.removesuffix(".")} after "{safe_line(line, _QUOTED_WIDTH)}"' if line else said


def _offered(path: str) -> str:
    """Stored results may be a stranger's, so only a plain path under `cases/` is linked to."""
    plain = path.isprintable() and "\\" not in path and ".." not in path.split("/")
    return path if plain and path.startswith("cases/") else ""


def file_path(case: CaseResult, name: str) -> str:
    """Relative to the output folder, or empty."""
    return _offered(f"{case.dir}/{name}")


def log_path(case: CaseResult) -> str:
    return file_path(case, "log.txt")


def attempt_logs(case: CaseResult) -> list[str]:
    """A path for each attempt. Release 1.0 stores none, but names the files in this way."""
    names = [*(f"log.attempt{number}.txt" for number in range(1, len(case.attempts))), "log.txt"]
    return [
        file_path(case, attempt.log.rpartition("/")[2] or name)  # `merge` may move the folder
        for attempt, name in zip(case.attempts, names, strict=False)
    ]
