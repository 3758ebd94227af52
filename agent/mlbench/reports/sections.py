"""The sections of a check or a monitor as plain lines, for the reports that cannot draw."""

from collections.abc import Iterator, Sequence

from mlbench.base.text import one_line, plural
from mlbench.reports.wording import quantity
from mlbench.results.sections import Bars, Diagram, FileLink, Section, Table, Text

_BAR_WIDTH = 20
_WIDEST_PADDING = 40


def section_lines(sections: Sequence[Section], folder: str, most: int) -> Iterator[str]:
    """`folder` is the case's. Each section gives its title and up to `most` entries."""
    for section in sections:
        if isinstance(section, FileLink):
            yield f"{section.title or 'file'}: {folder}{'/' * bool(folder)}{section.path}"
            continue
        if section.title:
            yield f"{section.title}:"
        lines, total = _entries(section, most)
        yield from (f"  {line}".rstrip() for line in lines)
        if total > most:
            yield f"  … and {plural(total - most, 'more line')}"


def _entries(section: Section, most: int) -> tuple[list[str], int]:
    match section:
        case Text(text=text):
            return text.splitlines()[:most], len(text.splitlines())
        case Table(columns=columns, rows=rows):
            return _aligned([columns, *([_cell(c) for c in row] for row in rows[:most])]), len(rows)
        case Bars(bars=bars, unit=unit):
            longest = max((abs(bar.value) for bar in bars), default=0) or 1
            cells = [
                [
                    bar.label,
                    quantity(bar.value, unit),
                    _bar(bar.value / longest),
                    bar.note + " ◀" * bar.marked,
                ]
                for bar in bars[:most]
            ]
            return _aligned(cells), len(bars)
        case Diagram(nodes=nodes, note=note):
            cells = [
                [n.label, n.note, *(f"{g.label} {g.note}" for g in n.gauges), "◀" * n.marked]
                for n in sorted(nodes, key=lambda node: not node.marked)[:most]
            ]
            return [*note.splitlines()[:1], *_aligned(cells)], len(nodes)
    return [], 0


def _cell(value: str | float | None) -> str:
    return quantity(value) if isinstance(value, float) else "" if value is None else str(value)


def _bar(share: float) -> str:
    return "█" * round(_BAR_WIDTH * share) if 0 <= share <= 1 else ""


def _aligned(rows: list[list[str]]) -> list[str]:
    widths: dict[int, int] = {}
    for row in rows:
        for index, cell in enumerate(row):
            widths[index] = max(widths.get(index, 0), min(len(cell), _WIDEST_PADDING))
    return ["  ".join(one_line(c).ljust(widths[i]) for i, c in enumerate(row)) for row in rows]
