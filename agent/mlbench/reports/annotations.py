"""What to pin on the lines of the manifest."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from mlbench.reports import evidence, findings
from mlbench.reports.causes import SINCE_WORDS, causes, opening_lines, variants
from mlbench.reports.findings import Finding
from mlbench.reports.verdict import WORDS, run_fault, run_status
from mlbench.reports.wording import safe_line, tokens_read_once
from mlbench.results.check import Place
from mlbench.results.run import CaseResult, RunResult

Level = Literal["error", "warning", "notice"]
_TITLE_WIDTH = 200
_MESSAGE_WIDTH = 4000  # the runner cuts a message at 4,096 characters
_EVIDENCE_LINES = 8
_VARIANTS = 4


@dataclass(frozen=True)
class Annotation:
    """Plain text, with tokens masked. `place` is None when no line is to blame."""

    place: Place | None
    level: Level
    title: str
    message: str


@tokens_read_once()
def annotations(result: RunResult) -> list[Annotation]:
    """The gravest first, as only the first ten of a level may be shown."""
    found = []
    status = run_status(result)
    if status in ("failed", "error") and (fault := run_fault(result) or result.message):
        found.append(_annotation(None, "error", f"{WORDS[status]}: {result.name}", [fault]))
    for cause in causes(result):
        for place, part in _by_place(cause):
            title = f"{WORDS[part.first.status]}: {part.subject}"
            title += f" ({SINCE_WORDS[since]})" if (since := part.first.since) else ""
            found.append(_annotation(place, "error", title, _cause_lines(part)))
    general = [*findings.quarantines(result), *result.warnings]
    found += [_annotation(None, "warning", result.name, [line]) for line in general]
    flagged = findings.flags(result)
    flaky = [each for each in flagged if each.message.startswith(findings.FLAKY)]
    expected = [each for each in flagged if not each.message.startswith(findings.FLAKY)]
    remarks: list[tuple[Level, str, list[Finding]]] = [
        ("warning", "Warning", findings.warnings(result)),
        ("warning", "Flaky", flaky),
        ("notice", "No baseline", findings.missing_baselines(result)),
        ("notice", "Expected failure", expected),
    ]
    for level, word, group in remarks:
        for finding in group:
            for place, part in _by_place(finding):
                found.append(_annotation(place, level, f"{word}: {part.subject}", [part.message]))
    return found


def _by_place(finding: Finding) -> list[tuple[Place | None, Finding]]:
    groups = findings.grouped(finding.cases, _place_in_repository)
    return [(place, Finding(finding.message, cases)) for place, cases in groups.items()]


def _place_in_repository(case: CaseResult) -> Place | None:
    if (place := case.place) is None or not 1 <= place.line < 2**31 or place.column < 1:
        return None
    plain = place.file and safe_line(place.file) == place.file
    return place if plain and ".." not in PurePosixPath(place.file).parts else None


def _cause_lines(cause: Finding) -> list[str]:
    case = cause.first
    details = opening_lines(cause, 5)[:_EVIDENCE_LINES]
    lines = [cause.message, *(safe_line(line, 250) for line in details), evidence.remedy(case)]
    if len(cause.cases) > 1:
        lines.append("in: " + cause.named(5))
    for each in variants(cause)[:_VARIANTS]:
        lines.append(safe_line(f"but {each.named(1)}: {each.message}", 300))
    return [*lines, case.again and f"again: {case.again}"]


def _annotation(place: Place | None, level: Level, title: str, lines: list[str]) -> Annotation:
    message = "\n".join(safe_line(line) for line in lines if line)[:_MESSAGE_WIDTH]
    return Annotation(place, level, safe_line(title, _TITLE_WIDTH), message or "(no message)")
