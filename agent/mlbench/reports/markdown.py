"""summary.md, which is also the step summary, the check run's text and the comment."""

from collections.abc import Iterator, Sequence

from mlbench.base.text import plural
from mlbench.reports import findings, grid, verdict
from mlbench.reports.findings import Finding
from mlbench.reports.markup import code, code_block, escape, table
from mlbench.reports.wording import (
    change_verdict,
    duration,
    interval,
    percent_change,
    quantity,
    safe_line,
    short_commit,
    some_of,
    tokens_read_once,
)
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

_SUMMARY_BYTES = 1_000_000  # GitHub drops a step summary of over 1 MiB whole
SIGNS = {
    "failed": "❌",
    "error": "🔌",
    "flaky": "🔁",
    "expected": "☑️",
    "passed": "✅",
    "skipped": "⏭️",
}
_GRID_ROWS = 60
_GRID_COLUMNS = 8
_CAUSES = 100
_EVIDENCE_LINES = 12
_EXHIBIT_LINES = 24
_VARIANTS = 8
_METRIC_ROWS = 50
_LIST_ITEMS = 20
_CUT = "*Cut to fit. `report.html` in the run's output has everything.*"


@tokens_read_once()
def summary(result: RunResult, max_bytes: int = _SUMMARY_BYTES) -> str:
    """At most `max_bytes` of UTF-8. What does not fit is left out in whole blocks."""
    status = verdict.run_status(result)
    title = f"## {SIGNS[status]} {escape(verdict.headline(result))}"
    if _size(title) + _size(_CUT) > max_bytes:
        bare = f"{verdict.WORDS[status]}\n"
        return bare if len(bare) <= max_bytes else ""
    kept, room, whole = [title], max_bytes - _size(title) - _size(_CUT), True
    for block in _blocks(result, grid_bytes=room // 3):
        if _size(block) <= room:
            kept.append(block)
            room -= _size(block)
        else:
            whole = False
    return "\n\n".join(kept if whole else [*kept, _CUT]) + "\n"


def _size(block: str) -> int:
    return len(block.encode()) + 2


def _blocks(result: RunResult, grid_bytes: int) -> Iterator[str]:
    yield _about(result)
    if note := verdict.run_note(result):
        yield f"> {escape(note)}"
    if result.cases:
        yield _grid(result.cases, grid_bytes)
    causes = findings.causes(result)
    yield from map(_cause, causes[:_CAUSES])
    if causes[_CAUSES:]:
        yield f"… and {plural(len(causes) - _CAUSES, 'more cause')}, in `report.html`."
    yield from _metrics(result)
    yield from _list("Passed with a flag", findings.flags(result))
    yield from _list("Warnings", findings.warnings(result), result.warnings)
    yield from _list("Skipped", findings.skips(result))


def _about(result: RunResult) -> str:
    devices = {case.device for case in result.cases if case.device}
    parts = [code(result.name), plural(len(result.cases), "case")]
    if devices:
        parts[-1] += f" on {plural(len(devices), 'device')}"
    parts.append(duration(result.duration_s))
    if result.shard:
        parts.append(f"shard {result.shard.index} of {result.shard.count}")
    if result.commit:
        parts.append(f"commit {code(short_commit(result.commit))}")
    return " · ".join(parts)


def _grid(cases: Sequence[CaseResult], room: int) -> str:
    """The most detailed layout that stays readable and leaves room for the causes."""
    legend = " · ".join(
        f"{SIGNS[name]} {verdict.OUTCOME_WORDS[name]}" for name, _ in verdict.counted(cases)
    )
    devices = grid.devices_of(cases)
    stages = grid.stage_rows(cases)
    if len(devices) <= _GRID_COLUMNS:
        for heading, rows in (("Case", grid.case_rows(cases)), ("Stage", stages)):
            if len(rows) <= _GRID_ROWS:
                text = _by_device(heading, rows, devices)
                if _size(text) <= room:
                    return f"{text}\n\n{legend}"
    return f"{_by_stage(stages, room)}\n\n{legend}"


def _by_device(heading: str, rows: list[grid.Row], devices: list[str]) -> str:
    return table(
        [heading, *(escape(device, 40) for device in devices)],
        "l" + "c" * len(devices),
        (
            [code(row.label, in_table=True), *(_cell(row.cells.get(d, [])) for d in devices)]
            for row in rows
        ),
    )


def _by_stage(stages: list[grid.Row], room: int) -> str:
    """For more devices than a page has columns: names only those with a red case."""
    rows = []
    for stage in sorted(stages, key=lambda row: not _red_devices(row))[:_GRID_ROWS]:
        cases = [case for cell in stage.cells.values() for case in cell]
        red = escape(some_of(_red_devices(stage), 6), 200)
        row = [code(stage.label, in_table=True), str(len(stage.cells)), _cell(cases), red]
        if (room := room - _size(" | ".join(row))) < 0:
            break
        rows.append(row)
    if left_out := len(stages) - len(rows):
        rows.append([f"… and {plural(left_out, 'more stage')}", "", "", ""])
    return table(["Stage", "Devices", "Result", "Red on"], "lrll", rows)


def _red_devices(row: grid.Row) -> list[str]:
    return [device for device, cases in row.cells.items() if any(case.red for case in cases)]


def _cell(cases: list[CaseResult]) -> str:
    if len(cases) == 1:
        return SIGNS[verdict.outcome(cases[0])]
    return " ".join(f"{SIGNS[name]}&nbsp;{count:,}" for name, count in verdict.counted(cases))


def _who(finding: Finding) -> str:
    case = finding.first
    if len(finding.cases) > 1:
        return escape(finding.subject, 200)
    return code(case.id) + (f" on {escape(case.device, 60)}" if case.device else "")


def _some_cases(finding: Finding, shown: int) -> str:
    names = ", ".join(code(case.id) for case in finding.cases[:shown])
    rest = len(finding.cases) - shown
    return f"{names} and {rest:,} more" if rest > 0 else names


def _cause(cause: Finding) -> str:
    case = cause.first
    parts = [
        f"### {SIGNS[case.status]} {verdict.WORDS[case.status]}: {_who(cause)}",
        escape(cause.message),
    ]
    if case.status == "error":
        parts.append("*This is no verdict on the model: the case could not be run to its end.*")
    if len(cause.cases) > 1:
        parts.append(f"In {_some_cases(cause, 8)}.")
    if lines := findings.evidence(case) or findings.last_words(case, 8):
        if len(cause.cases) > 1:
            parts[-1] += " From the first:"
        rest = len(lines) - _EVIDENCE_LINES
        more = [f"… and {plural(rest, 'more line')}"] if rest > 0 else []
        parts.append(code_block([*lines[:_EVIDENCE_LINES], *more]))
    if exhibits := findings.exhibits(case, 5):
        parts.append(code_block(exhibits[:_EXHIBIT_LINES]))
    if variants := findings.variants(cause):
        items = [f"- {_some_cases(v, 2)}: {code(v.message, 300)}" for v in variants[:_VARIANTS]]
        rest = sum(len(each.cases) for each in variants[_VARIANTS:])
        more = [f"- … and {plural(rest, 'more case')}, in `report.html`"] if rest else []
        parts += ["Others differ:", "\n".join([*items, *more])]
    if remedy := findings.remedy(case):
        parts.append(f"**What to do:** {_with_code(remedy)}")
    if case.again:
        parts.append(code_block([case.again], "sh", 2000))
    return "\n\n".join(parts)


def _with_code(text: str) -> str:
    """Remedies and warnings put commands between backticks, and those alone keep their meaning."""
    pieces = safe_line(text).split("`")
    if len(pieces) % 2 == 0 or not all(piece.strip() for piece in pieces[1:-1]):
        return escape(text)
    words = (code(piece) if index % 2 else escape(piece) for index, piece in enumerate(pieces))
    return " ".join(filter(None, words)).replace("` .", "`.").replace("` ,", "`,")


def _metrics(result: RunResult) -> Iterator[str]:
    pairs = findings.notable_metrics(result)
    if not pairs:
        return
    parts = ["### Metrics"]
    for missing in findings.missing_baselines(result)[:5]:
        parts.append(f"**No baseline** for {_who(missing)}: {escape(missing.message)}")
    header, alignment = ["Case", "Device", "Metric", "Value"], "lllr"
    compared = any(metric.change for _, metric in pairs)
    if compared:
        header += ["Base", "Change", "Interval"]
        alignment += "rrl"
    rows = (_metric_row(case, metric, compared) for case, metric in pairs[:_METRIC_ROWS])
    parts.append(table([*header, "Verdict"], alignment + "l", rows))
    if pairs[_METRIC_ROWS:]:
        parts.append(f"… and {len(pairs) - _METRIC_ROWS:,} more, in `report.html`.")
    yield "\n\n".join(parts)


def _metric_row(case: CaseResult, metric: MetricResult, compared: bool) -> list[str]:
    row = [code(case.id, in_table=True), escape(case.device or "", 40), escape(metric.name, 60)]
    row.append(escape(quantity(metric.value, metric.unit), 40))
    if change := metric.change:
        base = escape(quantity(change.base_value, metric.unit), 40)
        row += [base, percent_change(change.ratio), interval(change)]
    elif compared:
        row += ["", "", ""]
    said = "no baseline" if metric.no_baseline else change_verdict(metric)
    if metric.status == "failed":
        slower = change and change.verdict == "slower"
        return [*row, f"❌ {escape(said if slower else metric.message or 'failed', 200)}"]
    return [*row, escape(said or metric.message, 200)]


def _list(heading: str, found: list[Finding], general: Sequence[str] = ()) -> Iterator[str]:
    items = [escape(line) for line in general[:_LIST_ITEMS]]
    items += [f"{_who(each)}: {_with_code(each.message)}" for each in found[:_LIST_ITEMS]]
    if rest := len(general) + len(found) - len(items):
        items.append(f"… and {rest:,} more")
    if items:
        yield "\n".join([f"### {heading}", "", *(f"- {item}" for item in items)])
