"""The metrics in the summary: what failed or changed, and the rest folded."""

from collections.abc import Iterator

from mlbench.base.text import plural
from mlbench.reports import evidence, findings
from mlbench.reports.markdown.markup import code, escape, folded, table
from mlbench.reports.markdown.names import who
from mlbench.reports.wording import interval, metric_verdict, percent_change, quantity, some_of
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

_Pairs = list[tuple[CaseResult, MetricResult]]
_OPEN_ROWS = 6
_FOLDED_ROWS = 50


def metric_blocks(result: RunResult, crowded: bool) -> Iterator[str]:
    """`crowded` folds them all: the causes already hold those that failed."""
    if not (pairs := findings.notable_metrics(result)):
        return
    shown = [] if crowded else pairs
    if len(shown) > _OPEN_ROWS:
        shown = [pair for pair in pairs[:_OPEN_ROWS] if _is_news(pair[1])]
    notes = [
        f"**No baseline** for {who(missing)}: {escape(missing.message)}"
        for missing in findings.missing_baselines(result)[:5]
    ]
    bases = list(dict.fromkeys(filter(None, (evidence.baseline_of(m) for _, m in pairs))))
    about = [f"The baseline is from {escape(some_of(bases, 4), 400)}."] if bases else []
    if shown:
        yield "\n\n".join(["### Metrics", *notes, _table(shown), *about])
    else:
        yield from notes
    if rest := pairs[len(shown) :]:
        parts = [_table(rest[:_FOLDED_ROWS]), *([] if shown else about)]
        if rest[_FOLDED_ROWS:]:
            parts.append(f"… and {len(rest) - _FOLDED_ROWS:,} more, in `report.html`.")
        yield folded(plural(len(rest), "more metric" if shown else "metric"), "\n\n".join(parts))


def _is_news(metric: MetricResult) -> bool:
    return metric.status == "failed" or bool(metric.change and metric.change.verdict != "unchanged")


def _table(pairs: _Pairs) -> str:
    header, alignment = ["Case", "Device", "Metric", "Value"], "lllr"
    if compared := any(metric.change for _, metric in pairs):
        header += ["Base", "Change", "Interval"]
        alignment += "rrl"
    rows = (_row(case, metric, compared) for case, metric in pairs)
    return table([*header, "Verdict"], alignment + "l", rows)


def _row(case: CaseResult, metric: MetricResult, compared: bool) -> list[str]:
    row = [code(case.id, in_table=True), escape(findings.device_name(case), 80)]
    row += [escape(metric.name, 60), escape(quantity(metric.value, metric.unit), 40)]
    if metric.percentile is not None:
        row[-2] += f" (p{metric.percentile:g})"
    if change := metric.change:
        base = escape(quantity(change.base_value, metric.unit), 40)
        row += [base, percent_change(change.ratio), interval(change)]
    elif compared:
        row += ["", "", ""]
    if metric.status == "failed":
        return [*row, f"❌ {escape(metric_verdict(metric), 200)}"]
    said = "no baseline" if metric.no_baseline else metric_verdict(metric)
    return [*row, escape(said or metric.message, 200)]
