"""The causes in the summary: a table of all, and each with its evidence and its command."""

from collections.abc import Sequence

from mlbench.base.text import plural
from mlbench.reports import evidence, verdict
from mlbench.reports.causes import SINCE_WORDS, RedCause, opening_lines, readings, variants
from mlbench.reports.markdown.markup import code, code_block, escape, folded, size, table
from mlbench.reports.markdown.names import SIGNS, some_cases, who, with_code

_ROWS = 20
_READINGS_IN_A_ROW = 3
_EVIDENCE_LINES = 12
_EXHIBIT_LINES = 24
_VARIANTS = 8
_FOLDED_VARIANTS = 60


def cause_table(causes: Sequence[RedCause], room: int) -> str:
    """No group is crowded out: each has its first causes in the table."""
    turns: dict[str, int] = {}
    waiting = []
    for number, cause in enumerate(causes, 1):
        turns[cause.group] = turns.get(cause.group, 0) + 1
        waiting.append((turns[cause.group], number))
    rows = {}
    for _, number in sorted(waiting)[:_ROWS]:
        row = _row(number, causes[number - 1])
        if (room := room - size(" | ".join(row))) < 0:
            break
        rows[number] = row
    shown = [rows[number] for number in sorted(rows)]
    if left_out := len(causes) - len(rows):
        shown.append(["", "", f"… and {plural(left_out, 'more cause')}", ""])
    return table(["", "Whose", "Cause", "Where"], "rlll", shown)


def _row(number: int, cause: RedCause) -> list[str]:
    case = cause.first
    since = {"new": ", **new**", "base": ", already red", None: ""}[case.since]
    whose = f"{SIGNS[case.status]}&nbsp;{'lab' if cause.group == 'lab' else 'model'}{since}"
    found = [each for each in readings(cause) if each.message]
    # One example does for figures, but each line of a log may be a reason of its own.
    from_log = bool(evidence.last_words(case, 1))
    shown = found[: _READINGS_IN_A_ROW if from_log else 1]
    what = [escape(cause.message, 200)]
    for each in shown:
        named = f"{code(each.first.id, in_table=True)}: " if from_log and found[1:] else ""
        what.append(named + code(each.message, 200, in_table=True))
    if len(found) > len(shown):
        what[-1] += f" and {plural(len(found) - len(shown), 'other message')}"
    shared = f": **{escape(cause.shared, 200)}**" if cause.shared else ""
    return [str(number), whose, "<br>".join(what), who(cause, in_table=True) + shared]


def cause_section(cause: RedCause, number: int | None = None) -> str:
    case = cause.first
    since = f" ({SINCE_WORDS[case.since]})" if case.since else ""
    title = f"{SIGNS[case.status]} {verdict.WORDS[case.status]}{since}: {who(cause)}"
    parts = [f"### {number}. {title}" if number else f"### {title}", escape(cause.message)]
    if cause.shared:
        parts.append(f"**{escape(cause.shared[0].upper() + cause.shared[1:], 300)}.**")
    if case.status == "error":
        parts.append("*This is no verdict on the model: the case could not be run to its end.*")
    if len(cause.cases) > 1:
        parts.append(f"In {some_cases(cause, 3)}.")
    if lines := opening_lines(cause, 8):
        if len(cause.cases) > 1:
            parts[-1] += " From the first:"
        rest = len(lines) - _EVIDENCE_LINES
        more = [f"… and {plural(rest, 'more line')}"] if rest > 0 else []
        parts.append(code_block([*lines[:_EVIDENCE_LINES], *more]))
    if exhibits := evidence.exhibits(case, 5):
        parts.append(code_block(exhibits[:_EXHIBIT_LINES]))
    parts += _variants(cause)
    if remedy := evidence.remedy(case):
        parts.append(f"**What to do:** {with_code(remedy)}")
    if len(logs := list(filter(None, evidence.attempt_logs(case)))) > 1:
        parts.append(f"The logs of its attempts: {', '.join(map(code, logs[:8]))}.")
    if case.again:
        parts.append(code_block([case.again], "sh", 2000))
    return "\n\n".join(parts)


def _variants(cause: RedCause) -> list[str]:
    if not (others := variants(cause)):
        return []
    items = [f"- {some_cases(v, 2)}: {code(v.message, 300)}" for v in others[:_FOLDED_VARIANTS]]
    if rest := sum(len(each.cases) for each in others[_FOLDED_VARIANTS:]):
        items.append(f"- … and {plural(rest, 'more case')}, in `report.html`")
    if len(others) <= _VARIANTS:
        return ["Others differ:", "\n".join(items)]
    return [folded(f"Others differ, in {len(others):,} ways", "\n".join(items))]
