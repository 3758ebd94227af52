"""No aggregate, cut or dropped row hides a value from a gate, and no key is ignored unseen."""

import pytest
from mlbench.base import limits
from mlbench.base.cause import CaseFault
from mlbench.base.output import Output
from mlbench.metrics.extract.reading import Run, read
from mlbench.metrics.spec import MetricSpec
from mlbench.metrics.warnings import doubt

from tests.metrics.driving import series_of, with_logs

AVG = {"pattern": r"avg (\S+)"}
PICKS = ["first", "last", "min", "max", "mean", "median"]
TABLE = "| model | test | t/s |\n| --- | --: | --: |\n| a | pp8 | 370.11 ± 0.58 |\n"
CSV = "build_commit,model_type,n_gen,avg_ts\nabc,a,8,370.11\n"
NCNN = "  a  min = 1  max = 9  avg = 2.5\n"
MNN = "[ - ] a  max = 9 ms  min = 1 ms  avg = 2 ms\n"


@pytest.fixture
def take(tmp_path):
    return lambda spec, text, name="m": with_logs(
        tmp_path, series_of(spec, name=name), lambda turn: text
    )


@pytest.mark.parametrize("bad", ["0", "-1"])
@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.parametrize("keys", [{}, {"max": 50}, {"min": 1}, {"max_regression": "3%"}])
def test_a_time_that_was_not_measured_fails_under_any_pick(take, pick, bad, keys):
    text = f"avg 9\navg {bad}\navg 9"
    try:
        (metric,) = take(AVG | {"pick": pick} | keys, text, "time_ms")
    except CaseFault:
        return
    assert (pick, keys, metric.status) == ("min", {"min": 1}, "failed")


@pytest.mark.parametrize(
    ("spec", "text", "said"),
    [
        (AVG | {"optional": True, "unit": "ms"}, "avg -1", "is -1 ms"),
        ({"runtime": "auto"}, TABLE.replace("370.11", "0.00"), "nothing was measured"),
        (AVG | {"max": 0}, "avg -1", "nothing was measured"),
        (AVG | {"pick": "sum", "max": 50}, "avg 9\navg -1", "is -1"),
        (AVG | {"pick": "mean", "max": 50}, "avg 9\navg 0", "is 0"),
        (AVG | {"pick": "mean", "min": 0}, "avg 1\navg -1", "is -1"),
        (AVG | {"pick": "max", "unit": "fps"}, "avg 9\navg 0", "is 0 fps"),
        ({"query": "avg(@)", "max": 50}, "[9, 0]", "is 0"),
        ({"query": "max(@)", "max": 50}, "[9, -1]", "is -1"),
        ({"query": "sum(@)", "max": 50}, "[9, -1]", "is -1"),
        ({"query": "max_by(@, &t).t", "unit": "ms"}, '[{"t": 9}, {"t": 0}]', "is 0 ms"),
        ({"query": "max(@)"}, "[9, NaN]", "NaN"),
        ({"query": "min(@)"}, "[9, Infinity]", "not a finite"),
        ({"query": "[].t", "pick": "max"}, '[{"t": 9}, {"t": null}]', "null among"),
        ({"query": "sum(@)", "min": 0}, "[]", "finds nothing"),
        ({"pattern": r"(\d+) ms"}, "avg .5 ms", "takes only"),
        ({"pattern": r"([\d.]+) ms"}, "avg 1'234.5 ms", "takes only"),
        ({"pattern": r"avg ([\d.]+)"}, "avg 1\u202f234", "takes only"),
        *(
            ({"runtime": "auto"}, text, "is cut off")
            for text in (
                TABLE + "| a | tg8 | 17",
                TABLE + "tg8 | 170.68 ± 0.56 |",
                CSV + "abc,a",
                NCNN + "  b  min = 1  max = warning\n",
                NCNN + "  max = 9  avg = 2.5\n",
                MNN + "[ - ] b  max = 9 ms  min\n",
                "Forward type: CPU thread=4\n" + MNN + MNN[6:],
                NCNN + "Inference timings in us: Init: 15",
                NCNN + "Average inference time cost: 3.",
                NCNN + "=== finished test #1: time=2.000ms avg",
                NCNN + "MinRunTime = 1.0 ms, MaxRuntime = 3",
                NCNN + "Model executed successfully 4 time(s) in 1",
            )
        ),
        (
            {"runtime": "auto"},
            NCNN + "Model executed successfully 0 time(s) in 0 ms",
            "no inference",
        ),
        (
            {"runtime": "auto"},
            "Benchmark Time CPU Iterations\nf 9 ms 9 ms 1\nf 0.000 ms 0.000 ms 1\n",
            "is 0 ms",
        ),
    ],
)
def test_a_bad_value_or_row_among_good_ones_fails_the_case(take, spec, text, said):
    with pytest.raises(CaseFault, match=said):
        take(spec, text)


@pytest.mark.parametrize(
    ("spec", "text", "value", "warning"),
    [
        (AVG | {"pick": "sum", "unit": "ms"}, "avg 9\navg 0", 9, "is 0 ms"),
        (AVG | {"pick": "max", "max": 50}, "avg 9\navg 0", 9, "is 0."),
        (AVG | {"pick": "mean", "min": -1, "unit": "ms"}, "avg 9\navg -1", 4, ""),
        (AVG | {"pick": "mean"}, "avg 9\navg -1", 4, ""),
        ({"query": "max([].t)"}, '[{"t": 9}, {}]', 9, "passed over 1 item"),
    ],
)
def test_a_value_that_may_be_sound_does_not_fail_it(take, spec, text, value, warning):
    (metric,) = take(spec, text)
    assert (metric.value, metric.status, bool(doubt(metric))) == (value, "passed", bool(warning))
    assert warning in doubt(metric)


def test_the_median_does_not_hide_a_run_that_did_not_happen(tmp_path):
    times = iter([9, 0, 9])
    series = series_of(AVG | {"min": 1, "max": 50}, repeat=3)
    (metric,) = with_logs(tmp_path, series, lambda turn: f"avg {next(times)}")
    assert (metric.status, "one run gave 0" in metric.message) == ("failed", True)


@pytest.mark.parametrize("at", [2 * limits.LOG_LINE_BYTES, 2 * limits.LOG_LINE_BYTES - 65536])
@pytest.mark.parametrize("shift", [0, 3, 7, 24, 30])
def test_a_number_on_the_cut_of_a_huge_line_is_read_whole_and_once(take, at, shift):
    text = "." * (at - shift) + " a min = 1 max = 9 avg = 950.5 " + "." * 200_000
    for spec in ({"pattern": r"avg = ([\d.]+)", "pick": "sum"}, {"runtime": "ncnn"}):
        assert [metric.value for metric in take(spec, text)] == [950.5]


@pytest.mark.parametrize(
    "text",
    [
        TABLE + " a | tg8 | 170.68 ± 0.56 |\nAVX = 1 | NEON = 0 | FMA = 1 |\n",
        TABLE + "| a | tg8 | 170.68 ± 0.56\n",
        TABLE.replace("| ", "|").replace(" |", "|") + "|a|tg8|170.68 ± 0.56|",
        CSV + "abc,a,9,170.68\nloaded, at last\n",
        CSV + CSV.replace("370.11", "170.68"),
        *(
            (CSV + "abc,a,9,170.68\n,,,\n").replace(",", separator).replace(".", point)
            for separator, point in (";,", "\t.")
        ),
        '"avg_ts","n_gen","model_type"\r\n370.11,8,"a, b"\r\n170.68,9,"a, b"\r\n',
    ],
)
def test_llama_benchs_rows_are_all_read_however_they_were_saved(take, text):
    assert [metric.value for metric in take({"runtime": "auto"}, text)] == [370.11, 170.68]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Total time cost: 58.8\nTotal iterations: 1000\nAverage time cost: 58.8 ms\n", [58.8]),
        ("total time : 9 ms, kernel cost : 8 ms\ntotal time : 2 ms, kernel cost : 1 ms", [9, 2]),
    ],
)
def test_older_and_repeated_reports_are_read(take, text, values):
    assert [metric.value for metric in take({"runtime": "auto"}, text)] == values


def test_one_tool_on_stdout_does_not_hide_another_on_stderr(tmp_path):
    (tmp_path / "log").write_text(TABLE + NCNN, "utf-8")
    run = Run(Output(tmp_path / "log"), Output(tmp_path / "log", 0, len(TABLE) + 1), tmp_path, 1)
    assert [each.value for each in read("m", MetricSpec(runtime="auto"), run)] == [370.11, 2.5]


@pytest.mark.parametrize("spec", [{"query": "ms"}, {"pattern": r'^\{"ms": (\d+)\}$'}])
def test_output_in_utf_16_is_read(tmp_path, spec):
    (log := Output(tmp_path / "log")).path.write_text('{"ms": 7}\r\n', "utf-16")
    assert read("m", MetricSpec(**spec), Run(log, log, tmp_path, 1))[0].value == 7


@pytest.mark.parametrize(
    ("name", "spec", "said"),
    [
        ("m", AVG | {"inconclusive": "fail"}, "it has no bound"),
        ("m", AVG | {"inconclusive": "fail", "max_regression": "3%", "advisory": True}, "advisory"),
        ("m", {"runtime": "llama-bench", "better": "lower"}, "`better: lower` has no effect"),
        ("tokens_per_s", AVG | {"max_regression": "3%"}, "takes lower for better"),
        ("m", AVG | {"max_regression": "100%", "better": "higher"}, "never fails"),
        ("time_ms", {"wall_time": True, "max": 500}, "are in s,"),
        ("latency_us", {"runtime": "ncnn", "max": 500}, "are in ms,"),
        ("tokens_per_s", AVG | {"max_regression": "3%", "better": "higher"}, ""),
        ("latency_ms", {"runtime": "ncnn", "max": 500}, ""),
    ],
)
def test_a_key_that_does_not_act_as_it_seems_to_gets_a_warning(take, name, spec, said):
    warning = doubt(take(spec, TABLE + (NCNN if "runtime" in spec else "avg 3"), name)[0])
    assert (said in warning, bool(warning)) == (True, bool(said))


@pytest.mark.parametrize(
    ("keys", "status"), [({"min": 1}, "failed"), ({"min": 0, "max": 50}, "passed")]
)
def test_a_run_of_zero_is_held_to_the_min_alone(tmp_path, keys, status):
    times = iter([9, 0, 9])
    series = series_of(AVG | keys, repeat=3)
    assert with_logs(tmp_path, series, lambda turn: f"avg {next(times)}")[0].status == status


@pytest.mark.parametrize("bad", ["nan", "-nan", "NaN", "inf", "-Infinity", "-1.0", "N/A", "null"])
@pytest.mark.parametrize("group", [r"[\d.]+", r"\d+\.\d+", r"[0-9.e+]+"])
@pytest.mark.parametrize("keys", [{}, {"pick": "last"}])
def test_a_pattern_of_digits_cannot_pass_over_a_bad_value(take, keys, group, bad):
    with pytest.raises(CaseFault, match=f'passes over the value in "loss {bad} at 2"'):
        take({"pattern": f"loss ({group}) at", "max": 5} | keys, f"loss 0.5 at 1\nloss {bad} at 2")


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"loss ([\d.]+)", "loss 0.5\nbest nan, bias -1\nloss info\nloss nano"),
        (r"loss (-?[\d.]+)", "loss -3\nloss 0.5"),
        (r"([\d.]+) ms", "run-nan 0.5 ms, 2024-01-02, --inf"),
    ],
)
def test_such_words_elsewhere_in_the_log_do_no_harm(take, pattern, text):
    assert take({"pattern": pattern, "pick": "last"}, text)[0].value == 0.5


def test_an_exact_time_of_zero_was_not_measured_either(take):
    assert take(AVG | {"exact": True, "max": 5}, "avg 0", "errors")[0].status == "passed"
    with pytest.raises(CaseFault, match="nothing was measured"):
        take(AVG | {"exact": True, "max": 5}, "avg 0", "time_ms")


@pytest.mark.parametrize(
    ("key", "percentile", "warns"),
    [("min", 90, True), ("max", 10, True), ("min", 10, False), ("max", 90, False)],
)
def test_a_budget_on_the_best_runs_says_so(take, key, percentile, warns):
    (metric,) = take(AVG | {key: 9, "percentile": percentile}, "avg 9")
    assert ("90% of the runs past its budget" in doubt(metric)) == warns
