"""Makes the results of earlier runs, and folders of them."""

from datetime import datetime, timedelta, timezone

from mlbench.base.cause import Cause
from mlbench.results.device import Facts
from mlbench.results.metric import MetricResult
from mlbench.results.run import CaseResult, RunResult, worst
from mlbench.results.store import write_results


def commit_of(number):
    return f"{number:010d}".ljust(40, "a")


def hour(number):
    return (datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(hours=number)).isoformat()


def case(value=None, status="passed", *, id="infer", handset="A", model="Pixel 8", **more):
    metrics = [] if value is None else [MetricResult(name="ms", value=value, samples=[value])]
    blame = {"failed": "model", "error": "lab"}.get(status)
    fields = {
        "device": f"phone-{handset}",
        "facts": Facts(kind="adb", model=model, address=handset),
        "metrics": metrics,
        "cause": blame and Cause(code="exit", blame=blame, message="it broke."),
    }
    return CaseResult(id=id, stage="infer", status=status, **fields | more)


def run(number, *cases, **more):
    fields = {"commit": commit_of(number), "started": hour(number)} | more
    return RunResult(name="bench", status=worst(c.status for c in cases), cases=cases, **fields)


def store(folder, runs):
    for number, each in enumerate(runs):
        write_results(each, folder, f"{number}.json")
    return folder
