"""The logs below are made from each tool's format strings. The outside samples are real."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner
from mlbench.cli.commands.metrics import command

from tests.support import MLBENCH, mlbench, shared_data, write

LITERT = """\
INFO: Loaded model /data/local/tmp/net.tflite
INFO: count=3 first=9000 curr=5000 min=5000 max=9000 avg=6500 std=1700 p5=5000 median=5500 p95=9000
INFO: count=40 curr=4000(all same)
INFO: Inference timings in us: Init: 1500, First inference: 9000, Warmup (avg): 6500, \
Inference (avg): 4000
INFO: Memory footprint delta from the start of the tool (MB): init=2.5 overall=8
INFO: Overall peak memory footprint (MB) via periodic monitoring: 30.5
"""
ONNXRUNTIME = """\
Session creation time cost: 0.25 s
Total inference requests: 20
Average inference time cost: 3.5 ms
Peak working set size: 2097152 bytes
P99 Latency: 0.004 s
"""
LLAMA_RECORD = {
    "build_commit": "abc",
    "model_type": "llama 1B Q8_0",
    "backends": "CPU",
    "n_prompt": 0,
    "n_gen": 16,
    "avg_ns": 320_000_000,
    "avg_ts": 50.0,
}
LLAMA = [{"name": "llama 1B Q8_0", "test": "tg16", "tokens_per_s": 50, "ms_per_token": 20}]
GOOGLE_RECORD = {"name": "f{1}", "real_time": 250.0, "cpu_time": 200.0, "time_unit": "us"}
LOGS = {
    "litert": (
        LITERT,
        [{"latency_ms": 4, "count": 40, "load_ms": 1.5, "first_ms": 9, "peak_memory_mib": 30.5}],
    ),
    "litert of one iteration": (
        re.sub(r"count=40.*", "count=1 curr=4000", LITERT),
        [{"latency_ms": 4, "count": 1, "min_ms": 4, "max_ms": 4, "warmup_count": 3}],
    ),
    "onnxruntime": (
        ONNXRUNTIME + ONNXRUNTIME.replace("3.5", "4.5"),
        [
            {"latency_ms": 3.5, "load_ms": 250, "p99_ms": 4, "peak_memory_mib": 2},
            {"latency_ms": 4.5},
        ],
    ),
    "ncnn": (
        "loop_count = 4\n     tiny  min =    1,25  max =    3,00  avg =    2,50\n",
        [{"name": "tiny", "count": 4, "min_ms": 1.25, "latency_ms": 2.5}],
    ),
    "mnn": (
        "Forward type: CPU thread=2 precision=2\n"
        "[ - ] my net.mnn    max =    3.000 ms  min =    1.000 ms  avg =    2.000 ms\n",
        [{"name": "my net.mnn", "backend": "CPU", "max_ms": 3, "latency_ms": 2}],
    ),
    "llama-bench table": (
        "| model | backend | test | t/s |\n| --- | --- | --: | --: |\n"
        "| llama 1B Q8_0 | CPU | tg16 | 50.00 ± 0.25 |\n\nbuild: abc (1)\n",
        LLAMA,
    ),
    "llama-bench json": ("loading\n" + json.dumps([LLAMA_RECORD], indent=2), LLAMA),
    "llama-bench jsonl": (json.dumps(LLAMA_RECORD) + "\n", LLAMA),
    "llama-bench csv": (
        ",".join(LLAMA_RECORD) + "\n" + ",".join(f'"{x}"' for x in LLAMA_RECORD.values()),
        LLAMA,
    ),
    "executorch": (
        "I 00:00:01.5 executorch:runner.cpp:9] Model executed successfully 4 time(s) in 10.0 ms.\n",
        [{"latency_ms": 2.5, "total_ms": 10}],
    ),
    "megengine": (
        "load model: 7.000ms\nwarmup 0: 9.000ms\niter 0/1: 2.000ms (exec=1.000,device=1.500)\n"
        "=== finished test #0: time=2.000ms avg_time=2.000ms sd=-nanms minmax=2.000,2.000\n",
        [{"latency_ms": 2, "max_ms": 2, "load_ms": 7, "samples_ms": [2]}],
    ),
    "megengine 1.13": (
        "warm up 0  9.000ms\niter 0/1: e2e=0.300 ms (host=0.297 ms)\n=== finished test #0: "
        "time=0.300 ms avg_time=0.300 ms standard_deviation=-nan ms min=0.300 ms max=0.300 ms\n",
        [{"latency_ms": 0.3, "min_ms": 0.3, "max_ms": 0.3, "count": 1, "samples_ms": [0.3]}],
    ),
    "mindspore-lite": (
        "total time :  9.00000 ms,    kernel cost : 8.00000 ms\n"
        "Model = a.ms, NumThreads = 2, MinRunTime = 1.0 ms, MaxRuntime = 3.0 ms, "
        "AvgRunTime = 2.0 ms\n",
        [{"name": "a.ms", "latency_ms": 2}],
    ),
    "litert of 2018": (
        "count=2 first=9000 curr=5000 min=5000 max=9000 avg=7000 std=2000\n"
        "count=5 first=4100 curr=4000 min=3900 max=4100 avg=4000 std=50\n"
        "Average inference timings in us: Warmup: 7000, Init: 1500, no stats: 4000\n",
        [{"latency_ms": 4, "stddev_ms": 0.05, "load_ms": 1.5, "first_ms": 9, "warmup_mean_ms": 7}],
    ),
    "onnxruntime with totals": (
        "First inference time cost: 9 ms\nAverage inference time cost total: 3.5 ms\n"
        "Min Latency: 0.003 s\nMax Latency: 0.005 s\nP50 Latency: 0.0034 s\n"
        "P90 Latency: 0.004 s\nP95 Latency: 0.0045 s\nP999 Latency: 0.005 s\n",
        [{"latency_ms": 3.5, "first_ms": 9, "min_ms": 3, "p50_ms": 3.4, "p999_ms": 5}],
    ),
    "onnxruntime without spaces": (
        "Total inference requests:7\nAverage inference time cost:8.5 ms\n",
        [{"latency_ms": 8.5, "count": 7}],
    ),
    "ncnn on a gpu": (
        "[0 Mali]  queueC=0[2]\nloop_count = 8\nnum_threads = 1\ngpu_device = 0\n"
        "  a_int8  min =    1.00  max =    3.00  avg =    2.00\n",
        [{"name": "a_int8", "latency_ms": 2, "threads": 1, "gpu_device": 0}],
    ),
    "mnn with two backends": (
        "Forward type: **CPU** thread=4** precision=2\n--------> Benchmarking... loop = 5\n"
        "[ - ] a.mnn    max =    3.000ms  min =    1.000ms  avg =    2.000ms\n"
        "Forward type: **Vulkan** thread=4** precision=2\nThe device supports fp16\n"
        "[ - ] a.mnn    max =    9.000ms  min =    7.000ms  avg =    8.000ms\n",
        [{"backend": "CPU", "count": 5, "latency_ms": 2}, {"backend": "Vulkan", "latency_ms": 8}],
    ),
    "llama-bench table with a depth": (
        "| model | size | ngl | test | t/s |\n| --- | --: | --: | --: | --: |\n"
        "| m | 1 GiB | -1 | pp8 @ d4 | 50.00 ± 0.25 |\n",
        [{"test": "pp8 @ d4", "ngl": -1, "stddev_tokens_per_s": 0.25}],
    ),
    "llama-bench json with samples": (
        json.dumps(LLAMA_RECORD | {"n_prompt": 8, "n_depth": 4, "samples_ns": [3e8, 3.4e8]}),
        [{"test": "pp8+tg16 @ d4", "latency_ms": 320, "count": 2, "samples_ms": [300, 340]}],
    ),
    "executorch with iterations": (
        "Model loaded in 12.5 ms.\nIteration 1 of 2: 3.0 ms\nIteration 2 of 2: 1.0 ms\n"
        "Model executed successfully 2 time(s) in 4.0 ms.\n",
        [{"latency_ms": 2, "load_ms": 12.5, "min_ms": 1, "max_ms": 3, "samples_ms": [3, 1]}],
    ),
    "executorch on qnn": (
        "I 00:00:02.5 executorch:qnn.cpp:9] 10 inference took 25.0 ms, avg 2.5 ms\n",
        [{"latency_ms": 2.5, "count": 10}],
    ),
    "megengine with sexec": (
        "warm up 0  9.000ms\n=== finished test #0: time=4.000ms avg_time=2.000ms "
        "sexec=0.500ms min=1.500ms max=2.500ms\n",
        [{"latency_ms": 2, "stddev_ms": 0.5, "min_ms": 1.5, "warmup_mean_ms": 9}],
    ),
    "mindspore-lite with its settings": (
        "LoopCount = 10\nWarmUpLoopCount = 3\nPrepareTime = 30.5 ms\nModel = a.ms, "
        "numThreads = 2, MinRunTime = 1.0 ms, MaxRuntime = 3.0 ms, AvgRunTime = 2.0 ms\n",
        [{"latency_ms": 2, "count": 10, "warmup_count": 3, "load_ms": 30.5, "threads": 2}],
    ),
    "mindspore-lite profiling": (
        "total time :  9.00000 ms,    kernel cost : 8.00000 ms\n",
        [{"latency_ms": 9}],
    ),
    "google-benchmark json with repetitions": (
        json.dumps(
            [
                GOOGLE_RECORD | {"run_name": "f", "real_time": time, **aggregate}
                for time, aggregate in ((100, {}), (300, {}), (141, {"aggregate_name": "stddev"}))
            ]
        ),
        [{"name": "f", "latency_ms": 0.2, "count": 2, "samples_ms": [0.1, 0.3]}],
    ),
    "google-benchmark json": (
        json.dumps(
            {"context": {"caches": [{"level": 1}]}, "benchmarks": [GOOGLE_RECORD]}, indent=1
        ),
        [{"name": "f{1}", "latency_ms": 0.25, "cpu_ms": 0.2}],
    ),
    "google-benchmark table": (
        "Benchmark        Time       CPU   Iterations\n"
        "sort          2.00 ms   2.00 ms          300\n"
        "sort          4.00 ms   4.00 ms          300\n"
        "sort_mean     3.00 ms   3.00 ms            2\n"
        "sort_median   3.00 ms   3.00 ms            2\n"
        "sort_stddev   1.41 ms   1.41 ms            2\n"
        "sort_cv      47.14 %   47.14 %             2\n"
        "reduce_mean    500 ns    400 ns      1000000 items_per_second=2M/s\n",
        [
            {"name": "sort", "latency_ms": 3, "count": 2},
            {"name": "reduce_mean", "latency_ms": 5e-4},
        ],
    ),
}


def prefixed(prefix, end="\n"):
    return lambda text: "".join(prefix + line + end for line in text.splitlines()).encode()


FORMS = {
    "plain": str.encode,
    "crlf": prefixed("", "\r\n"),
    "old adb": prefixed("", "\r\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "web page": lambda text: text.replace(" ", "\xa0").encode(),
    "colours": prefixed("\x1b[32m", "\x1b[0m\n"),
    "logcat threadtime": prefixed("03-14 09:26:53.589  4321  4330 I bench   : ", "\r\n"),
    "logcat time": prefixed("03-14 09:26:53.589 I/bench   ( 4321): "),
    "logcat brief": prefixed("I/bench   ( 4321): "),
    "android studio": prefixed("2025-03-14 09:26:53.589 4321-4330/org.example I/bench: "),
    "workflow log": prefixed("2025-03-14T09:26:53.5897932Z "),
}


def figures_of(folder, data):
    (folder / "log").write_bytes(data)
    return json.loads(CliRunner().invoke(command, [str(folder / "log"), "--json"]).stdout)


def assert_gives(found, expected, tool):
    assert len(found) == len(expected)
    for result, wanted in zip(found, expected, strict=True):
        assert result["runtime"] == tool
        assert result["name"]
        assert result["latency_ms"] > 0
        for key, value in wanted.items():
            margin = {"rel": 1e-6, "abs": 1e-6 if key == "ms_per_token" else 0}
            near = value if isinstance(value, str) else pytest.approx(value, **margin)
            assert result["latency_ms" if key == "mean_ms" else key] == near


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", LOGS)
def test_each_tool_is_recognised_however_its_log_was_kept(tmp_path, name, form):
    text, expected = LOGS[name]
    assert_gives(figures_of(tmp_path, FORMS[form](text)), expected, name.split()[0])


@pytest.mark.parametrize("form", FORMS)
def test_every_outside_sample_gives_its_known_values(tmp_path, form):
    known = json.loads(shared_data("logs/expected.json").read_text(encoding="utf-8"))
    timed = {name: entry for name, entry in known.items() if "results" in entry}
    assert len(timed) >= 27
    for name, entry in timed.items():
        text = shared_data(f"logs/{name}").read_text(encoding="utf-8")
        assert_gives(figures_of(tmp_path, FORMS[form](text)), entry["results"], entry["tool"])


def test_a_log_of_several_tools_loses_none_and_may_come_through_a_pipe():
    done = subprocess.run(
        [*MLBENCH, "metrics", "-"], input=LITERT + ONNXRUNTIME, capture_output=True, text=True
    )
    assert re.search(r"^litert +net.tflite +4 .*\nonnxruntime +- +3.5 ", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Model executed successfully.", "has no timing from: litert,"),
        ("PrepareTime = 30.5 ms\nMean bias of all nodes: 0%", "has no timing"),
        (ONNXRUNTIME.replace("3.5", "-nan"), '"-nan" is not a finite number'),
        (ONNXRUNTIME.replace("3.5", "3,500"), "Set --decimal"),
        (ONNXRUNTIME.replace("3.5", "0"), "nothing was measured"),
        (json.dumps([GOOGLE_RECORD, GOOGLE_RECORD])[:-9], "cut off"),
        ("| model | test | t/s |\n| a | tg1 | 1 ± 0 |\n| b | tg1", "cut off"),
        (LOGS["llama-bench csv"][0] + '\n"abc","llama', "cut off"),
    ],
)
def test_a_log_without_sound_figures_exits_2_and_says_why(tmp_path, text, said):
    done = mlbench("metrics", write(tmp_path / "log", text))
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_failed_benchmark_is_named_and_gives_no_figure(tmp_path):
    failed = GOOGLE_RECORD | {"name": "load", "error_occurred": True, "error_message": "no model"}
    done = mlbench(
        "metrics", write(tmp_path / "log", json.dumps([failed, GOOGLE_RECORD])), "--json"
    )
    assert [each["name"] for each in json.loads(done.stdout)] == ["f{1}"]
    assert '"load" failed: no model' in done.stderr


def test_another_package_can_add_a_runtime(tmp_path):
    write(tmp_path / "npu-1.dist-info/METADATA", "Name: npu\nVersion: 1\n")
    write(tmp_path / "npu-1.dist-info/entry_points.txt", "[mlbench.runtimes]\nnpu = npu:parse\n")
    parser = """
        from mlbench.metrics.runtime import Measurement

        def parse(log):
            for line in log.lines("NPU took"):
                yield Measurement({"latency_ms": log.number(line.split()[-1])})
    """
    write(tmp_path / "npu.py", parser)
    log = write(tmp_path / "log", "NPU took 1.5")
    done = mlbench("metrics", log, "--json", env={"PYTHONPATH": str(tmp_path)})
    assert json.loads(done.stdout) == [{"name": "npu", "latency_ms": 1.5, "runtime": "npu"}]
