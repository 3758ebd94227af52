"""The details of causes and cases, in parts that the page can do without, the most needed first."""

from collections.abc import Iterator, Sequence
from typing import Any

from mlbench.reports import evidence, findings
from mlbench.reports.causes import RedCause, opening_lines, readings
from mlbench.reports.html import tensors
from mlbench.reports.html.trends import Trends
from mlbench.reports.wording import interval, metric_verdict, short_commit
from mlbench.results.check import CheckResult, SuiteTest
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult
from mlbench.results.sections import FileLink, Section

Part = tuple[str, Any]
_Numbered = list[tuple[int, CaseResult]]

_FULLY_SHOWN_CAUSES = 20
_READINGS = 200
_CASES_WITH_EVIDENCE = 1000
_SUITE_TESTS = 2000
_SECTION_ENTRIES = {"text": 100_000, "rows": 2000, "bars": 2000, "nodes": 200}
_OWN_FIELDS = {"again", "shell", "exit_code", "tags", "health", "sent_bytes", "cached_bytes"}


def parts(result: RunResult, causes: list[RedCause], trends: Trends) -> Iterator[Part]:
    """A key is a kind of part, the position of a cause or a case, and positions within that."""
    numbered = list(enumerate(result.cases))
    position = {id(case): number for number, case in numbered}
    red = [pair for pair in numbered if pair[1].red]
    rest = [pair for pair in numbered if not pair[1].red]
    # A flagged or measured pass is more likely to be opened than a plain one.
    rest.sort(key=lambda pair: not (findings.flags_of(pair[1]) or pair[1].metrics))
    groups = ([c for c in causes if c.group == name] for name in {c.group for c in causes})
    firsts = {id(cause.first) for group in groups for cause in group[:_FULLY_SHOWN_CAUSES]}
    telling = [pair for pair in red if id(pair[1]) in firsts]
    other_red = [pair for pair in red if id(pair[1]) not in firsts]
    facts: dict[str, int] = {}
    for group in (telling, other_red, rest):
        shown = {id(case) for _, case in group}
        for number, cause in enumerate(causes):
            if id(cause.first) in shown:
                yield f"cause/{number}", _cause(cause, position)
        yield from _summaries(group, facts, trends)
        if group is telling:
            yield from _evidence(group)
    yield from _channels(telling)
    yield from _evidence(other_red[:_CASES_WITH_EVIDENCE])
    yield from _evidence(rest[:_CASES_WITH_EVIDENCE])
    yield from _channels(other_red + rest)
    for number, case in telling + other_red + rest:
        yield from _tensor_details(number, case, of_culprits=False)


def _cause(cause: RedCause, position: dict[int, int]) -> dict[str, Any]:
    found = [each for each in readings(cause) if each.message]
    return {
        "lines": opening_lines(cause, 8),
        "fromLog": bool(evidence.last_words(cause.first, 1)),
        "readings": [[f.message, [position[id(c)] for c in f.cases]] for f in found[:_READINGS]],
    }


def _summaries(group: _Numbered, facts: dict[str, int], trends: Trends) -> Iterator[Part]:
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
        for key, layers in tensors.layers_of(case):
            yield f"tensors/{number}/{key}", tensors.listing(layers, case.dir)
        yield from _tensor_details(number, case, of_culprits=True)


def _tensor_details(number: int, case: CaseResult, of_culprits: bool) -> Iterator[Part]:
    for key, layers in tensors.layers_of(case):
        culprits = tensors.culprits(layers)
        for index, tensor in tensors.diagnosed(layers):
            if (index in culprits) == of_culprits:
                yield f"tensor/{number}/{key}/{index}", tensors.detail(tensor)


def _channels(group: _Numbered) -> Iterator[Part]:
    for number, case in group:
        for key, layers in tensors.layers_of(case):
            for index, tensor in tensors.diagnosed(layers):
                if tensor.picture and tensor.picture.channels:
                    drawn = list(map(tensors.drawing, tensor.picture.channels))
                    yield f"channels/{number}/{key}/{index}", drawn


def _summary(case: CaseResult) -> dict[str, Any]:
    attempts = zip(case.attempts, evidence.attempt_logs(case), strict=False)
    found = {
        **case.model_dump(include=_OWN_FIELDS, exclude_defaults=True),
        "reason": findings.reason(case) if case.status != "passed" else "",
        "code": case.cause and case.cause.code,
        "since": case.since,
        "evidence": evidence.evidence(case) if case.status != "skipped" else [],
        "lastWords": evidence.last_words(case, 8),
        "remedy": evidence.remedy(case),
        "notes": [*findings.flags_of(case), *findings.case_warnings(case)],
        "place": case.place and f"{case.place.file}:{case.place.line}",
        "logPath": evidence.log_path(case),
        "hasLog": bool(case.log_head or case.log_tail),
        "attempts": [vars(each) | {"log": log} for each, log in attempts if len(case.attempts) > 1],
        "checks": [_check(check, case) for check in case.checks],
        "layers": [key for key, _ in tensors.layers_of(case)],
        "sections": [_section(each, case) for each in case.sections],
    }
    return {key: value for key, value in found.items() if value or key == "exit_code"}


def _check(check: CheckResult, case: CaseResult) -> dict[str, Any]:
    found = check.model_dump(
        include={"kind", "status", "message", "details"}, exclude_defaults=True
    )
    if sections := check.shown_sections():
        found["sections"] = [_section(each, case) for each in sections]
    return found | (_suite(check.tests) if check.tests else {})


def _section(section: Section, case: CaseResult) -> dict[str, Any]:
    found = section.model_dump()
    if isinstance(section, FileLink):
        found["href"] = evidence.file_path(case, section.path)
    for field, most in _SECTION_ENTRIES.items():
        if len(found.get(field, ())) > most:
            found |= {field: found[field][:most], "more": len(found[field]) - most}
    return found


def _suite(tests: Sequence[SuiteTest]) -> dict[str, Any]:
    shown = sorted(tests, key=lambda test: test.status not in ("failed", "error"))[:_SUITE_TESTS]
    return {"tests": [vars(test) for test in shown], "testCount": len(tests)}


def _metric(metric: MetricResult, case: CaseResult, trends: Trends) -> dict[str, Any]:
    found = metric.model_dump(exclude_defaults=True, exclude={"steps"})
    extras = {
        "said": metric_verdict(metric),
        "interval": metric.change and interval(metric.change),
        "baseline": evidence.baseline_of(metric),
        "trend": trends.of(case, metric),
        "steps": [[short_commit(step.commit), step.ratio] for step in metric.steps],
    }
    return found | {key: value for key, value in extras.items() if value}
