"""Orders the summary: the verdict, the causes and the grid fit a screen, and the rest is folded."""

from collections.abc import Iterator, Sequence

from mlbench.base.text import plural
from mlbench.reports import findings, verdict
from mlbench.reports.causes import RedCause, causes, shared_by_failures
from mlbench.reports.evidence import statement
from mlbench.reports.findings import Finding
from mlbench.reports.markdown.causes import cause_section, cause_table
from mlbench.reports.markdown.grid import case_grid
from mlbench.reports.markdown.markup import code, escape, folded, size
from mlbench.reports.markdown.metrics import metric_blocks
from mlbench.reports.markdown.names import SIGNS, who, with_code
from mlbench.reports.wording import duration, short_commit, tokens_read_once
from mlbench.results.run import RunResult

_SUMMARY_BYTES = 1_000_000  # GitHub drops a step summary of over 1 MiB whole
_OPEN_CAUSES = 2
_CAUSES_BESIDE_A_GRID = 6  # more fill the screen by themselves
_CAUSES = 100
_OPEN_ITEMS = 3
_LIST_ITEMS = 20
_CUT = "*Cut to fit. `report.html` in the run's output has everything.*"


@tokens_read_once()
def summary(result: RunResult, max_bytes: int = _SUMMARY_BYTES) -> str:
    """At most `max_bytes` of UTF-8. What does not fit is left out in whole blocks."""
    status = verdict.run_status(result)
    title = f"## {SIGNS[status]} {escape(verdict.headline(result))}"
    room = max_bytes - size(title) - size(_CUT)
    if room < 0:
        bare = f"{verdict.WORDS[status]}\n"
        return bare if len(bare) <= max_bytes else ""
    found = causes(result)
    families = any(cause.message != statement(cause.first) for cause in found)
    crowded = families or len(found) > _OPEN_CAUSES
    head, head_cut = _fitting(_head(result, found, crowded, room), room)
    room -= sum(map(size, head))
    tail, tail_cut = _fitting(_tail(result, crowded), room // 2 if crowded else room)
    room -= sum(map(size, tail))
    details, details_cut = _details(found, room) if crowded else ([], False)
    cut = [_CUT] if head_cut or tail_cut or details_cut else []
    return "\n\n".join([title, *head, *details, *tail, *cut]) + "\n"


def _fitting(blocks: Iterator[str], room: int) -> tuple[list[str], bool]:
    """Also says whether any was left out."""
    kept, cut = [], False
    for block in blocks:
        if size(block) <= room:
            kept.append(block)
            room -= size(block)
        else:
            cut = True
    return kept, cut


def _head(result: RunResult, found: list[RedCause], crowded: bool, room: int) -> Iterator[str]:
    yield _about(result)
    if note := verdict.run_note(result):
        yield f"> {escape(note)}"
    if shared := shared_by_failures(result, found):
        yield f"**What the failures share:** {escape(shared, 300)}."
    if crowded:
        yield cause_table(found, room // 2)
    else:
        yield from map(cause_section, found)
    for line in findings.quarantines(result)[:_LIST_ITEMS]:
        yield f"{SIGNS['error']} {escape(line)}"
    if len(found) > _CAUSES_BESIDE_A_GRID:
        yield folded("The cases by device", case_grid(result.cases, room // 4, join_alike=False))
    elif result.cases:
        yield case_grid(result.cases, room // 4, join_alike=len(found) > _OPEN_CAUSES)


def _details(found: list[RedCause], room: int) -> tuple[list[str], bool]:
    title = "The evidence of each cause, and the command that runs it again"
    more = f"… and {plural(len(found) - _CAUSES, 'more cause')}, in `report.html`."
    sections = [cause_section(cause, number) for number, cause in enumerate(found[:_CAUSES], 1)]
    sections += [more] * (len(found) > _CAUSES)
    kept, cut = _fitting(iter(sections), room - size(folded(title, "")))
    return [folded(title, "\n\n".join(kept))] if kept else [], cut


def _tail(result: RunResult, crowded: bool) -> Iterator[str]:
    yield from metric_blocks(result, crowded)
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


def _list(heading: str, found: list[Finding], general: Sequence[str] = ()) -> Iterator[str]:
    items = [escape(line) for line in general[:_LIST_ITEMS]]
    items += [f"{who(each)}: {with_code(each.message)}" for each in found[:_LIST_ITEMS]]
    total = len(general) + len(found)
    if rest := total - len(items):
        items.append(f"… and {rest:,} more")
    text = "\n".join(f"- {item}" for item in items)
    if total > _OPEN_ITEMS:
        yield folded(f"{heading} ({total:,})", text)
    elif total:
        yield f"### {heading}\n\n{text}"
