"""The checks on the logs of converter_lite, benchmark_train and valgrind."""

import pytest

from tests.checks.finished_run import run_check
from tests.support import shared_data, write

SUCCESS = "Run NetTrain m_train.ms Success.\n"
FORGIVEN = "Accuracy Error is big but not enforced\n"


def bias(percent):
    return f"Mean bias of all nodes/tensors: {percent}% threshold is:0.5\n"


def too_big(percent):
    return f"Mean bias of all nodes/tensors is too big: {percent}%\n"


@pytest.mark.parametrize(
    ("log", "code", "status", "message"),
    [
        (bias("1.2e-05") + SUCCESS, 0, "passed", "mean bias 1.2e-05% (limit 0.5%)"),
        (bias(0.5) + SUCCESS, 0, "passed", "ran without training; mean bias 0.5%"),
        ("AvgRunTime = 1.5 ms\n" + bias(0) + SUCCESS, 0, "passed", "trained; mean bias 0%"),
        (bias(0) + bias(3) + too_big(3) + FORGIVEN + SUCCESS, 0, "passed", "mean bias 0%"),
        (too_big(3) + bias(0) + bias(3) + FORGIVEN + SUCCESS, 0, "passed", "mean bias 0%"),
        (bias(2) + too_big(2), 255, "failed", "limit missed: mean bias 2% (limit 0.5%)"),
        (too_big(2), 255, "failed", "limit missed: mean bias 2%"),
        (bias(0) + bias(3) + FORGIVEN + bias(1), 255, "failed", "1% (limit 0.5%) once the model"),
        (bias(0) + bias(3) + too_big(3) + FORGIVEN, 139, "failed", "ended by SIGSEGV"),
        (bias("-nan") + SUCCESS, 0, "failed", "mean bias nan%"),
        ("Data of Ref output  : 1 nan\n" + bias(0) + SUCCESS, 0, "failed", "holds NaN"),
        (bias(0), 0, "failed", "printed no success line"),
        (SUCCESS, 0, "failed", "compared no output"),
        ("unified api was not tested", 0, "failed", "cannot run `expression` models"),
        ("unified api was not tested" + SUCCESS, 0, "failed", "cannot run `expression` models"),
        ("Output tensor has nan or inf data, compare fail", 255, "failed", "an output holds NaN"),
        ("Input binary file size error, required: 8", 255, "failed", "size of its tensor"),
        ("ReadFile return nullptr", 255, "failed", "file is missing"),
        ("lossName is not a valid flag\nusage: x", 255, "failed", "does not know a flag: lossName"),
        ("Run NetTrain m.ms Failed : -1", 255, "failed", "Failed : -1"),
    ],
)
def test_benchmark_train_gets_its_true_verdict(log, code, status, message):
    result = run_check("benchmark-train", {}, log=log, exit_code=code)
    assert (result.status, message in result.message) == (status, True), result.message


@pytest.mark.parametrize(
    ("log", "code", "model", "message"),
    [
        ("CONVERT RESULT SUCCESS:0", 0, "x", "converted to m.ms"),
        ("CONVERTER RESULT SUCCESS:0", 0, "x", "converted to m.ms"),
        ("CONVERT RESULT SUCCESS:0", 0, "", "failed: m.ms is missing or empty"),
        ("", 0, "x", "failed: converter_lite printed no success line"),
        ("", 139, "", "failed: converter_lite was ended by SIGSEGV"),
        ("CONVERT RESULT SUCCESS:0\nSAVE GRAPH FAILED:-1 x", 0, "x", "failed: SAVE GRAPH FAILED"),
        ("Convert failed. Ret: Common error code.", 255, "", "failed: Convert failed. Ret: Common"),
    ],
)
def test_converter_lite_gets_its_true_verdict(tmp_path, log, code, model, message):
    write(tmp_path / "m.ms", model)
    result = run_check("converter-lite", {"models": "m.ms"}, tmp_path, log, code)
    assert message in result.message
    assert result.status == ("failed" if "failed" in message else "passed")


def test_the_converters_first_error_is_the_cause_without_its_origin():
    origin = "[ERROR] LITE(7,7f00,converter_lite):2024-01-02-03:04:05.006.007 [tools/a.cc:12] Load]"
    log = f"{origin} The file is damaged.\n{origin} Giving up.\n"
    result = run_check("converter-lite", {}, log=log, exit_code=1)
    assert result.message == "conversion failed: The file is damaged"


def test_real_converter_logs_give_their_verdicts():
    samples = shared_data("mindspore/lite")
    good = "".join(path.read_text() for path in samples.glob("convert_ok.*"))
    assert (
        run_check("converter-lite", {"models": "tiny_train.ms"}, samples, good).status == "passed"
    )
    bad = (samples / "convert_truncated.stderr.txt").read_text()
    assert run_check("converter-lite", {}, log=bad, exit_code=1).message == (
        "conversion failed: Load MindIR file failed, please check the correctness of the file"
    )


def test_a_valgrind_log_without_its_summary_is_no_pass(tmp_path):
    assert "wrote no valgrind.log" in run_check("valgrind", {}, tmp_path).message
    write(tmp_path / "valgrind.log", "==1== Memcheck, a memory error detector\n")
    result = run_check("valgrind", {}, tmp_path)
    assert (result.status, "did not finish" in result.message) == ("failed", True)
