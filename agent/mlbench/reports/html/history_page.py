"""The page of `mlbench history`: its tables, and a chart for each metric. It has no script."""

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
_WIDTH, _LEFT, _TOP, _BOTTOM = 560, 56, 46, 190
_SERIES_STYLES = 5


@tokens_read_once()
def history_page(findings: Findings) -> str:
    style = "".join(map(asset, ("page.css", "charts.css", "history.css")))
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
    def row(cells: Sequence[object], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{inert_text(str(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in table.rows[:_ROWS])
    return (
        f'<h2>{table.title}</h2><div class="rows" tabindex="0"><table>'
        f"<thead>{row(table.columns, 'th')}</thead><tbody>{body}</tbody></table></div>"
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
            f'<svg class="chart" viewBox="0 0 {_WIDTH} {_BOTTOM + 22}" role="img" '
            f'aria-label="{title}: {plural(len(own), "step")}">'
            f"{''.join(_marks(history, points, handsets, own))}</svg>{_legend(handsets)}</figure>"
        )


def _marks(
    history: History, points: list[Point], handsets: list[Handset], steps: list[FoundStep]
) -> Iterator[str]:
    low, high = _range([point.value for point in points], steps)
    first, last = points[0].position, points[-1].position

    def x(position: float) -> float:
        return round(
            _LEFT + 6 + (_WIDTH - _LEFT - 12) * (position - first) / (last - first or 1), 1
        )

    def y(value: float) -> int:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(max((value - low) / (high - low), 0), 1))

    for value in (low + (high - low) * part / 3 for part in range(4)):
        yield f'<path class="rule" d="M{_LEFT} {y(value)}H{_WIDTH}"/>'
        yield _label(_LEFT - 6, y(value) + 4, quantity(value), "end")
    yield _label(_LEFT, _BOTTOM + 18, name_of(history.ordered[first]))
    yield _label(_WIDTH, _BOTTOM + 18, name_of(history.ordered[last]), "end")
    if outside := sum(not low <= point.value <= high for point in points):
        note = f"{plural(outside, 'outlier')} drawn at the edge"
        yield _label((_LEFT + _WIDTH) / 2, _BOTTOM + 18, note, "middle")
    dots = defaultdict(list)
    for position, value, handset in points:
        dots[handset].append(f"M{x(position)} {y(value)}h0")
    for number, handset in enumerate(handsets):
        path = "".join(dots[handset])
        yield f'<path class="dots series-{number % _SERIES_STYLES}" d="{path}"/>'
    for age, step in enumerate(reversed(steps)):
        at, top = x(step.position - 0.5), 14 * min(age, _LABELLED_STEPS)
        yield f'<g class="{"failed" if step.worse else "passed"}">'
        yield f'<path class="jump" d="M{at} {top + 2}V{_BOTTOM}"/>'
        if age < _LABELLED_STEPS:
            text = f"{change_of(step)}, at {name_of(history.ordered[step.position])}"
            shift, anchor = (-5, "end") if at > _WIDTH / 2 else (5, "start")
            yield _label(at + shift, top + 11, text, anchor, "toned halo")
        yield "</g>"


def _range(values: list[float], steps: list[FoundStep]) -> tuple[float, float]:
    """Without the outliers, which would flatten all else."""
    ordered, cut = sorted(values), len(values) // 10
    usual = [ordered[cut], ordered[-1 - cut], *(v for s in steps for v in (s.before, s.after))]
    reach = max(usual) - min(usual)
    low, high = max(ordered[0], min(usual) - reach), min(ordered[-1], max(usual) + reach)
    room = (high - low) / 20 or abs(high) / 20 or 1
    return (max(low - room, 0) if low >= 0 else low - room), high + room


def _label(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    place = f'x="{x:g}" y="{y:g}" text-anchor="{anchor}"'
    return f'<text class="{style}" {place}>{inert_text(text)}</text>'


def _legend(handsets: list[Handset]) -> str:
    if not 1 < len(handsets) <= _NAMED_HANDSETS:
        return ""
    names = (
        f'<span class="key series-{number % _SERIES_STYLES}">{inert_text(each.address)}</span>'
        for number, each in enumerate(handsets)
    )
    return f'<div class="legend">{"".join(names)}</div>'
