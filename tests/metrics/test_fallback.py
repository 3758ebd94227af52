"""A time from the wrong processor is no result."""

import mlbench
import pytest
from mlbench.base.output import Output
from mlbench.metrics.log import Log
from mlbench.metrics.runtime import measure

LITERT = (
    "Inference timings in us: Init: 9, First inference: 9, Warmup (avg): 9, Inference (avg): 9\n"
)
REPLACED = "Replacing %d out of 40 node(s) with delegate (%s) node, yielding 2 partitions.\n"
PARTIAL = REPLACED % (30, "TfLiteGpuDelegateV2") + REPLACED % (8, "TfLiteXNNPackDelegate") + LITERT
TOTAL = "Though GPU delegate is explicitly applied, the model graph will not be executed by it.\n"
NCNN = "  net  min = 1.00  max = 3.00  avg = 2.00\n"
LOST = "vkWaitForFences failed -4\n" + NCNN
ORT = "Average inference time cost: 2 ms\n"
OPENVINO = "[ INFO ] %s\n[ INFO ] Execution Devices: [ %s ]\nCount: 9 iterations\nLatency: 2 ms\n"
LLAMA = '{"backends": "%s", "gpu_info": "", "n_gpu_layers": %d, "n_gen": 8, "avg_ts": 9}\n'
TABLE = "| model | backend | %s | test | t/s |\n| m | Vulkan | %s | tg8 | 9.00 ± 0.10 |\n"
NO_VULKAN = "ggml_vulkan: No devices found.\n"
NO_OPENCL = "ggml_opencl: plaform IDs not available.\n"
LITERT_2 = "NPU accelerator could not be loaded\nInference (avg): 2.00 ms (5 runs)\n"


def results(folder, text):
    (folder / "log").write_text(text)
    return [result for _, result in measure(Log(Output(folder / "log")))]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (PARTIAL, "partial"),
        (TOTAL + LITERT, "total"),
        (REPLACED % (40, "TfLiteGpuDelegateV2") + LITERT, None),
        (REPLACED % (8, "TfLiteXNNPackDelegate") + LITERT, None),
        (TOTAL.replace("GPU", "XNNPACK") + LITERT, None),
        ("Accelerators:    NPU | CPU\n" + LITERT_2, "total"),
        (LITERT_2, None),
        ("Can't Find type=7 backend, use 0 instead\nAvg= 2 ms, min= 1 ms, max= 3 ms\n", "total"),
        (LOST, "lost"),
        ("vkCreateInstance failed -9\ngpu_device = 0\n" + NCNN, "missing"),
        ("vkCreateInstance failed -9\ngpu_device = -1\n" + NCNN, None),
        ("nodes in the graph: 9 number of nodes supported by NNAPI: 0\n" + ORT, "total"),
        ("Some nodes were not assigned to the preferred execution providers\n" + ORT, "doubt"),
        (OPENVINO % ("AUTO", "CPU"), "total"),
        (OPENVINO % ("HETERO", "GPU.0 CPU"), "partial"),
        (OPENVINO % ("AUTO", "GPU.0"), None),
        (OPENVINO % ("CPU", "CPU"), None),
        (LLAMA % ("Vulkan", 99), "missing"),
        (LLAMA % ("Vulkan", 0), None),
        (LLAMA % ("CPU", 99), None),
        (NO_VULKAN + TABLE % ("ngl", 99), "missing"),
        (NO_VULKAN + TABLE % ("ngl", 0), None),
        (NO_VULKAN + TABLE % ("dev", "none"), None),
        (NO_OPENCL + TABLE % ("ngl", 99), "missing"),
        (NO_OPENCL + "ggml_vulkan: Found 1 Vulkan devices:\n" + TABLE % ("ngl", 99), None),
    ],
)
def test_each_runtime_shows_its_fallback_and_a_run_meant_for_the_cpu_shows_none(
    tmp_path, text, kind
):
    (result,) = results(tmp_path, text)
    assert getattr(result.placement.fallback, "kind", None) == kind


def test_a_lost_gpu_spoils_only_the_results_after_it(tmp_path):
    assert [bool(r.placement.fallback) for r in results(tmp_path, NCNN + LOST)] == [False, True]


@pytest.mark.parametrize(
    ("text", "speeds"),
    [
        ("prefill speed = 90.50 tok/s\n decode speed = 9.50 tok/s\n", ["prompt", "generation"]),
        (
            "| model | modelSize | llm_demo | speed(tok/s) |\n"
            "| m | 1 MiB | prompt=16<br>decode=8 | 90.50 ± 1.00<br>9.50 ± 0.10 |\n",
            ["pp16", "tg8"],
        ),
        (
            'PyTorchObserver {"prompt_tokens":181,"generated_tokens":19,"inference_start_ms":1000,'
            '"prompt_eval_end_ms":3000,"inference_end_ms":5000}\n',
            ["prompt", "generation"],
        ),
    ],
)
def test_a_language_model_gives_its_two_speeds_apart(tmp_path, text, speeds):
    found = [(r.settings["test"], r.figures["tokens_per_s"]) for r in results(tmp_path, text)]
    assert found == list(zip(speeds, (90.5, 9.5), strict=True))


def case_of(folder, text, keys, run="cat log"):
    (folder / "log").write_text(text)
    stage = f"{{push: log, run: '{run}', {keys}}}"
    (folder / "mlbench.yml").write_text(f"version: 1\nstages:\n  s: {stage}\n")
    return mlbench.run(folder / "mlbench.yml", out=folder / "out").cases[0]


@pytest.mark.parametrize(
    "keys", ["metrics: {t: {runtime: %s}}", "checks: [fallback: {runtime: %s}]"]
)
@pytest.mark.parametrize(
    ("text", "settings", "status"),
    [
        (PARTIAL, "litert", "failed"),
        (PARTIAL, "litert, allow_fallback: partial", "passed"),
        (TOTAL + LITERT, "litert, allow_fallback: partial", "failed"),
        (TOTAL + LITERT, "litert, allow_fallback: true", "passed"),
        ("no vulkan device\n" + NCNN, "ncnn", "error"),
        (LOST, "ncnn, allow_fallback: all", "failed"),
    ],
)
def test_a_fallback_is_red_unless_it_is_allowed(tmp_path, keys, text, settings, status):
    assert case_of(tmp_path, text, keys % settings).status == status


@pytest.mark.parametrize(
    "text",
    [
        REPLACED % (8, "TfLiteXNNPackDelegate") + REPLACED % (2, "TfLiteFlexDelegate") + LITERT,
        "Explicitly applied XNNPACK delegate, and the model graph will be partially executed by "
        "the delegate w/ 2 delegate kernels.\n" + LITERT,
        "Some nodes were not assigned to the preferred execution providers\n" + ORT,
        "load vulkan driver failed\ngpu_device = -1\n" + NCNN,
        LLAMA % ("CPU", 99),
        NO_VULKAN + TABLE % ("ngl", 0),
    ],
)
def test_a_run_that_asked_for_no_accelerator_stays_green(tmp_path, text):
    assert case_of(tmp_path, text, "metrics: {t: {runtime: auto}}").status == "passed"


def test_a_fallback_on_stderr_counts_for_a_result_on_stdout(tmp_path):
    run = "head -n 1 log >&2; tail -n 1 log"
    case = case_of(tmp_path, TOTAL + LITERT, "metrics: {t: {runtime: litert}}", run)
    assert case.cause.code == "fallback"


def test_a_gpu_that_is_lost_once_is_the_fault_of_the_lab(tmp_path):
    run = f"if mkdir {tmp_path}/once; then cat log; else tail -n 1 log; fi"
    case = case_of(tmp_path, LOST, "metrics: {t: {runtime: ncnn}}", run)
    assert [(each.status, each.code) for each in case.attempts] == [
        ("error", "accelerator-lost"),
        ("passed", ""),
    ]


def test_a_gpu_that_is_lost_again_is_the_fault_of_the_model(tmp_path):
    case = case_of(tmp_path, "vk::Queue::submit: ErrorDeviceLost\n", "tags: t", "cat log; exit 1")
    assert (case.cause.code, case.cause.blame) == ("accelerator-lost", "model")


@pytest.mark.parametrize(
    ("text", "share"),
    [
        (PARTIAL, 75),
        (TOTAL + LITERT, 0),
        ("Conv  a  9.00us    |\nSoftmax  b  1.00ms    |\n" + NCNN, 50),
    ],
)
def test_the_share_on_the_accelerator_is_gated_like_any_metric(tmp_path, text, share):
    keys = "metrics: {on: {runtime: auto, figure: accelerated_percent, min: 70}}"
    case = case_of(tmp_path, text, keys)
    assert (case.metrics[0].value, case.status == "passed") == (share, share >= 70)


def test_a_log_without_executorchs_timing_says_how_to_build_it(tmp_path):
    case = case_of(tmp_path, "Output 0: tensor\n", "metrics: {t: {runtime: executorch}}")
    assert "-DEXECUTORCH_ENABLE_LOGGING=ON" in case.cause.remedy


def test_a_known_fallback_can_be_an_expected_failure(tmp_path):
    case = case_of(
        tmp_path, TOTAL, "expect_failure: no kernel, checks: [fallback: {runtime: litert}]"
    )
    assert (case.status, case.expected_failure) == ("passed", "no kernel")


def test_a_profile_with_an_operator_on_the_cpu_fails_the_check(tmp_path):
    text = "Conv  a  9.00us    |\nSoftmax  b  1.00ms    |\n"
    case = case_of(tmp_path, text, "checks: [fallback: {runtime: ncnn, profile: log}]")
    assert "1 of 2 operators fell back to the CPU: Softmax" in case.message
