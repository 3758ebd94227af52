"""The page of `mlbench history`: its tables, and a chart for each metric. It has no script."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import Template

from mlbench.base.text import plural
from mlbench.metrics.history.findings import Findings
from mlbench.metrics.history.runs import Handset, History, Metric, Point
from mlbench.metrics.history.steps import FoundStep
from mlbench.reports.history import change_of, headline, name_of, tables
from mlbench.reports.html.page import asset, digest_of, inert_text
from mlbench.reports.wording import quantity, tokens_read_once
from mlbench.results.sections import Table

_CHARTS, _ROWS, _LABELLED_STEPS, _NAMED_HANDSETS = 200, 1000, 3, 8
_TOP, _BOTTOM = 46, 190  # in pixels. Across, a chart is in percent, so that its text keeps its size
_COLOURS = 5
_SHAPES = {"dot": "h0", "square": "h0", "upright": "m0 -4v8", "flat": "m0 -1v2"}


@tokens_read_once()
def history_page(findings: Findings) -> str:
    style = "".join(map(asset, ("page.css", "charts.css", "history.css", "narrow.css")))
    unread = findings.history.unread
    left_out = Table(title="Files that were not read", columns=["Why"], rows=[[u] for u in unread])
    cards = [*map(_table, tables(findings)), _charts(findings), _table(left_out) if unread else ""]
    return Template(asset("history.html")).substitute(
        headline=inert_text(headline(findings)),
        style=style,
        style_digest=digest_of(style),
        cards="\n".join(f'<section class="card">{card}</section>' for card in cards if card),
    )


def _table(table: Table) -> str:
    def row(cells: Sequence[object]) -> str:
        name, *texts = (inert_text(str(cell)) for cell in cells)
        rest = zip(table.columns[1:], texts, strict=True)
        values = "".join(f'<td data-label="{column}">{text}</td>' for column, text in rest)
        return f'<tr><td class="name">{name}</td>{values}</tr>'

    head = "".join(f"<th>{column}</th>" for column in table.columns)
    body = "".join(map(row, table.rows[:_ROWS]))
    return (
        f'<h2>{table.title}</h2><div class="rows" tabindex="0"><table>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    ) + _more(len(table.rows) - _ROWS, "which <code>--json</code> lists")


def _more(count: int, where: str) -> str:
    return f'<p class="muted">There are {count:,} more, {where}.</p>' if count > 0 else ""


def _charts(findings: Findings) -> str:
    """The metrics with the newest steps come first."""
    history, steps = findings.history, defaultdict(list)
    for step in findings.steps:
        steps[id(step.metric)].append(step)
    metrics = sorted(
        history.metrics, key=lambda each: -max((s.position for s in steps[id(each)]), default=-1)
    )
    figures = "".join(f for m in metrics[:_CHARTS] for f in _figures(history, m, steps[id(m)]))
    more = _more(len(metrics) - _CHARTS, "with older steps or none")
    return (
        figures and f'<h2>Each run, in commit order</h2><div class="columns">{figures}</div>{more}'
    )


def _figures(history: History, metric: Metric, steps: list[FoundStep]) -> Iterator[str]:
    by_model: dict[str, list[Point]] = defaultdict(list)
    for point in history.points(metric):
        by_model[point.handset.model].append(point)
    for model, points in by_model.items():
        unit = f", in {metric.unit}" if metric.unit else ""
        title = inert_text(f"{metric.case}: {metric.name}{unit}" + (model and f", on {model}"))
        handsets = list(dict.fromkeys(point.handset for point in points))
        own = [step for step in steps if step.model == model]
        yield (
            f"<figure><figcaption>{title}</figcaption>"
            f'<svg class="chart" height="{_BOTTOM + 36}" role="img" '
            f'aria-label="{title}: {plural(len(own), "step")}">'
            f"{''.join(_marks(history, points, handsets, own))}</svg>{_legend(handsets)}</figure>"
        )


def _marks(
    history: History, points: list[Point], handsets: list[Handset], steps: list[FoundStep]
) -> Iterator[str]:
    low, high = _range([point.value for point in points], steps)
    first, last = points[0].position, points[-1].position

    def x(position: float) -> float:
        return round(1 + 98 * (position - first) / (last - first or 1), 2)

    def y(value: float) -> int:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(max((value - low) / (high - low), 0), 1))

    for value in _ticks(low, high):
        yield f'<line class="rule" x2="100%" y1="{y(value)}" y2="{y(value)}"/>'
        yield _label(-1, y(value) + 4, quantity(value), "end")
    yield _label(0, _BOTTOM + 18, name_of(history.ordered[first]))
    yield _label(100, _BOTTOM + 18, name_of(history.ordered[last]), "end")
    if outside := sum(not low <= point.value <= high for point in points):
        note = f"{plural(outside, 'outlier')} drawn at the edge"
        yield _label(50, _BOTTOM + 33, note, "middle")
    dots = defaultdict(list)
    for position, value, handset in points:
        dots[handset].append((x(position), y(value)))
    yield f'<svg viewBox="0 0 100 {_BOTTOM}" height="{_BOTTOM}" preserveAspectRatio="none">'
    yield from (_dots(number, dots[handset]) for number, handset in enumerate(handsets))
    yield "</svg>"
    for age, step in enumerate(reversed(steps)):
        at, top = x(step.position - 0.5), 14 * min(age, _LABELLED_STEPS)
        yield f'<g class="{"failed" if step.worse else "passed"}">'
        yield f'<line class="jump" x1="{at}%" x2="{at}%" y1="{top + 2}" y2="{_BOTTOM}"/>'
        if age < _LABELLED_STEPS:
            shift, anchor = (-1, "end") if at > 50 else (1, "start")
            yield _label(at + shift, top + 11, change_of(step), anchor, "toned halo")
        yield "</g>"


def _dots(series: int, places: Sequence[tuple[float, float]]) -> str:
    """Each handset has a shape of its own, besides its colour."""
    shape, stroke = list(_SHAPES.items())[series % len(_SHAPES)]
    path = "".join(f"M{x} {y}{stroke}" for x, y in places)
    return f'<path class="dots {shape} series-{series % _COLOURS}" d="{path}"/>'


def _ticks(low: float, high: float) -> list[float]:
    """Round values between the two."""
    least = (high - low) / 6
    if not 0 < least < math.inf:
        return []
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _range(values: list[float], steps: list[FoundStep]) -> tuple[float, float]:
    """Without the outliers, which would flatten all else."""
    ordered, cut = sorted(values), len(values) // 10
    usual = [ordered[cut], ordered[-1 - cut], *(v for s in steps for v in (s.before, s.after))]
    reach = max(usual) - min(usual)
    low, high = max(ordered[0], min(usual) - reach), min(ordered[-1], max(usual) + reach)
    room = (high - low) / 20 or abs(high) / 20 or 1
    return (max(low - room, 0) if low >= 0 else low - room), high + room


def _label(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    place = f'x="{x:g}%" y="{y:g}" text-anchor="{anchor}"'
    return f'<text class="{style}" {place}>{inert_text(text)}</text>'


def _legend(handsets: list[Handset]) -> str:
    if not 1 < len(handsets) <= _NAMED_HANDSETS:
        return ""
    names = (
        f'<span><svg width="12" height="12" aria-hidden="true">{_dots(number, [(6, 6)])}</svg>'
        f"{inert_text(each.address)}</span>"
        for number, each in enumerate(handsets)
    )
    return f'<div class="legend">{"".join(names)}</div>'
