import pytest
from mlbench.base import limits

from tests.checks.finished_run import run_check

FINISHED = "\n=== finished test #0\n"
BIAS = "Mean bias of all nodes/tensors: {}\n"
SUCCESS = "Run NetTrain a.ms Success.\n"


@pytest.mark.parametrize(
    "log",
    [
        "." * (2 * limits.LOG_LINE_BYTES - 9) + "var storage not static",
        "var storage \x1b[31mnot static",
        "\0".join("var storage not static"),
        "no more tasks should be dispatched after synchronization",
    ],
    ids=len,
)
def test_a_tools_refusal_is_found_wherever_and_however_it_stands(log):
    result = run_check("load-and-run", {"expect": "static"}, log=log + FINISHED)
    assert (result.status, result.message[:7]) == ("failed", "dynamic")


@pytest.mark.parametrize(
    "log",
    [
        *(BIAS.format(bias) for bias in ("inf%", "-1%", "9% threshold is:nan")),
        BIAS.format("nan%") + "Accuracy Error is big but not enforced\n",
        BIAS.format("0%") * 1000 + BIAS.format("nan%"),
    ],
    ids=len,
)
def test_no_bad_bias_of_benchmark_train_is_hidden(log):
    assert "accuracy limit missed" in run_check("benchmark-train", {}, log=log + SUCCESS).message


@pytest.mark.parametrize(
    ("kind", "log", "exit_code"),
    [
        ("benchmark-train", "Data of Ref output : 1 inf\n" + BIAS.format("0%") + SUCCESS, 0),
        ("benchmark-train", BIAS.format("0%") + SUCCESS, 1),
        (
            "benchmark-train",
            "".join(map(BIAS.format, ["0%", "nan%"]))
            + "[INFO] Accuracy Error is big but not enforced\n"
            + SUCCESS,
            0,
        ),
        ("converter-lite", "CONVERT RESULT SUCCESS:0\n", 1),
    ],
)
def test_a_success_line_alone_does_not_pass(kind, log, exit_code):
    assert run_check(kind, {}, log=log, exit_code=exit_code).status == "failed"
