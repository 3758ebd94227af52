"""Reads the result of a case as an answer about a commit."""

import re

from mlbench.app.bisect.trials import Figure, Pairs, Trial
from mlbench.manifest.model import Stage
from mlbench.reports.findings import log_excerpt, reason
from mlbench.results.run import CaseResult
from mlbench.runner.verdict.problems import key_of

# A command that builds and then tests may exit with the same code for either.
_BUILD_FAILED = re.compile(
    r"^\S+:\d+(:\d+)?: (fatal )?error\b|undefined reference to|^ld\S*: error|^CMake Error"
    r"|^error: could not compile|^(Syntax|Indentation)Error:|: Syntax error:",
    re.MULTILINE,
)


def trial_of(result: CaseResult, spec: Stage) -> Trial:
    figures = _figures(result, spec)
    if result.status == "passed":
        return Trial(status="passed", figures=figures)
    if result.cause is None:
        return Trial(status="unbuilt", message=f"it was skipped: {reason(result)}")
    part = "files" if result.exit_code in spec.ok_exit_codes else "command"
    ways = {f"check {n} {check.kind}": check.status for n, check in enumerate(result.checks)}
    ways |= {f"metric {metric.name}": metric.status for metric in result.metrics}
    failures = [way for way, status in ways.items() if status == "failed"]
    if result.cause.code not in ("check", "metric") or not failures:
        unbuilt = bool(_BUILD_FAILED.search(log_excerpt(result)))
        failures, ways = [f"{part}:{result.cause.code} {result.exit_code} {unbuilt}"], {}
    missed = [metric.name for metric in result.metrics if metric.status == "failed"]
    return Trial(
        status="failed",
        message=reason(result),
        failures=failures,
        held=[way for way, status in ways.items() if status == "passed"]
        + ["command:"] * (part == "files"),
        figures=figures,
        over_budget=missed if result.cause.code == "metric" else [],
    )


def pairs_of(result: CaseResult) -> Pairs:
    return {
        metric.name: list(zip(metric.change.base_samples, metric.samples, strict=False))
        for metric in result.metrics
        if metric.change and (result.cause is None or result.cause.code == "metric")
    }


def _figures(result: CaseResult, spec: Stage) -> dict[str, Figure]:
    """Those that the stage asks for, without what a runtime or a monitor reports besides."""
    figures, asked = {}, dict[str, str | None]()
    for metric in result.metrics:
        figure = metric.origin.figure if metric.origin else None
        if (key := key_of(metric, spec)) and asked.setdefault(key, figure) == figure:
            own = spec.metrics[key]
            figures[metric.name] = Figure(
                value=metric.value, better=metric.better, bound=own.bound, exact=own.exact
            )
    return figures
