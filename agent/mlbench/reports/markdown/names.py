"""How the summary writes outcomes, cases and advice."""

from mlbench.base.text import plural
from mlbench.reports.findings import Finding, device_name
from mlbench.reports.markdown.markup import code, escape
from mlbench.reports.traits import value_name
from mlbench.reports.wording import safe_line

_SHORT_NAME = 36
SIGNS = {
    "failed": "❌",
    "error": "🔌",
    "flaky": "🔁",
    "expected": "☑️",
    "passed": "✅",
    "skipped": "⏭️",
}


def who(finding: Finding, *, in_table: bool = False) -> str:
    case = finding.first
    if len(finding.cases) > 1:
        return escape(finding.subject, 200)
    name = device_name(case)
    if len(name) > _SHORT_NAME:  # a host's model is the whole name of its processor
        name = case.device or ""
    device = f" on {escape(name, 60)}" if name else ""
    values = [value_name(key, value) for key, value in case.matrix.items() if value != case.device]
    if in_table and values and len(case.id) > _SHORT_NAME:  # its evidence has the whole id
        return escape(f"{case.stage} ({', '.join(values)})", 200) + device
    return code(case.id, in_table=in_table) + device


def some_cases(finding: Finding, shown: int) -> str:
    names = ", ".join(code(case.id) for case in finding.cases[:shown])
    rest = len(finding.cases) - shown
    return f"{names} and {plural(rest, 'more case')}" if rest > 0 else names


def with_code(text: str) -> str:
    """Remedies and warnings put commands between backticks, and those alone keep their meaning."""
    pieces = safe_line(text).split("`")
    if len(pieces) % 2 == 0 or not all(piece.strip() for piece in pieces[1:-1]):
        return escape(text)
    words = (code(piece) if index % 2 else escape(piece) for index, piece in enumerate(pieces))
    return " ".join(filter(None, words)).replace("` .", "`.").replace("` ,", "`,")
