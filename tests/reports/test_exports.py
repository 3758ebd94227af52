import csv
import io
import json

import pytest
from mlbench.base.cause import Cause
from mlbench.reports.exports import EXPORTS
from mlbench.results.device import Facts
from mlbench.results.metric import Change, MetricResult
from mlbench.results.run import CaseResult, RunResult

CHANGE = Change(
    against="paired", verdict="slower", ratio=2, confidence=0.95, base_value=1, base_samples=[1]
)
LATENCY = MetricResult(name="latency", unit="ms", value=2, samples=[1, 2, 4], change=CHANGE)
SPEED = MetricResult(name="speed", unit="tokens/s", better="higher", value=9, samples=[9])


def export(form, *metrics, **fields):
    phone = Facts(kind="adb", model="Pixel 8")
    case = {"id": "infer", "stage": "infer", "status": "passed", "facts": phone, "metrics": metrics}
    return EXPORTS[form](RunResult(name="n", status="passed", cases=[CaseResult(**case | fields)]))


def test_csv_has_a_row_for_each_metric_with_its_samples_and_change():
    first, second = csv.DictReader(io.StringIO(export("csv", LATENCY, SPEED)))
    assert (first["metric"], first["verdict"], float(first["ratio"])) == ("latency", "slower", 2)
    assert json.loads(first["samples"]) == [1, 2, 4]
    assert (second["better"], second["verdict"]) == ("higher", "")


@pytest.mark.parametrize(
    "text", ["=1+1", "+a", "-a", "@SUM(A1)", " =1", "0123", "695e0514", "3.10", "1/2", "TRUE"]
)
def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(text):
    metric = MetricResult(name=text, value=-1.5, samples=[-1.5])
    (row,) = csv.DictReader(io.StringIO(export("csv", metric, device=text, id='a;=1,"b"')))
    assert row["metric"] == row["device"] == f"'{text}"
    assert (row["case"], row["value"]) == ('a;=1,"b"', "-1.5")


def test_github_action_benchmark_gets_one_direction_in_each_file():
    (smaller,) = json.loads(export("github-action-benchmark", LATENCY, SPEED))
    (bigger,) = json.loads(export("github-action-benchmark-bigger", LATENCY, SPEED))
    assert smaller == {
        "name": "infer on Pixel 8: latency",
        "unit": "ms",
        "value": 2,
        "range": "1 to 4",
        "extra": "median of 3 runs",
    }
    assert bigger["value"] == 9


def test_bencher_gets_measures_that_name_their_unit_and_keep_to_its_length():
    long = [SPEED.model_copy(update={"name": "é" * 80 + end}) for end in "ab"]
    measures = json.loads(export("bencher", LATENCY, *long))["infer on Pixel 8"]
    assert measures["latency (ms)"] == {"value": 2, "lower_value": 1, "upper_value": 4}
    assert len(measures) == 3
    assert all(len(name.encode()) <= 64 for name in measures)


def test_a_tracker_gets_a_regression_but_not_the_times_of_a_broken_case():
    assert json.loads(export("bencher", LATENCY, status="failed")) == {}
    regressed = Cause(code="metric", blame="model", message="slower")
    assert json.loads(export("bencher", LATENCY, status="failed", cause=regressed))
