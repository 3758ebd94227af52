"""Each tool's forms of profile, written after its source, and a real one of ONNX Runtime."""

import json

import numpy as np
import pytest
from mlbench.base.cause import CaseFault
from mlbench.metrics.operators.profile import operators_of

LITERT_HEAD = "Operator-wise Profiling Info for Regular Benchmark Runs:\n===== Run Order =====\n"
LITERT_END = "\n===== Top by Computation Time =====\n"
NCNN_PASS = "Convolution  conv1   %s.00us    |\nSoftmax  prob   0.50ms    |  [ 10 *1] -> [ 10 *1]\n"
FORMS = {
    "litert csv": (
        LITERT_HEAD + "node type, first, avg_ms, %, cdf%, mem KB, times called, name\n"
        "Add (ND, F32), 0.4, 0.25, 50%, 50%, 0, 2, Delegate/Add (ND\t F32):0\n"
        "TfLiteGpuDelegateV2, 1, 5e-01, 50%, 100%, 0, 1, [a\t b]:7\n" + LITERT_END,
        [("Delegate/Add (ND, F32):0", 0.5, "CPU"), ("[a, b]:7", 0.5, "TfLiteGpuDelegateV2")],
    ),
    "litert before 2.1, with no titles": (
        "===== Run Order =====\n\tCONV_2D\t0.000\t4.100\t4.000\t100.000%\t100.000%\t0.000\t1\t[c]\n"
        + LITERT_END,
        [("[c]", 4, "CPU")],
    ),
    "litert's run order alone, with a GPU that times its operators": (
        LITERT_HEAD + "Delegate/convolution_2d 1.0 1.0 50.0% 50.0% 0.0 1 Delegate/conv:0\n"
        "TfLiteGpuDelegateV2 1.0 1.0 50.0% 100.000% 0.0 1 [a]:7\n",
        [("Delegate/conv:0", 1, "TfLiteGpuDelegateV2")],
    ),
    "ncnn on vulkan, after a warm-up": (
        "loop_count = 2\n" + "".join(NCNN_PASS % us for us in (900, 100, 300)),
        [("conv1", 0.2, "GPU"), ("prob", 0.5, "CPU")],
    ),
    "ncnn with two models": (
        "".join(NCNN_PASS % 100 + f"  {name}  min = 1  max = 1  avg = 1\n" for name in "ab"),
        [
            (f"{model}/{name}", ms, device)
            for model in "ab"
            for name, ms, device in (("conv1", 0.1, "GPU"), ("prob", 0.5, "CPU"))
        ],
    ),
    "mnn": (
        "  my conv \t[Convolution] run 5 average cost 0.250000 ms, 9.5 %, FlopsRate: 3.3 %\n",
        [("my conv", 0.25, "")],
    ),
    "openvino before 2022.3, in microseconds": (
        "conv1   EXECUTED   layerType: Convolution  realTime: 250   cpu: 250  execType: jit\n"
        "relu1   NOT_RUN    layerType: ReLU  realTime: 0   cpu: 0  execType: undef\n",
        [("conv1", 0.25, "")],
    ),
    "openvino's sorted report": (
        'layerName,execStatus,layerType,execType,realTime (ms),cpuTime (ms),"proportion (%)\n"\n'
        '"a,b",Status.EXECUTED,Convolution,jit,0.250,0.250,100.00%\n\nTotal time: 0.25 ms\n',
        [("a,b", 0.25, "")],
    ),
    "openvino's report, sorted in a spreadsheet": (
        "realTime (ms); layerType; execStatus; layerName\n0,25; Add; EXECUTED; a\n0,25;;; Total\n",
        [("a", 0.25, "")],
    ),
    "openvino's json": (
        '{"nodes": [{"name": "c", "node_type": "Convolution", "status": "Status.EXECUTED", '
        '"real_time": "0.250", "exec_type": "jit"}], "total_real_time": "0.250"}',
        [("c", 0.25, "")],
    ),
    "tensorrt 7, with no median": (
        "[I] === Profile (10 iterations ) ===\n[I]   Layer   Time (ms)   Avg. Time (ms)   Time %\n"
        "[I]   conv 1 + relu 2     2.50     0.25    100.0\n[I]   Total   2.50   0.25   100.0\n",
        [("conv 1 + relu 2", 0.25, "")],
    ),
    "tensorrt's json": (
        '[\n  { "count" : 10 }\n, { "name" : "{F[a]}", "timeMs" : 2.5, "averageMs" : 0.25 }\n]',
        [("{F[a]}", 0.25, "")],
    ),
}


def read(folder, text):
    (folder / "profile").write_text(text)
    return [(o.name, pytest.approx(o.ms), o.device) for o in operators_of(folder / "profile")]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_profile_gives_the_time_in_one_inference(tmp_path, form):
    text, expected = FORMS[form]
    assert read(tmp_path, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        LITERT_HEAD + "CONV_2D, 1, 1, 50%, 50%, 0, 1, [a]:0\n",
        LITERT_HEAD + "CONV_2D, 1, 1, 50%oops, 0, 1, [a]:0\n" + LITERT_END,
        FORMS["tensorrt 7, with no median"][0].rpartition("[I]")[0],
        "Sort by node name !\nconv\tConvolution\t0.25\t9.5\t3.3\n",
        "Session Resize Done.\n" + FORMS["mnn"][0],
        "Performance counts for 0-th infer request\n"
        + FORMS["openvino before 2022.3, in microseconds"][0],
        '[{"cat": "Node", "name": "a_kernel_time", "dur": 3}, {"cat": "No',
        "\x40\0\0\0\x0c\0\0\0ED00\0\0\0\0",
    ],
)
def test_a_profile_that_is_cut_off_is_refused(tmp_path, text):
    with pytest.raises(CaseFault, match="cut"):
        read(tmp_path, text)


def test_a_real_profile_of_onnx_runtime_counts_a_branch_and_not_the_if_around_it(tmp_path):
    import onnx.parser
    import onnxruntime

    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 17]>
        net (float[4] x, bool c) => (float[4] y) {
            y = If (c) <then_branch = t () => (float[4] a) { a = Tanh(x) },
                        else_branch = e () => (float[4] b) { b = Neg(x) }>
        }"""
    )
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "p")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for taken in (True, True, True, False):
        session.run(None, {"x": np.ones(4, "f4"), "c": np.array(taken)})
    path = tmp_path / session.end_profiling()
    events = json.loads(path.read_text())
    total = sum(each["dur"] for each in events if each["args"].get("op_name") == "Tanh")
    for text in (path.read_text(), json.dumps(events, indent=1, sort_keys=True)):
        path.write_text(text)
        found = operators_of(path)
        assert [(each.type, each.device) for each in found] == [("Tanh", "CPU"), ("Neg", "CPU")]
        assert found[0].ms == pytest.approx(total / 4000)
