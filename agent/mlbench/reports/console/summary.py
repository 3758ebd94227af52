"""What the console shows when a run has ended. The verdict comes last, where the eye is."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlbench.base.text import plural
from mlbench.reports import evidence, findings, grid, verdict
from mlbench.reports.causes import SINCE_WORDS, RedCause, causes, opening_lines, variants
from mlbench.reports.console.terminal import cell_width, fitted, inert, is_terminal, painted, say
from mlbench.reports.findings import Finding
from mlbench.reports.wording import (
    duration,
    interval,
    metric_verdict,
    percent_change,
    quantity,
    some_of,
    tokens_read_once,
)
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

REPORTS = ("report.html", "junit.xml", "summary.md", "results.json")
_TABLE_ROWS = 40
_RED_CASES = 100  # up to so many, each gets its command
_CAUSES = 25
_COMMANDS_PER_CAUSE = 3
_UPDATES = 200
_EVIDENCE_LINES = 12
_EXHIBIT_LINES = 24
_VARIANTS = 8
_LIST_ITEMS = 15
_NARROWEST_COLUMN = 8

_TableRow = tuple[str, str, Sequence[CaseResult]]


@tokens_read_once()
def print_summary(result: RunResult, out: Path) -> None:
    found = causes(result)
    few = sum(len(cause.cases) for cause in found) <= _RED_CASES
    shown, commands = (_RED_CASES, _RED_CASES) if few else (_CAUSES, _COMMANDS_PER_CAUSE)
    sections = [
        _table(result.cases),
        _metrics(result),
        _updates(result),
        _remarks(result),
        *(_cause(cause, out, commands) for cause in found[:shown]),
        _more(len(found) - shown, "cause"),
        _kept_folders(result),
        _closing(result, out),
    ]
    say("".join(f"\n{text}\n" for lines in sections if (text := "\n".join(lines)))[:-1])


def _more(count: int, noun: str) -> list[str]:
    return [f"… and {plural(count, f'more {noun}')}, in report.html"] if count > 0 else []


def _table_rows(cases: Sequence[CaseResult]) -> list[_TableRow]:
    """A row for each case; for each stage and device if those are too many; or for each stage."""
    if len(cases) <= _TABLE_ROWS:
        return [(case.id, case.device or "-", [case]) for case in cases]
    stages = grid.stage_rows(cases)
    if sum(len(stage.cells) for stage in stages) <= _TABLE_ROWS:
        return [(row.label, name, cell) for row in stages for name, cell in row.cells.items()]
    rows: list[_TableRow] = []
    for stage in stages:
        where = plural(len(stage.cells), "device") if len(stage.cells) > 1 else min(stage.cells)
        rows.append((stage.label, where, stage.cases))
    if len(rows) > _TABLE_ROWS:
        rows.sort(key=lambda row: not any(case.red for case in row[2]))
    return rows


def _table(cases: Sequence[CaseResult]) -> Iterator[str]:
    rows = _table_rows(cases)
    if not rows:
        return
    texts, colours = [["Stage", "Device", "Result", "Time"]], ["dim"]
    for label, device, members in rows[:_TABLE_ROWS]:
        worst = verdict.counted(members)[0][0]
        said = verdict.tally(members) if len(cases) > _TABLE_ROWS else verdict.OUTCOME_WORDS[worst]
        time = duration(sum(case.duration_s for case in members))
        texts.append([inert(label, 120), inert(device, 40), said, time])
        colours.append(worst)
    widths = _widths(texts)
    for index, (row, colour) in enumerate(zip(texts, colours, strict=True)):
        cells = [fitted(text, width) for text, width in zip(row[:3], widths, strict=False)]
        cells += [row[3].rjust(width) for width in widths[3:]]
        if index:
            cells[2] = painted(cells[2], colour)
        yield "  ".join(cells) if index else painted("  ".join(cells), colour)
    yield from _more(len(rows) - _TABLE_ROWS, "stage")


def _widths(rows: list[list[str]]) -> list[int]:
    """On a narrow terminal the time goes first, and then names get shorter."""
    widths = [max(map(cell_width, column)) for column in zip(*rows, strict=True)]
    if not is_terminal():
        return widths
    room = shutil.get_terminal_size().columns
    if sum(widths) + 6 > room and room < 60:
        widths.pop()
    while sum(widths) + 2 * (len(widths) - 1) > room and max(widths[:2]) > _NARROWEST_COLUMN:
        widths[widths[1] > widths[0]] -= 1
    return widths


def _cause(cause: RedCause, out: Path, commands: int) -> Iterator[str]:
    case = cause.first
    word = painted(case.status.upper(), case.status)
    since = f" ({SINCE_WORDS[case.since]})" if case.since else ""
    yield f"{word} {inert(f'{cause.subject}{since}: {cause.message}')}"
    if cause.shared:
        yield inert(f"  {cause.shared}")
    lines = opening_lines(cause, 8, log_margin="| ")
    if lines and len(cause.cases) > 1:
        yield inert(f"  in {case.id}:")
    yield from (inert(f"  {line}", 400) for line in lines[:_EVIDENCE_LINES])
    yield from (f"  {line}" for line in _more(len(lines) - _EVIDENCE_LINES, "line"))
    exhibits = evidence.exhibits(case, 5, out)[:_EXHIBIT_LINES]
    yield from (inert(f"  {line}", 400) for line in exhibits)
    others = variants(cause)
    yield from (inert(f"  but {v.named(1)}: {v.message}", 400) for v in others[:_VARIANTS])
    yield from (f"  {line}" for line in _more(len(others) - _VARIANTS, "variant"))
    if remedy := evidence.remedy(case):
        yield inert(f"  {remedy}")
    if (log := evidence.log_path(case)) and (case.log_head or case.log_tail):
        yield inert(f"  log: {out / log}")
    earlier = filter(None, evidence.attempt_logs(case)[:-1])
    yield from (inert(f"  earlier attempt: {out / path}") for path in earlier)
    for each in cause.cases[:commands]:
        if each.again:
            yield _command("again", each.again)
        elif len(cause.cases) > 1:
            yield inert(f"  case: {each.id}")
    if (rest := len(cause.cases) - commands) > 0:
        yield f"  … and {rest:,} more; add --rerun-failed to run all the red cases again"


def _command(label: str, command: str) -> str:
    # A shell can meet these characters only inside single quotes, where '' changes nothing.
    return inert(f"  {label}: " + command.replace("##[", "##''["), 10_000)


def _metrics(result: RunResult) -> Iterator[str]:
    pairs = findings.notable_metrics(result)
    for case, metric in pairs[:_LIST_ITEMS]:
        line = inert(f"{findings.subject(case)}: {_measurement(metric)}")
        yield painted(line, "failed") if metric.status == "failed" else line
    yield from _more(len(pairs) - _LIST_ITEMS, "metric")
    yield from _listed("NO BASELINE", "warning", findings.missing_baselines(result))


def _measurement(metric: MetricResult) -> str:
    text = f"{metric.name} {quantity(metric.value, metric.unit)}"
    if (change := metric.change) is None:
        return text
    base = quantity(change.base_value, metric.unit)
    moved = percent_change(change.ratio) if change.base_value else "up" * (metric.value > 0)
    figures = f"{moved} from {base} ({interval(change)})".lstrip()
    return f"{text}, {figures}: {metric_verdict(metric)}"


def _updates(result: RunResult) -> Iterator[str]:
    """What `--update-expected` wrote: a passing `tensors` check that compared nothing."""
    updates = [
        (case, check)
        for case in result.cases
        for check in case.checks
        if check.kind == "tensors" and check.status == "passed" and not check.comparison
    ]
    for case, check in updates[:_UPDATES]:
        yield f"{painted('UPDATED', 'bold')} {inert(f'{case.id}: {check.message}')}"
        yield from (inert(f"  {line}") for line in check.details)
    yield from _more(len(updates) - _UPDATES, "update")


def _remarks(result: RunResult) -> Iterator[str]:
    yield from _listed("SKIPPED", "skipped", findings.skips(result))
    yield from _listed("NOTE", "warning", findings.flags(result))
    yield from _listed("WARNING", "warning", findings.warnings(result))
    for line in [*findings.quarantines(result), *result.warnings]:
        yield f"{painted('WARNING', 'warning')} {inert(line)}"


def _listed(word: str, colour: str, found: list[Finding]) -> Iterator[str]:
    for finding in found[:_LIST_ITEMS]:
        yield f"{painted(word, colour)} {inert(f'{finding.subject}: {finding.message}')}"
    yield from _more(len(found) - _LIST_ITEMS, "line")


def _kept_folders(result: RunResult) -> Iterator[str]:
    kept = sorted((case for case in result.cases if case.shell), key=lambda case: not case.red)
    for case in kept[:_TABLE_ROWS]:
        yield f"{painted('KEPT', 'bold')} {inert(findings.subject(case))}"
        yield _command("shell", case.shell)
    yield from _more(len(kept) - _TABLE_ROWS, "kept folder")


def _closing(result: RunResult, out: Path) -> Iterator[str]:
    if note := verdict.run_note(result):
        yield from (inert(line) for line in note.splitlines()[:_LIST_ITEMS])
    headline = painted(inert(verdict.headline(result)), verdict.run_status(result))
    yield f"{headline} in {duration(result.duration_s)}"
    if written := [name for name in REPORTS if (out / name).is_file()]:
        others = f" (also {some_of(written[1:], len(REPORTS))})" if written[1:] else ""
        yield inert(f"Reports: {out / written[0]}{others}")
