"""Writes a case's verdict and evidence down as its result."""

import statistics
from collections import defaultdict

from mlbench.base.cause import Cause
from mlbench.base.text import one_line
from mlbench.checks.ending import ending
from mlbench.metrics.extract.sample import unit_of
from mlbench.plan.case import Case
from mlbench.results.check import CheckResult
from mlbench.results.folder import CASES, LOG
from mlbench.results.metric import MetricResult
from mlbench.results.run import Attempt, CaseResult
from mlbench.results.sections import Bar, Bars, FileLink, Section, Text
from mlbench.runner.verdict.evidence import (
    AttemptEvidence,
    Checked,
    Evidence,
    Exited,
    NoDevice,
    NotCached,
    NotProfiled,
    Observed,
    ProcessRun,
    Quarantined,
    Reused,
    Sampled,
    UnexplainedExit,
)
from mlbench.runner.verdict.problems import metrics_of, why_no_base
from mlbench.runner.verdict.rules import Verdict, attempt_verdict, verdict
from mlbench.runner.verdict.second_opinion import finding_of

_MOST_WARNINGS = 20
_MOST_OPERATORS = 15
_MOST_SECTIONS = 50
_LAST_LINES = 10
_FINDINGS = {"real": "so it is not one device's fault", "flaky": "so the case is flaky"}


def earlier_log(number: int) -> str:
    """The name that an attempt's log takes once another attempt follows it."""
    return f"log.attempt{number}.txt"


def opinion_folder(number: int) -> str:
    return f"second-opinion-{number}"


def result_of(evidence: Evidence) -> CaseResult:
    case, found = evidence.case, verdict(evidence)
    result = CaseResult(
        id=case.id,
        stage=case.stage,
        origin=case.origin,
        matrix=dict(case.matrix),
        tags=case.spec.tags,
        status=found.status,
        message=found.message,
        cause=_cause(found),
        place=found.place or case.source.place(),
        blocked=found.blocked,
        broken_base=found.broken_base,
        flaky=found.flaky,
        expected_failure=found.expected_failure,
        device=evidence.ending.device if isinstance(evidence.ending, NoDevice) else None,
        attempts=[_attempt(evidence, index) for index in range(len(evidence.attempts))],
    )
    if (attempt := found.attempt) is None:
        return result
    checks = _shown_checks(attempt, found.run)
    exits = attempt.all(Exited)
    exits = [each for each in exits if each.run == found.run] or exits
    shown = {
        "device": attempt.device,
        "dir": f"{CASES}/{case.folder}",
        "exit_code": exits[-1].code if exits else None,
        "checks": checks,
        "metrics": _metrics(case, attempt) + _ungated_values(case, attempt),
        "cached": next((each.made for each in attempt.all(Reused)), ""),
        "warnings": _warnings(evidence, attempt, checks),
        "sections": _slowest(attempt) + _sections(attempt, found.run) + _opinion_logs(evidence),
    }
    return result.model_copy(update=shown | vars(attempt.trace))


def _cause(found: Verdict) -> Cause | None:
    observed = found.attempt.all(Observed) if found.attempt else []
    lines = [line for o in observed if o.run == found.run for line in o.observation.details]
    if not (found.cause and lines):
        return found.cause
    return found.cause.model_copy(update={"details": [*found.cause.details, *lines]})


def _attempt(evidence: Evidence, index: int) -> Attempt:
    attempt = evidence.attempts[index]
    found, trace = attempt_verdict(evidence.case, attempt), attempt.trace
    log = LOG if index + 1 == len(evidence.attempts) else earlier_log(index + 1)
    lines = (trace.log_tail or trace.log_head).splitlines()[-_LAST_LINES:] if found.cause else []
    return Attempt(
        device=attempt.device,
        status=found.status,
        message=found.message,
        code=found.cause.code if found.cause else "",
        duration_s=trace.duration_s,
        log=f"{CASES}/{evidence.case.folder}/{log}",
        last_lines=[one_line(line, 300) for line in lines],
    )


def _shown_checks(attempt: AttemptEvidence, run: ProcessRun | None) -> list[CheckResult]:
    """Those of the run that decided, or else of the first that is not the base's."""
    checked = sorted(attempt.all(Checked), key=lambda each: (each.run.number, each.index))
    if not any(each.run == run for each in checked):
        run = next((each.run for each in checked if each.run.variant != "base"), None)
    return [each.result for each in checked if each.run == run]


def _metrics(case: Case, attempt: AttemptEvidence) -> list[MetricResult]:
    if not (case.spec.paired and why_no_base(case, attempt)):
        return metrics_of(attempt)
    alone = {"no_baseline": "the base is broken"}
    return [each if each.change else each.model_copy(update=alone) for each in metrics_of(attempt)]


def _ungated_values(case: Case, attempt: AttemptEvidence) -> list[MetricResult]:
    """The monitors' values that no metric names."""
    taken = {*case.spec.metrics, *(metric.monitored for metric in case.spec.metrics.values())}
    counted = {each.run for each in attempt.all(Sampled) if each.run.variant != "base"}
    samples: dict[str, list[float]] = defaultdict(list)
    for each in attempt.all(Observed):
        for name, value in each.observation.values.items():
            if each.run in counted and name not in taken:
                samples[name].append(value)
    return [
        MetricResult(name=name, unit=unit_of(name), value=statistics.median(found), samples=found)
        for name, found in samples.items()
    ]


def _warnings(evidence: Evidence, shown: AttemptEvidence, checks: list[CheckResult]) -> list[str]:
    lines = [
        f"the command {ending(each.code)} on {attempt.device}, which could not be asked why."
        for attempt in evidence.attempts
        for each in attempt.all(UnexplainedExit)
    ]
    if shown.fault and attempt_verdict(evidence.case, shown).status == "failed":
        lines.append(f"its files may be incomplete: {shown.fault.cause.message}")
    if why := why_no_base(evidence.case, shown):
        compared = any(metric.change for metric in metrics_of(shown)) and evidence.case.spec.paired
        lines.append(
            f"{'the comparison ended early' if compared else 'nothing was compared'}: {why}"
        )
    lines += [f"not cached: {each.reason}." for each in shown.all(NotCached)]
    lines += [each.reason for each in shown.all(NotProfiled)]
    lines += _of_suspicion(evidence)
    lines += [line for each in shown.all(Sampled) for line in each.warnings]
    counted = {each.run for each in shown.all(Sampled)}
    for each in shown.all(Observed):
        lines += each.observation.warnings
        if (reason := each.observation.set_aside) and each.run not in counted:
            lines.append(f"{each.monitor} set aside run {each.run.number}: {reason}")
    told = {line for check in checks for line in check.warnings}
    lines += [line for c in shown.all(Checked) for line in c.result.warnings if line not in told]
    return list(dict.fromkeys(lines))[:_MOST_WARNINGS]


def _of_suspicion(evidence: Evidence) -> list[str]:
    if sick := [each.device for each in evidence.attempts if each.all(Quarantined)]:
        return [f"it had failed on {device}, which was quarantined." for device in sick]
    tries = [(attempt_verdict(evidence.case, a).status, a.device) for a in evidence.second_opinions]
    said = ", then ".join(f"{status} on {device}" for status, device in tries)
    meaning = _FINDINGS.get(finding_of(evidence), "which settles nothing")
    return [f"second opinion: {said}, {meaning}."] if tries else []


def _opinion_logs(evidence: Evidence) -> list[Section]:
    return [
        FileLink(title=f"second opinion on {each.device}", path=f"{opinion_folder(number)}/{LOG}")
        for number, each in enumerate(evidence.second_opinions, start=1)
        if each.all(Exited)
    ]


def _slowest(attempt: AttemptEvidence) -> list[Section]:
    slowest = sorted(attempt.trace.operators, key=lambda each: -each.ms)[:_MOST_OPERATORS]
    bars = [Bar(label=o.name, value=o.ms, note=f"{o.type} {o.device}".strip()) for o in slowest]
    return [Bars(title="Slowest operators", unit="ms", bars=bars)] if bars else []


def _sections(attempt: AttemptEvidence, decisive: ProcessRun | None) -> list[Section]:
    sections: list[Section] = []
    for each in sorted(attempt.all(Observed), key=lambda each: each.run != decisive):
        title = f"{each.monitor}, {each.run.name}" if each.run.name else each.monitor
        if each.observation.details:
            sections.append(Text(title=title, text="\n".join(each.observation.details)))
        sections += [FileLink(title=title, path=path) for path in each.files]
    return sections[:_MOST_SECTIONS]
