"""The details of cases, in parts that the page can do without, the most needed first."""

from array import array
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from mlbench.reports import findings
from mlbench.reports.wording import change_verdict, interval, short_commit
from mlbench.results.check import SuiteTest
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult
from mlbench.results.sections import FileLink, Section
from mlbench.tensors.result import Comparison, TensorResult

Part = tuple[str, Any]
_Numbered = list[tuple[int, CaseResult]]
# By planned id and metric name, then by device: each earlier run's start, commit and value.
_Trends = dict[tuple[str, str], dict[str, list[tuple[str, str, float]]]]

_FULLY_SHOWN_FAILURES = 20
_CASES_WITH_EVIDENCE = 1000
_TENSORS = 20_000
_TREND_RUNS = 100
_SUITE_TESTS = 2000
_SECTION_ENTRIES = {"text": 100_000, "rows": 2000, "bars": 2000, "nodes": 200}
_OWN_FIELDS = {"again", "shell", "exit_code", "tags", "health", "sent_bytes", "cached_bytes"}
_CHECK_FIELDS = {"kind", "status", "message", "details"}


def parts(result: RunResult, history: Sequence[RunResult]) -> Iterator[Part]:
    """A key is a kind of part, the case's position, and positions within the case."""
    numbered = list(enumerate(result.cases))
    red = [pair for pair in numbered if pair[1].red]
    rest = [pair for pair in numbered if not pair[1].red]
    # A flagged or measured pass is more likely to be opened than a plain one.
    rest.sort(key=lambda pair: not (findings.flags_of(pair[1]) or pair[1].metrics))
    firsts = {id(cause.first) for cause in findings.causes(result)[:_FULLY_SHOWN_FAILURES]}
    telling = [pair for pair in red if id(pair[1]) in firsts]
    other_red = [pair for pair in red if id(pair[1]) not in firsts]
    facts: dict[str, int] = {}
    trends = _trends(result, history)
    for group in (telling, other_red, rest):
        yield from _summaries(group, facts, trends)
        if group is telling:
            yield from _evidence(group)
    yield from _evidence(other_red[:_CASES_WITH_EVIDENCE])
    yield from _evidence(rest[:_CASES_WITH_EVIDENCE])
    for number, case in telling + other_red + rest:
        yield from _tensor_details(number, case, first=False)


def _summaries(group: _Numbered, facts: dict[str, int], trends: _Trends) -> Iterator[Part]:
    for number, case in group:
        summary = _summary(case)
        if case.facts:  # many cases share them
            owner = summary["facts"] = facts.setdefault(str(vars(case.facts)), number)
            if owner == number:
                yield f"facts/{number}", case.facts.model_dump(exclude_defaults=True)
        yield f"case/{number}", summary
        if case.metrics:
            yield f"metrics/{number}", [_metric(metric, case, trends) for metric in case.metrics]


def _evidence(group: _Numbered) -> Iterator[Part]:
    for number, case in group:
        if log := findings.log_excerpt(case):
            yield f"log/{number}", log
        for position, check in enumerate(case.checks):
            if check.comparison:
                yield f"tensors/{number}/{position}", _comparison(check.comparison)
        yield from _tensor_details(number, case, first=True)


def _summary(case: CaseResult) -> dict[str, Any]:
    found = {
        **case.model_dump(include=_OWN_FIELDS, exclude_defaults=True),
        "reason": findings.reason(case) if case.status != "passed" else "",
        "code": case.cause and case.cause.code,
        "evidence": findings.evidence(case) if case.status != "skipped" else [],
        "lastWords": findings.last_words(case, 8),
        "remedy": findings.remedy(case),
        "notes": [*findings.flags_of(case), *findings.case_warnings(case)],
        "place": case.place and f"{case.place.file}:{case.place.line}",
        "logPath": findings.log_path(case),
        "hasLog": bool(case.log_head or case.log_tail),
        "attempts": [vars(attempt) for attempt in case.attempts if len(case.attempts) > 1],
        "checks": [
            check.model_dump(include=_CHECK_FIELDS, exclude_defaults=True)
            | {"sections": [_section(each, case) for each in check.shown_sections()]}
            | ({"compared": True} if check.comparison else {})
            | (_suite(check.tests) if check.tests else {})
            for check in case.checks
        ],
    }
    return {key: value for key, value in found.items() if value or key == "exit_code"}


def _section(section: Section, case: CaseResult) -> dict[str, Any]:
    found = section.model_dump()
    if isinstance(section, FileLink):
        found["href"] = findings.file_path(case, section.path)
    for field, most in _SECTION_ENTRIES.items():
        if len(found.get(field, ())) > most:
            found |= {field: found[field][:most], "more": len(found[field]) - most}
    return found


def _suite(tests: Sequence[SuiteTest]) -> dict[str, Any]:
    shown = sorted(tests, key=lambda test: test.status not in ("failed", "error"))[:_SUITE_TESTS]
    return {"tests": [vars(test) for test in shown], "testCount": len(tests)}


def _metric(metric: MetricResult, case: CaseResult, trends: _Trends) -> dict[str, Any]:
    found = metric.model_dump(exclude_defaults=True)
    if metric.change:
        found |= {"said": change_verdict(metric), "interval": interval(metric.change)}
    if trend := trends.get((case.planned_id, metric.name)):
        found |= {"trend": trend, "trendDevice": _device_model(case)}
    return found


def _device_model(case: CaseResult) -> str:
    """Twins share a line, as they share a baseline."""
    return (case.facts and case.facts.model) or case.device or ""


def _trends(result: RunResult, history: Sequence[RunResult]) -> _Trends:
    units = {(c.planned_id, each.name): each.unit for c in result.cases for each in c.metrics}
    now = (result.started, result.duration_s)  # the folder of earlier runs may hold this one too
    earlier = [run for run in history if (run.started, run.duration_s) != now]
    trends: _Trends = {}
    for run in sorted(earlier, key=lambda run: run.started)[-_TREND_RUNS:]:
        commit = short_commit(run.commit)
        for case in run.cases:
            for metric in case.metrics:
                if units.get(key := (case.planned_id, metric.name)) == metric.unit:
                    line = trends.setdefault(key, {}).setdefault(_device_model(case), [])
                    line.append((run.started, commit, metric.value))
    return trends


def _first_divergence(comparison: Comparison) -> int | None:
    for number, tensor in enumerate(comparison.tensors):
        named = comparison.first_divergence_name in (None, tensor.name)
        if tensor.file == comparison.first_divergence and named and tensor.status != "extra":
            return number
    return None


def _comparison(comparison: Comparison) -> dict[str, Any]:
    """Of a huge comparison, the stretch around the first divergence."""
    first, total = _first_divergence(comparison), len(comparison.tensors)
    start = max(0, min((first or 0) - _TENSORS // 2, total - _TENSORS))
    rows = [_tensor_row(tensor) for tensor in comparison.tensors[start : start + _TENSORS]]
    return {"first": first, "start": start, "total": total, "tensors": rows}


def _tensor_row(tensor: TensorResult) -> list[Any]:
    """In the order of TENSOR_FIELDS in tensors.js."""
    state = "downstream" if tensor.status == "failed" and tensor.downstream else tensor.status
    row: list[Any] = [tensor.name, state, tensor.max_error, tensor.limit, tensor.operator]
    files = " against ".join(filter(None, (tensor.file, tensor.actual_file)))
    row += [tensor.dtype, tensor.shape, "" if files == tensor.name else files, tensor.figures]
    if tensor.status != "passed":
        row += [tensor.bad_elements, tensor.message, tensor.would_pass]
        row.append(tensor.pattern and [tensor.pattern.name, tensor.pattern.description])
    return row


def _tensor_details(number: int, case: CaseResult, first: bool) -> Iterator[Part]:
    """Those of each first divergence, or those of all other tensors."""
    for position, check in enumerate(case.checks):
        if check.comparison:
            divergence = _first_divergence(check.comparison)
            for index, tensor in enumerate(check.comparison.tensors):
                if (tensor.worst or tensor.picture) and (index == divergence) == first:
                    yield f"tensor/{number}/{position}/{index}", _tensor_detail(tensor)


def _tensor_detail(tensor: TensorResult) -> dict[str, Any]:
    # As text, since JavaScript's numbers would round an int64.
    worst = [[e.index, _exact(e.expected), _exact(e.actual), e.error] for e in tensor.worst]
    if (picture := tensor.picture) is None:
        return {"worst": worst}
    grids = {name: _packed(getattr(picture, name)) for name in ("expected", "actual", "error")}
    return {"worst": worst, "picture": vars(picture) | grids}


def _exact(value: int | float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.9g}"


def _packed(values: list[float]) -> str:
    """As float32 in base64, a quarter of the size of digits."""
    return b64encode(array("f", values).tobytes()).decode()
