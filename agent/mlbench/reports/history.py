"""What a history shows, as JSON and as tables."""

import json
import math
from dataclasses import asdict
from typing import Any

from mlbench.base.text import plural
from mlbench.metrics.history.findings import Findings
from mlbench.metrics.history.runs import Run
from mlbench.metrics.history.steps import FoundStep
from mlbench.reports.wording import percent_change, quantity, short_commit
from mlbench.results.sections import Table


def as_json(findings: Findings) -> str:
    runs = findings.history.ordered

    def listed(step: FoundStep) -> dict[str, Any]:
        return {
            "case": step.metric.case,
            "metric": step.metric.name,
            "commit": runs[step.position].commit,
            "ratio": step.ratio if math.isfinite(step.ratio) else None,
            "previous_commit": runs[step.previous].commit,
            "started": runs[step.position].started,
            "device_model": step.model,
            "before": step.before,
            "after": step.after,
            "unit": step.metric.unit,
            "worse": step.worse,
        }

    found = {
        "runs": len(runs),
        "metrics": len(findings.history.metrics),
        "steps": list(map(listed, findings.steps)),
        "flaky": [asdict(each) | {"rate": each.rate} for each in findings.flaky],
        "devices": [asdict(each) | {"rate": each.rate} for each in findings.sick],
        "unread": findings.history.unread,
    }
    return json.dumps(found, indent=2)


def headline(findings: Findings) -> str:
    history, steps = findings.history, findings.steps
    found = plural(len(steps), "step") if steps else "No step"
    metrics, runs = plural(len(history.metrics), "metric"), plural(len(history.runs), "run")
    return f"{found} among {metrics} over {runs}"


def name_of(run: Run) -> str:
    return short_commit(run.commit) or run.started or "no commit"


def change_of(step: FoundStep) -> str:
    return f"{percent_change(step.ratio)}, {'worse' if step.worse else 'better'}"


def tables(findings: Findings) -> list[Table]:
    """Those that have rows. The newest step comes first."""
    runs = findings.history.ordered
    steps = [
        [
            step.metric.case,
            step.metric.name,
            step.model,
            change_of(step),
            f"{quantity(step.before)} to {quantity(step.after, step.metric.unit)}",
            name_of(runs[step.position]),
            name_of(runs[step.previous]),
        ]
        for step in sorted(findings.steps, key=lambda step: -step.position)
    ]
    flaky = [[e.case, f"{e.rate:.1%}", f"{e.flaky:,}", f"{e.runs:,}"] for e in findings.flaky]
    sick = [
        [e.device, f"{e.rate:.1%}", f"{e.errors:,}", f"{e.attempts:,}", f"{e.quarantines:,}"]
        for e in findings.sick
    ]
    found = {
        "Steps": ("Case|Metric|Device|Change|Value|First seen at|Not yet at", steps),
        "Flaky cases": ("Case|Rate|Flaky|Runs", flaky),
        "Devices with lab faults": ("Device|Rate|Faults|Attempts|Quarantines", sick),
    }
    return [
        Table(title=title, columns=columns.split("|"), rows=rows)
        for title, (columns, rows) in found.items()
        if rows
    ]
