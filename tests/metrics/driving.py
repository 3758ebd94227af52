"""Drives a `Series` as the runner does, with given text or times in place of a command."""

from pathlib import Path

from mlbench.base.output import Output
from mlbench.metrics.baseline import Baseline
from mlbench.metrics.series import Series
from mlbench.metrics.spec import MetricSpec, PairedSpec
from mlbench.results.device import Facts
from mlbench.results.run import CaseResult, RunResult

PIXEL = Facts(kind="adb", model="Pixel 8")
NO_LOG = Output(Path("/dev/null"))


def series_of(spec, *, name="m", paired=None, **options):
    defaults = {"repeat": 1, "baseline": None, "case_id": "c", "facts": PIXEL, "family": 1}
    if paired is not None:
        paired = PairedSpec(base={}, candidate={}, **paired)
    return Series({name: MetricSpec(**spec)}, paired=paired, **defaults | {"seed": 1} | options)


def with_logs(folder, series, printed):
    """`printed` gives the text of each turn."""
    log = Output(folder / "log.txt")
    for turn in series.runs():
        log.path.write_bytes(printed(turn).encode())
        series.record(turn, log, log, folder, 1)
    return series.results()


def with_times(series, seconds):
    for turn in series.runs():
        series.record(turn, NO_LOG, NO_LOG, NO_LOG.path, seconds(turn))
    return series.results()[0]


def measured(samples, spec=None, **options):
    series = series_of({"wall_time": True} | (spec or {}), repeat=len(samples), **options)
    left = iter(samples)
    return with_times(series, lambda turn: next(left))


def baseline_of(*metrics, **fields):
    case = {"id": "c", "stage": "c", "status": "passed", "facts": PIXEL, "metrics": metrics}
    return Baseline(RunResult(name="base", status="passed", cases=[CaseResult(**case | fields)]))
