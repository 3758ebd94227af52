"""The one criterion that judges several tensors together."""

from collections.abc import Iterable
from math import isfinite, nan

from mlbench.tensors.compare.judge import rounded_up
from mlbench.tensors.outcome import Finding, Judged


def judge_mean_bias(findings: Iterable[Finding]) -> list[str]:
    """MindSpore Lite's mean bias is a mean over tensors: here, over those with one limit."""
    groups: dict[float, list[Finding]] = {}
    for finding in findings:
        if finding.bias_limit is not None:
            groups.setdefault(finding.bias_limit, []).append(finding)
    lines = []
    for limit, group in groups.items():
        biases = [finding.figures["mean_bias_percent"] for finding in group]
        mean = min(sum(biases) / len(biases), max(biases))
        lines.append(f"mean bias of all tensors: {mean:.4g}% (limit {limit:g}%)")
        for finding, bias in zip(group, biases, strict=True):
            passed = mean <= limit or bias <= limit
            judged = Judged("max_mean_bias_percent", bias, limit, passed)
            if finding.non_finite:
                judged = judged._replace(value=nan, passed=False)
            finding.criteria = sorted([*finding.criteria, judged], key=lambda one: one.passed)
            if not passed:
                fault = f"mean bias {bias:.4g}% is over the limit of {limit:g}%"
                alone = finding.status == "passed"
                finding.message = fault if alone else f"{finding.message}; {fault}"
                if isfinite(mean) and (alone or finding.would_pass):
                    remedies = (finding.would_pass, f"max_mean_bias_percent: {rounded_up(mean)}")
                    finding.would_pass = ", ".join(filter(None, remedies))
                finding.status, finding.zeros_would_pass = "failed", False
    return lines
