"""The end that running, merging and reporting share: the reports in the output folder."""

from dataclasses import dataclass
from pathlib import Path

from mlbench.reports.html.trends import Earlier
from mlbench.reports.write import write_reports
from mlbench.results.run import RunResult


@dataclass(frozen=True)
class Delivery:
    result: RunResult
    out: Path
    """Where the reports are, which is another folder if the one asked for is full."""
    idle: bool = False
    """`--rerun-failed` found nothing red, so this is the earlier result."""


def deliver(result: RunResult, out: Path, strict_junit: bool, history: Earlier = ()) -> Delivery:
    warnings = write_reports(result, out, strict_junit=strict_junit, history=history)
    return Delivery(result.with_warnings(*warnings), out)
