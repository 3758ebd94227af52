"""What a run has to tell, with whatever many cases share gathered so that it is said once."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from mlbench.base.text import printable
from mlbench.metrics.warnings import doubt
from mlbench.reports.sections import section_lines
from mlbench.reports.verdict import OUTCOME_WORDS
from mlbench.reports.wording import some_of
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult

Key = TypeVar("Key", bound=Hashable)
FLAKY = "flaky: passed only on a retry"
_WORD = re.compile(r"\w+")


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
        devices = list(dict.fromkeys(case.device or "" for case in self.cases))
        return f"{who} on {some_of(devices, 3)}" if all(devices) else who

    def named(self, shown: int) -> str:
        """`infer[model=a], infer[model=b] and 48 more`."""
        return some_of([case.id for case in self.cases], shown)


def subject(case: CaseResult) -> str:
    return Finding("", [case]).subject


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


def causes(result: RunResult) -> list[Finding]:
    """Each cause of a red case: the model's first, then the lab's, widest first."""
    groups = grouped(
        (case for case in result.cases if case.red),
        lambda case: (case.status, case.cause.code if case.cause else "", reason(case)),
    )
    found = [Finding(message, cases) for (_, _, message), cases in groups.items()]
    return sorted(found, key=lambda cause: (cause.first.status != "failed", -len(cause.cases)))


def variants(cause: Finding) -> list[Finding]:
    """Where cases of a cause differ from its first: in their figures, or in their last words."""
    if len(cause.cases) == 1:
        return []
    _, *others = grouped(cause.cases, _likeness).values()
    found = (Finding(_gist(cases[0]), cases) for cases in others)
    return sorted((each for each in found if each.message), key=lambda each: -len(each.cases))


def _gist(case: CaseResult) -> str:
    return "".join(evidence(case)[:1] or last_words(case, 1))


def _likeness(case: CaseResult) -> str:
    """A check's figures count. In a log, numbers and the case's own values make no difference."""
    if any(check.status == "failed" for check in case.checks):
        return _gist(case)
    own = set(_WORD.findall(" ".join(case.matrix.values())))
    words = _WORD.findall(_gist(case))
    return " ".join(word for word in words if word not in own and not re.search(r"\d", word))


def evidence(case: CaseResult) -> list[str]:
    """The lines that back the case's cause, and whatever else failed in it."""
    lines = list(case.cause.details) if case.cause else []
    said = reason(case)
    for check in case.checks:
        if check.status in ("failed", "error"):
            if check.message not in said and check.message not in lines:
                lines.append(f"{check.kind}: {check.message}")
            known = set(lines)
            lines += [line for line in check.details if line not in known]
    for metric in case.metrics:
        line = f"{metric.name}: {metric.message}"
        if metric.status == "failed" and metric.message not in said and line not in lines:
            lines.append(line)
    return lines


def remedy(case: CaseResult) -> str:
    advice = case.cause.remedy if case.cause else ""
    return "" if advice in case.message else advice


def last_words(case: CaseResult, count: int) -> list[str]:
    """The end of the log, for a failure that nothing else explains."""
    if case.status != "failed" or evidence(case) or any(c.status == "failed" for c in case.checks):
        return []
    if any(metric.status == "failed" for metric in case.metrics):
        return []
    text = case.log_tail if case.log_omitted_bytes else case.log_head + case.log_tail
    end = "\n".join(text.rstrip().rsplit("\n", 4 * count)[-4 * count :])
    return [line for line in printable(end).split("\n") if line.strip()][-count:]


def log_excerpt(case: CaseResult) -> str:
    gap = f"\n[… {case.log_omitted_bytes:,} bytes left out …]\n" if case.log_omitted_bytes else ""
    return case.log_head + gap + case.log_tail


def file_path(case: CaseResult, name: str) -> str:
    """Relative to the output folder; empty unless it is a plain path under `cases/`."""
    path = f"{case.dir}/{name}"
    plain = path.isprintable() and "\\" not in path and ".." not in path.split("/")
    return path if plain and path.startswith("cases/") else ""


def log_path(case: CaseResult) -> str:
    return file_path(case, "log.txt")


def exhibits(case: CaseResult, most: int) -> list[str]:
    """The sections of the checks that failed, as lines."""
    failed = [check for check in case.checks if check.status in ("failed", "error")]
    return list(section_lines(failed, case.dir, most))


def _gathered(result: RunResult, lines: Callable[[CaseResult], Iterable[str]]) -> list[Finding]:
    groups: dict[str, list[CaseResult]] = {}
    for case in result.cases:
        for line in dict.fromkeys(lines(case)):
            groups.setdefault(line, []).append(case)
    return [Finding(line, cases) for line, cases in groups.items()]


def case_warnings(case: CaseResult) -> list[str]:
    lines = [*case.warnings, *(line for check in case.checks for line in check.warnings)]
    return list(dict.fromkeys([*lines, *filter(None, map(doubt, case.metrics))]))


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
    if case.flaky:
        first = next((each.message for each in case.attempts if each.status == "failed"), "")
        lines.append(f"{FLAKY}, after: {first}" if first else FLAKY)
    return lines


def flags(result: RunResult) -> list[Finding]:
    return _gathered(result, flags_of)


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
