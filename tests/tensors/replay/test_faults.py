"""Real kernels, sound and with a planted fault: the culprits are exactly the faulty operators."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from mlbench.tensors.replay.api import replayed
from onnx import numpy_helper

from tests.support import shared_data
from tests.tensors.replay.models import (
    CNN,
    TRANSFORMER,
    Net,
    culprits,
    dump,
    in_half,
    normal,
    quantized,
    run,
    scaled_channel,
    with_weight,
)

PRECISIONS = pytest.mark.parametrize("precision", ["fp32", "fp16"])
FAULTS = {
    "stem": (CNN, CNN.changed("[1, 1, 1, 1]> (x", "[0, 0, 2, 2]> (x")),
    "wide": (CNN, CNN.changed(w3=scaled_channel(CNN.weights["w3"], 77, 1.05))),
    "gate": (CNN, CNN.changed("Sigmoid", "HardSigmoid")),
    "pooled": (CNN, CNN.changed("AveragePool <", "AveragePool <count_include_pad = 1, ")),
    "logits": (CNN, CNN.changed("w5, b5", "w5")),
    "normed": (TRANSFORMER, TRANSFORMER.changed("1e-5", "2e-2")),
    "q": (TRANSFORMER, TRANSFORMER.changed(wq=TRANSFORMER.weights["wq"] * np.float32(1.01))),
    "probs": (TRANSFORMER, TRANSFORMER.changed("axis = -1", "axis = 1")),
    "active": (TRANSFORMER, TRANSFORMER.changed("Gelu", "HardSwish")),
    "y": (TRANSFORMER, TRANSFORMER.changed(bias=TRANSFORMER.weights["bias"] + np.float32(0.01))),
}


@PRECISIONS
@pytest.mark.parametrize("net", [CNN, TRANSFORMER])
@pytest.mark.parametrize("only", [".*", ".*e.", "y"])
def test_sound_kernels_pass_however_few_tensors_are_dumped(tmp_path, net, precision, only):
    result = net.replay(tmp_path, net.dump(precision, only))
    assert (result.status, result.precision, result.unjudged) == ("passed", precision, [])


@PRECISIONS
@pytest.mark.parametrize("tensor", FAULTS)
def test_the_faulty_operator_is_the_only_culprit(tmp_path, tensor, precision):
    sound, faulty = FAULTS[tensor]
    result = sound.replay(tmp_path, faulty.dump(precision))
    assert (result.status, result.precision, culprits(result)) == ("failed", precision, [tensor])


def test_two_faults_are_two_culprits_each_with_its_pattern(tmp_path):
    faulty = FAULTS["wide"][1].changed(w4=CNN.weights["w4"] * np.float32(1.03))
    first, second = CNN.replay(tmp_path, faulty.dump("fp16")).culprits
    assert (first.tensor, first.operator, "77" in first.message) == ("wide", "Conv", True)
    assert (second.tensor, "scaled by 1.0" in second.message) == ("narrow", True)


def test_a_fused_region_is_named_at_its_dumped_tensor_with_its_operators(tmp_path):
    result = CNN.replay(tmp_path, FAULTS["wide"][1].dump("fp16", ".*_relu|gated"))
    (culprit,) = result.culprits
    assert (culprit.tensor, culprit.node, culprit.inputs) == ("wide_relu", "wide", ["gated"])
    assert culprit.region == ["wide (Conv)", "wide_relu (Relu)"]


def test_a_hidden_fault_that_feeds_several_dumped_tensors_is_one_culprit(tmp_path):
    result = TRANSFORMER.replay(tmp_path, FAULTS["normed"][1].dump(only="(?!normed).*"))
    assert culprits(result) == ["q"]
    assert [one.tensor for one in result.operators if one.status == "failed"] == ["q", "k", "v"]


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
@pytest.mark.parametrize(
    ("net", "layer", "weights"), [(CNN, "wide", "w3"), (TRANSFORMER, "up", "wu")]
)
def test_integer_kernels_pass_and_one_wrong_channel_does_not(tmp_path, net, layer, weights, form):
    model = quantized(net, tmp_path, form)
    only = ".*_QuantizeLinear_Output" if form == "QDQ" else ".*"

    def replay(device):
        return replayed(tmp_path / "model.onnx", dump(device, net.inputs, only), inputs=net.inputs)

    sound = replay(model)
    assert (sound.status, sound.precision, sound.unjudged) == ("passed", "int8", [])
    axis = int(net is TRANSFORMER)
    faulty = with_weight(model, f"{weights}_quantized", lambda w: scaled_channel(w, 5, -1, axis))
    (culprit,) = replay(faulty).culprits
    assert culprit.node.startswith(layer)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
@pytest.mark.parametrize("net", [CNN, TRANSFORMER])
def test_hidden_quantizations_are_allowed_for(tmp_path, net, form):
    actual = dump(quantized(net, tmp_path, form), net.inputs, "joined.*(?<!Linear_Output)")
    assert replayed(tmp_path / "model.onnx", actual, inputs=net.inputs).status == "passed"


@pytest.mark.parametrize(
    ("rounded", "status"),
    [
        (np.rint, "passed"),
        (lambda steps: np.floor(steps + 0.5), "passed"),
        (lambda steps: np.rint(np.rint(steps * 16) / 16), "passed"),
        (np.floor, "failed"),
    ],
)
def test_rounding_at_a_half_step_may_differ_but_a_bias_may_not(tmp_path, rounded, status):
    x = np.round(np.abs(normal(8, 200, scale=40)) * 64) / 64
    net = Net("y = QuantizeLinear (x, step)", {"x": x}, step=1.0)
    assert net.replay(tmp_path, {"y": rounded(x).astype(np.uint8)}).status == status


def running_sum(left, right):
    total = np.zeros((left.shape[0], right.shape[1]), np.float16)
    for row, column in zip(left.T.astype(np.float16), right.astype(np.float16), strict=True):
        total = (total + np.outer(row.astype(np.float32), column)).astype(np.float16)
    return total


LONG = Net(
    "a = MatMul (x, w0)  b = MatMul (x, w1)  c = MatMul (x, w2)  y = MatMul (x, w3)",
    {"x": normal(32, 2048)},
    **{f"w{n}": normal(2048, 32, scale=0.03, seed=n) for n in range(4)},
)


@pytest.fixture(scope="module")
def summed_in_half():
    return {
        name: running_sum(LONG.inputs["x"], w)
        for name, w in zip("abcy", LONG.weights.values(), strict=True)
    }


def test_running_sums_in_float16_pass_and_a_smaller_scale_under_their_noise_does_not(
    tmp_path, summed_in_half
):
    assert LONG.replay(tmp_path, summed_in_half).status == "passed"
    scaled = (summed_in_half["b"] * np.float32(1.006)).astype(np.float16)
    (culprit,) = LONG.replay(tmp_path, summed_in_half | {"b": scaled}).culprits
    assert (culprit.tensor, "scaled by about 1.01" in culprit.message) == ("b", True)


def test_a_running_sum_over_a_smooth_image_with_a_smooth_kernel_passes(tmp_path):
    image = 2 + np.sin(np.arange(32) / 9)[:, None] + normal(1, 3, 32, 32, scale=0.02)
    edges = np.sign(np.arange(7) - 3)[:, None] * (1 + normal(16, 1, 7, 7, scale=0.1))
    edges = np.float32(edges * np.array([1, 0.1, 0.1])[:, None, None])
    net = Net("y = Conv (x, w)", {"x": np.float32(image)}, w=edges)
    windows = np.lib.stride_tricks.sliding_window_view(net.inputs["x"][0], (7, 7), (1, 2))
    y = running_sum(edges.reshape(16, -1), windows.transpose(0, 3, 4, 1, 2).reshape(147, -1))
    strided = net.changed("Conv", "Conv <strides = [2, 2]>")  # which no Winograd computes
    actual = {"y": y.reshape(1, 16, 26, 26)[..., ::2, ::2]}
    assert strided.replay(tmp_path, actual).status == "passed"


def test_one_operator_gets_no_wider_floor_than_its_kind_needs(tmp_path, summed_in_half):
    assert culprits(LONG.replay(tmp_path, LONG.dump("fp16") | {"c": summed_in_half["c"]})) == ["c"]


def in_bf16(values, truncate=False):
    if truncate:
        return (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


@pytest.mark.parametrize(("truncate", "stored"), [(False, False), (False, True), (True, True)])
def test_bfloat16_is_told_from_values_or_errors_and_may_truncate(tmp_path, truncate, stored):
    x = in_bf16(LONG.inputs["x"], truncate)
    sums = {n: x @ in_bf16(w, truncate) for n, w in zip("abcy", LONG.weights.values(), strict=True)}
    sums["b"] *= np.float32(1.04)
    result = LONG.replay(
        tmp_path, {n: in_bf16(v, truncate) if stored else v for n, v in sums.items()}
    )
    assert (result.precision, culprits(result)) == ("bf16", ["b"])


def test_a_float_model_that_the_runtime_quantized_is_told_from_its_values(tmp_path):
    def on_grid(values):
        step = np.abs(values).max() / 127
        return np.rint(values / step) * step

    x = on_grid(LONG.inputs["x"])
    sums = {n: on_grid(x @ on_grid(w)) for n, w in zip("abcy", LONG.weights.values(), strict=True)}
    result = LONG.replay(tmp_path, sums | {"c": sums["c"] * np.float32(1.2)})
    assert (result.precision, culprits(result)) == ("int8", ["c"])


def test_winograd_in_float16_passes(tmp_path):
    def half(values):
        return values.astype(np.float16).astype(np.float32)

    points = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
    at = np.c_[np.vander(points, 6, increasing=True).T, np.eye(6)[:, -1]]
    norms = [np.prod(point - points[points != point]) for point in points]
    g = np.r_[np.vander(points, 3, increasing=True) / np.c_[norms], [[0, 0, 1]]]
    bt = np.array(
        [np.r_[np.poly(points[points != p])[::-1], 0] for p in points] + [np.poly(points)[::-1]]
    )
    net = Net("y = Conv (x, w)", {"x": normal(8, 32, 8, 8)}, w=normal(16, 32, 3, 3, scale=0.06))
    tiles, kernels = half(half(bt @ half(net.inputs["x"])) @ bt.T), half(g @ net.weights["w"] @ g.T)
    total = np.zeros((8, 16, 8, 8), np.float32)
    for channel in range(32):
        total = half(total + tiles[:, None, channel] * kernels[None, :, channel])
    y = half(half(at @ total) @ at.T)
    (judged,) = net.replay(tmp_path, {"y": y}).operators
    assert (judged.status, 0.005 < judged.error < 0.1) == ("passed", True), judged


@PRECISIONS
@pytest.mark.parametrize("only", [".*", "down|up"])
def test_the_tanh_form_of_gelu_passes(tmp_path, precision, only):
    device = TRANSFORMER.changed("Gelu", 'Gelu <approximate = "tanh">')
    assert TRANSFORMER.replay(tmp_path, device.dump(precision, only)).status == "passed"


@pytest.mark.parametrize("asked", ["fp32", "auto"])
@pytest.mark.parametrize("tensor", ["up", "active", "probs", "normed"])
def test_one_kernel_in_half_precision_is_a_finding_in_a_float32_run(tmp_path, tensor, asked):
    device = TRANSFORMER.changed(f" {tensor} = ", " exact = ")
    device.body += f" half = Cast <to = 10> (exact)  {tensor} = Cast <to = 1> (half)"
    actual = device.dump(only="(?!exact|half).*")
    result = TRANSFORMER.replay(tmp_path, actual, precision=asked)
    assert (result.precision, culprits(result)) == ("fp32", [tensor])
    assert "float16" in result.culprits[0].message


def test_a_mixed_model_states_its_own_precisions(tmp_path):
    body = """a = MatMul (x, w)  h = Cast <to = 10> (a)  b = MatMul (h, half)
        c = Cast <to = 1> (b)  y = MatMul (c, last)"""
    w = normal(64, 64, scale=0.1)
    net = Net(body, {"x": normal(8, 64)}, w=w, half=w.astype(np.float16), last=w)
    result = net.replay(tmp_path, net.changed(last=w * np.float32(1.0003)).dump())
    assert culprits(result) == ["y"]
    assert [one.precision for one in result.operators] == ["fp32", "fp16", "fp16", "fp16", "fp32"]


@pytest.mark.parametrize(("only", "tensor"), [(".*", "square"), ("big", "y")])
def test_an_overflow_in_float16_is_named_where_it_starts(tmp_path, only, tensor):
    body = "big = Mul (x, gain)  square = Mul (big, big)  root = Sqrt (square)  y = Div (big, root)"
    net = Net(body, {"x": normal(4, 32)}, gain=300.0)
    with np.errstate(all="ignore"):
        big = net.inputs["x"].astype(np.float16) * np.float16(300)
        actual = {"big": big, "square": big * big, "root": np.sqrt(big * big)}
        actual["y"] = big / actual["root"]
    actual = actual if only == ".*" else {name: actual[name] for name in ("big", "y")}
    (culprit,) = net.replay(tmp_path, actual, precision="fp16").culprits
    assert (culprit.tensor, "overflows float16" in culprit.message) == (tensor, True)
    assert only == ".*" or "square (Mul) overflows" in culprit.message


@PRECISIONS
@pytest.mark.parametrize("only", [".*", "probs|scores"])
@pytest.mark.parametrize("mask", [-np.inf, np.finfo(np.float32).min, -65504])
def test_masks_of_any_size_pass_and_hide_no_fault(tmp_path, mask, precision, only):
    masks = np.where(np.arange(12) < 9, 0, np.full((1, 12, 1), mask)).astype(np.float32)
    net = Net(TRANSFORMER.body, TRANSFORMER.inputs | {"mask": masks}, **TRANSFORMER.weights)
    with np.errstate(over="ignore"):
        sound, faulty = net.dump(precision, only), net.changed(root=0.13).dump(precision, only)
        unmasked = net.changed("Add (scaled, mask)", "Identity (scaled)").dump(precision, only)
    assert (net.replay(tmp_path, sound).status, net.replay(tmp_path, sound).unjudged) == (
        "passed",
        [],
    )
    assert culprits(net.replay(tmp_path, faulty)) == ["scaled" if only == ".*" else "probs"]
    assert culprits(net.replay(tmp_path, unmasked)) == ["masked" if only == ".*" else "probs"]


def test_a_nan_is_blamed_once_and_what_it_spoils_is_not_called_sound(tmp_path):
    result = CNN.replay(tmp_path, CNN.changed("Sigmoid", "Sqrt").dump())
    assert (culprits(result), "NaN" in result.culprits[0].message) == (["gate"], True)
    assert "gated" in result.unjudged


def test_a_flat_image_whose_errors_all_agree_passes(tmp_path):
    net = Net(CNN.body, {"x": np.full((2, 3, 12, 12), 0.7123, np.float32)}, **CNN.weights)
    assert net.replay(tmp_path, net.dump("fp16")).status == "passed"


@PRECISIONS
@pytest.mark.parametrize("tensor", ["stem", "wide", "probs", "active"])
def test_a_reproducer_fails_alone_on_the_faulty_build_and_passes_on_the_sound_one(
    tmp_path, tensor, precision
):
    sound, faulty = FAULTS[tensor]
    (culprit,) = sound.replay(tmp_path, faulty.dump(precision), reproducer=tmp_path / "r").culprits
    folder = tmp_path / "r" / tensor
    assert culprit.reproducer == str(folder)
    alone = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(alone, full_check=True)
    data = [onnx.load_tensor(path) for path in sorted(folder.glob("test_data_set_0/*.pb"))]
    *given, expected = [(one.name, numpy_helper.to_array(one)) for one in data]
    # The faulty build is the same runtime with the fault put into that operator again.
    broken, source = onnx.load(folder / "model.onnx"), faulty.model().graph
    broken.graph.node[0].CopyFrom(next(node for node in source.node if node.name == tensor))
    for weight in broken.graph.initializer:
        weight.CopyFrom(next(one for one in source.initializer if one.name == weight.name))
    bounds = json.loads((folder / "data.json").read_text())
    for build, passes in ((alone, True), (broken, False)):
        (y,) = run(in_half(build) if precision == "fp16" else build, dict(given))
        assert np.allclose(y, expected[1], bounds["rtol"], bounds["atol"]) == passes
    kept = replayed(folder / "model.onnx", folder / "actual", inputs=folder / "test_data_set_0")
    assert culprits(kept) == [tensor]


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantized_reproducer_fails_alone_under_the_same_integer_kernel(tmp_path, form):
    def faulty(model):
        return with_weight(model, "w3_quantized", lambda w: scaled_channel(w, 5, -1))

    model = quantized(CNN, tmp_path, form)
    actual = dump(faulty(model), CNN.inputs, ".*_QuantizeLinear_Output|.*_quantized")
    result = replayed(tmp_path / "model.onnx", actual, inputs=CNN.inputs, reproducer=tmp_path)
    folder = Path(result.culprits[0].reproducer)
    given, expected = map(onnx.load_tensor, sorted(folder.glob("test_data_set_0/*.pb")))
    alone, inputs = onnx.load(folder / "model.onnx"), {given.name: numpy_helper.to_array(given)}
    atol = json.loads((folder / "data.json").read_text())["atol"]
    assert np.abs(run(alone, inputs)[0] - numpy_helper.to_array(expected).astype(int)).max() <= atol
    wrong = run(faulty(alone), inputs)[0]
    assert np.abs(wrong - numpy_helper.to_array(expected).astype(int)).max() > atol
    assert np.array_equal(wrong, actual[expected.name])


def test_a_fault_is_one_culprit_though_a_slice_of_its_result_is_right(tmp_path):
    body = "m = MatMul (x, w)  low = Slice (m, zero, four, last)  a = Relu (m)  y = Neg (m)"
    ends = {"zero": np.array([0]), "four": np.array([4]), "last": np.array([-1])}
    net = Net(body, {"x": normal(8, 16)}, w=normal(16, 16), **ends)
    faulty = net.changed(w=scaled_channel(net.weights["w"], 9, 2, axis=1))
    assert culprits(net.replay(tmp_path, faulty.dump(only="low|a"))) == ["a"]


def test_a_mask_that_is_built_inside_a_region_hides_no_fault(tmp_path):
    body = "off = Sub (one, keep)  mask = Mul (off, least)  s = Add (x, mask)  y = Softmax (s)"
    inputs = {"x": normal(8, 16), "keep": np.float32(np.arange(16) < 12)[None]}
    net = Net(body, inputs, one=1.0, least=-3.4e38)
    faulty = Net(body, inputs | {"x": inputs["x"] * np.float32(1.02)}, **net.weights)
    halves = [{"y": one.dump()["y"].astype(np.float16)} for one in (net, faulty)]
    assert [culprits(net.replay(tmp_path, actual)) for actual in halves] == [[], ["y"]]


@pytest.mark.heavy
def test_dumps_of_other_runtimes_get_exactly_their_culprits():
    folder = shared_data("replay")
    for path, case in json.loads((folder / "expected.json").read_text()).items():
        result = replayed(folder / case["model"], folder / path, inputs=folder / case["inputs"])
        wanted = sorted(names[0] for names in case["culprits"] or [])
        assert (path, sorted(culprits(result)), result.precision) == (
            path,
            wanted,
            case["precision"],
        )
        assert result.status == ("failed" if wanted else "passed")
