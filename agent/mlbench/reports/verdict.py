"""The verdict of a run, in the words that every report uses."""

from collections import Counter
from collections.abc import Iterable

from mlbench.base.spec import Status
from mlbench.base.text import plural
from mlbench.reports.wording import safe_line
from mlbench.results.run import CaseResult, RunResult, worst

WORDS: dict[Status, str] = {
    "passed": "Passed",
    "failed": "Failed",
    "error": "Lab error",
    "skipped": "Skipped",
}
# An outcome is a status, with the two flagged kinds of pass set apart. Worst first.
OUTCOMES = ("failed", "error", "flaky", "expected", "passed", "skipped")
OUTCOME_WORDS = {
    "failed": "failed",
    "error": "lab error",
    "flaky": "flaky pass",
    "expected": "expected failure",
    "passed": "passed",
    "skipped": "skipped",
}
_PLURALS = {"error": "lab errors", "flaky": "flaky passes", "expected": "expected failures"}


def run_status(result: RunResult) -> Status:
    """Never greener than its cases, nor green when cancelled, whatever stored results claim."""
    floor: Status = "error" if result.cancelled else "skipped"
    return worst([floor, result.status, *(case.status for case in result.cases if case.red)])


def run_fault(result: RunResult) -> str:
    """Why the run is red when none of its cases accounts for that; else empty."""
    status = run_status(result)
    if status in ("passed", "skipped") or any(case.status == status for case in result.cases):
        return ""
    fallback = "the run was cancelled" if result.cancelled else "the results give no reason"
    return result.message.strip() or fallback


def outcome(case: CaseResult) -> str:
    if case.status != "passed":
        return case.status
    if case.expected_failure:
        return "expected"
    return "flaky" if case.flaky else "passed"


def counted(cases: Iterable[CaseResult]) -> list[tuple[str, int]]:
    """How many cases have each outcome, worst first."""
    counts = Counter(map(outcome, cases))
    return [(name, counts[name]) for name in OUTCOMES if counts[name]]


def count_words(name: str, count: int) -> str:
    word = OUTCOME_WORDS[name]
    return f"{count:,} {word if count == 1 else _PLURALS.get(name, word)}"


def tally(cases: Iterable[CaseResult]) -> str:
    return ", ".join(count_words(*pair) for pair in counted(cases))


def headline(result: RunResult) -> str:
    """One line of plain text, such as `Failed: 1 of 12 cases (2 lab errors, 9 passed)`."""
    status = run_status(result)
    word = WORDS[status]
    if result.cancelled:  # which is no fault of the lab
        word = "Cancelled" if status == "error" else f"{word} (cancelled)"
    if reason := run_fault(result) or (result.message if status == "skipped" else ""):
        counts = f" ({tally(result.cases)})" if result.cases else ""
        return f"{word}: {safe_line(reason, 200).removesuffix('.')}{counts}"
    total = len(result.cases)
    alike = sum(case.status == status for case in result.cases)
    share = plural(total, "case") if alike == total else f"{alike:,} of {plural(total, 'case')}"
    others = tally(case for case in result.cases if outcome(case) != status)
    return f"{word}: {share} ({others})" if others else f"{word}: {share}"


def run_note(result: RunResult) -> str:
    """The run's own message, unless the headline already holds all of it."""
    said = safe_line(result.message).removesuffix(".") in headline(result)
    return "" if said else result.message
