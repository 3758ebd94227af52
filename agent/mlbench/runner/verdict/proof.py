"""What an attempt must show before it may pass. That nothing went wrong is not enough."""

from collections import Counter

from mlbench.manifest.model import Stage
from mlbench.metrics.series import Variant
from mlbench.metrics.spec import is_gate
from mlbench.plan.case import Case
from mlbench.runner.verdict.evidence import (
    Accepted,
    AttemptEvidence,
    Checked,
    Completed,
    Exited,
    Reused,
    Sampled,
    SetUp,
)
from mlbench.runner.verdict.problems import key_of, metrics_of, why_no_base


def spec_of(case: Case, variant: Variant | None) -> Stage:
    return case.base if variant == "base" and case.base else case.spec


def missing_proof(case: Case, attempt: AttemptEvidence) -> str:
    """The first thing that was asked for and is not in the evidence, or nothing."""
    if not attempt.all(Completed):
        return "that the attempt came to its end"
    if case.spec.has_setup and not attempt.all(SetUp):
        return "that the device was set up"
    if attempt.all(Reused) and (not case.spec.cache or why_not_reusable(case.spec)):
        return "that the command ran, as the cache cannot stand in for it"
    alone = bool(case.spec.paired and why_no_base(case, attempt))
    return _of_runs(case, attempt, alone) or _of_gates(case.spec, attempt, alone)


def why_not_reusable(spec: Stage) -> str:
    """A stored run stands for one run, and says nothing of how fast the device is today."""
    if spec.paired or spec.repeat > 1 or spec.operators:
        return "it runs more than once"
    if spec.monitors or not all(m.exact and not m.peak_memory for m in spec.metrics.values()):
        return "it has monitors, or metrics that are not `exact`"
    return ""


def _of_runs(case: Case, attempt: AttemptEvidence, alone: bool) -> str:
    accepted = {each.run for each in attempt.all(Accepted)}
    sampled = {each.run for each in attempt.all(Sampled)}
    held = {(c.run, c.index) for c in attempt.all(Checked) if c.result.status == "passed"}
    for run in sampled | {each.run for each in attempt.all(Exited)}:
        if alone and run.variant == "base":
            continue
        if run not in accepted:
            return f"that run {run.number} ended well"
        for index in range(len(spec_of(case, run.variant).checks)):
            if (run, index) not in held:
                return f"that check {index + 1} judged run {run.number}"
    counts = Counter(run.variant for run in sampled)
    variants: list[Variant | None] = ["candidate", "base"] if case.spec.paired else [None]
    for variant in variants[: 1 if alone else None]:
        if counts[variant] < case.spec.repeat:
            return f"that the {variant or 'command'} ran as often as `repeat` asks"
    return ""


def _of_gates(spec: Stage, attempt: AttemptEvidence, alone: bool) -> str:
    metrics = metrics_of(attempt)
    for key, metric_spec in spec.metrics.items():
        results = [metric for metric in metrics if key_of(metric, spec) == key]
        if not results and not metric_spec.optional:
            return f'that the metric "{key}" was measured'
        compared = any(metric.change for metric in results)
        if spec.paired and is_gate(metric_spec, spec.paired) and not (compared or alone):
            return f'that the metric "{key}" was compared with the base'
    return ""
