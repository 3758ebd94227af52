"""What a run has to tell, with whatever many cases share gathered so that it is said once."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from mlbench.base.text import printable
from mlbench.metrics.warnings import doubt
from mlbench.reports.verdict import OUTCOME_WORDS
from mlbench.reports.wording import some_of
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

Key = TypeVar("Key", bound=Hashable)
FLAKY = "flaky: passed only on a retry"


@dataclass(frozen=True)
class Finding:
    """One line, and the cases of which it is true."""

    message: str
    cases: list[CaseResult]

    @property
    def first(self) -> CaseResult:
        return self.cases[0]

    @property
    def subject(self) -> str:
        """`infer[model=a] on pixel`, or `50 cases on pixel, kirin`."""
        who = self.first.id if len(self.cases) == 1 else f"{len(self.cases):,} cases"
        devices = sorted({case.device or "" for case in self.cases})
        return f"{who} on {some_of(devices, 3, 'device')}" if all(devices) else who

    def named(self, shown: int) -> str:
        """`infer[model=a], infer[model=b] and 48 more cases`."""
        return some_of([case.id for case in self.cases], shown, "case")


def subject(case: CaseResult) -> str:
    return Finding("", [case]).subject


def device_name(case: CaseResult) -> str:
    """`pixel (Pixel 8)`."""
    model = case.facts.model if case.facts else ""
    return f"{case.device} ({model})" if model and model != case.device else case.device or ""


def grouped(
    cases: Iterable[CaseResult], key: Callable[[CaseResult], Key]
) -> dict[Key, list[CaseResult]]:
    groups: dict[Key, list[CaseResult]] = {}
    for case in cases:
        groups.setdefault(key(case), []).append(case)
    return groups


def reason(case: CaseResult) -> str:
    """Why the case did not pass. Never empty."""
    said = (case.message, case.cause.message if case.cause else "")
    given = next((text for text in said if printable(text).strip()), "")
    return given or f"{OUTCOME_WORDS[case.status]}, and the results give no reason"


def log_excerpt(case: CaseResult) -> str:
    gap = f"\n[… {case.log_omitted_bytes:,} bytes left out …]\n" if case.log_omitted_bytes else ""
    return case.log_head + gap + case.log_tail


def _gathered(result: RunResult, lines: Callable[[CaseResult], Iterable[str]]) -> list[Finding]:
    groups: dict[str, list[CaseResult]] = {}
    for case in result.cases:
        for line in dict.fromkeys(lines(case)):
            groups.setdefault(line, []).append(case)
    return [Finding(line, cases) for line, cases in groups.items()]


def case_warnings(case: CaseResult) -> list[str]:
    lines = [*case.warnings, *(line for check in case.checks for line in check.warnings)]
    lines += [_cached(case)] if case.cached and case.status != "passed" else []
    # A failure ends the pairs, so no setting would have given the other metrics more of them.
    paired = any(each.change and each.change.against == "paired" for each in case.metrics)
    if paired and case.status == "failed":
        lines += [" ".join(metric.warnings) for metric in case.metrics]
    else:
        lines += map(doubt, case.metrics)
    return list(dict.fromkeys(filter(None, lines)))


def warnings(result: RunResult) -> list[Finding]:
    return _gathered(result, case_warnings)


def flags_of(case: CaseResult) -> list[str]:
    """What sets a pass apart from a plain one."""
    if case.status != "passed":
        return []
    lines = []
    if case.expected_failure:
        found = case.cause.message if case.cause else case.message
        note = f"expected failure: {case.expected_failure}"
        lines.append(f"{note.removesuffix('.')}. It failed with: {found}" if found else note)
    if case.cached:
        lines.append(_cached(case))
    if case.flaky:
        failures = (each for each in case.attempts if each.status == "failed")
        words = next(([each.message, *each.last_lines[-1:]] for each in failures), [])
        first = ": ".join(filter(None, words))
        lines.append(f"{FLAKY}, after: {first}" if first else FLAKY)
    return lines


def _cached(case: CaseResult) -> str:
    return f"cached: the checks judged the log and files of its run of {case.cached}"


def flags(result: RunResult) -> list[Finding]:
    return _gathered(result, flags_of)


def quarantines(result: RunResult) -> list[str]:
    return [f"{each.device} was quarantined: {each.reason}" for each in result.quarantined]


def skips(result: RunResult) -> list[Finding]:
    return _gathered(result, lambda case: [reason(case)] if case.status == "skipped" else [])


def missing_baselines(result: RunResult) -> list[Finding]:
    return _gathered(result, lambda case: (m.no_baseline for m in case.metrics if m.no_baseline))


def notable_metrics(result: RunResult) -> list[tuple[CaseResult, MetricResult]]:
    """Every metric: those that fail first, then changes, then the merely measured."""
    order = {"slower": 0, "inconclusive": 1, "faster": 2, "unchanged": 3}

    def rank(pair: tuple[CaseResult, MetricResult]) -> tuple[bool, int, bool]:
        metric = pair[1]
        verdict = order[metric.change.verdict] if metric.change else len(order)
        return metric.status != "failed", verdict, not (metric.message or metric.no_baseline)

    return sorted(((case, metric) for case in result.cases for metric in case.metrics), key=rank)
