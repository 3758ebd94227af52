"""Faults planted in the middle of a convolutional network that ONNX Runtime runs."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from mlbench import InputError, compare
from onnx import TensorProto, helper, numpy_helper

SHAPE = (1, 8, 12, 12)
FAULTY = "/block2/Conv:0"
RANDOM = np.random.default_rng


def mask(*places):
    values = np.zeros(SHAPE, "float32")
    for place in places:
        values[place] = 1
    return values


def tail(count):
    return (np.arange(np.prod(SHAPE)) >= np.prod(SHAPE) - count).reshape(SHAPE).astype("float32")


NOISE = RANDOM(1).standard_normal(SHAPE).astype("float32")
RESHAPE = ("Reshape", np.int64(SHAPE))
QUANTIZE = [("Div", np.float32(0.05)), ("Round",)]
DEQUANTIZE = ("Mul", np.float32(0.05))

# Each step is an operator, then its constant input or its attributes.
FAULTS = {
    "nhwc": ("transpose", "NHWC", [("Transpose", {"perm": [0, 2, 3, 1]}), RESHAPE]),
    "read as nhwc": (
        "transpose",
        "NCHW order",
        [("Reshape", np.int64([1, 12, 12, 8])), ("Transpose", {"perm": [0, 3, 1, 2]})],
    ),
    "height for width": ("transpose", "[0, 1, 3, 2]", [("Transpose", {"perm": [0, 1, 3, 2]})]),
    "swap": (
        "swapped-channels",
        "0 and 2",
        [("Gather", np.int64([2, 1, 0, 3, 4, 5, 6, 7]), {"axis": 1})],
    ),
    "reverse": ("swapped-channels", "7, 6, 5", [("Gather", np.arange(8)[::-1], {"axis": 1})]),
    "scale": ("scale", "by 1.25", [("Mul", np.float32(1.25))]),
    "slight scale": ("scale", "by 1.00", [("Mul", np.float32(256 / 255))]),
    "offset": ("offset", "by -0.5", [("Add", np.float32(-0.5))]),
    "zeros": ("zeros", "all zeros", [("Mul", np.float32(0))]),
    "nan": ("nan", "[0, 3, 4, 5]", [("Add", np.where(mask((0, 3, 4, 5)), np.float32("nan"), 0))]),
    "overflow": ("overflow", "infinity", [("Div", 1 - mask((0, 3, 4, 5), (0, 6)))]),
    "border": ("border", "1 deep", [("Add", NOISE * (1 - mask(np.s_[..., 1:-1, 1:-1])))]),
    "two borders": ("border", "1 deep", [("Add", NOISE * mask(np.s_[..., -1], np.s_[..., -1, :]))]),
    "tail": ("tail", "last 3", [("Mul", 1 - tail(3))]),
    "row tail": ("tail", "each row", [("Add", NOISE * mask(np.s_[..., -2:]))]),
    "channel": ("channel", "channel 5", [("Add", NOISE * mask(np.s_[:, 5]))]),
    "last channel": ("channel", "channel 7", [("Mul", 1 + mask(np.s_[:, 7]))]),
    "plane tail": ("tail", "each plane", [("Add", NOISE * mask(np.s_[..., -1, -3:]))]),
    "fp16": ("rounding", "float16", [("Cast", {"to": 10}), ("Cast", {"to": 1})]),
    "bf16": ("rounding", "bfloat16", [("Cast", {"to": 16}), ("Cast", {"to": 1})]),
    "step": (
        "off-by-one",
        "step of 0.05",
        [*QUANTIZE, ("Add", np.clip(np.trunc(NOISE), -1, 1)), DEQUANTIZE],
    ),
    "noise": (None, "", [("Add", NOISE / 50)]),
    "noise at the limit": (None, "", [("Add", NOISE * np.float32(4e-5))]),
    "first channels": (None, "", [("Add", NOISE * mask(np.s_[:, :2]))]),
    "scale and noise": (None, "", [("Mul", np.float32(1.25)), ("Add", NOISE / 50)]),
}


def network(steps):
    nodes, constants, last = [], [], "image"

    def add(operator, output, *extras):
        nonlocal last
        arrays = [extra for extra in extras if not isinstance(extra, dict)]
        names = [f"constant{len(constants) + at}" for at in range(len(arrays))]
        constants.extend(map(numpy_helper.from_array, map(np.array, arrays), names))
        attributes = next((extra for extra in extras if isinstance(extra, dict)), {})
        nodes.append(helper.make_node(operator, [last, *names], [output], **attributes))
        last = output

    layers = []
    for block in (3, 2, 1):  # against the order of their names
        weight = RANDOM(block).standard_normal((8, 8, 3, 3), "float32") / 6
        layers += [f"/block{block}/Conv:0", f"/block{block}/Relu:0"]
        planted = steps if layers[-2] == FAULTY else []
        outputs = [*(f"step{at}" for at in range(len(planted))), layers[-2]]
        for (operator, *extras), output in zip(
            [("Conv", weight, {"pads": [1] * 4}), *planted], outputs, strict=True
        ):
            add(operator, output, *extras)
        add("Relu", layers[-1])
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (["image"], sorted(layers))
    )
    graph = helper.make_graph(nodes, "net", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def layers_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    values = session.run(None, {"image": RANDOM(0).standard_normal(SHAPE, "float32")})
    return dict(zip((output.name for output in session.get_outputs()), values, strict=True))


@pytest.mark.parametrize("fault", FAULTS)
def test_the_layer_and_the_pattern_of_a_planted_fault_are_named(tmp_path, monkeypatch, fault):
    name, words, steps = FAULTS[fault]
    sound = network([*QUANTIZE, DEQUANTIZE] if fault == "step" else [])
    onnx.save(sound, tmp_path / "net.onnx")
    np.savez(tmp_path / "expected.npz", **layers_of(sound))
    np.savez(tmp_path / "actual.npz", **layers_of(network(steps)))
    monkeypatch.setitem(sys.modules, "onnx", None)  # the graph is read without the package
    found = compare(
        tmp_path / "expected.npz",
        tmp_path / "actual.npz",
        graph=tmp_path / "net.onnx",
        max_err=1e-4,
    )
    first, *rest = (tensor for tensor in found.tensors if tensor.status == "failed")
    assert first.name == found.first_divergence_name == FAULTY
    assert (first.pattern and first.pattern.name) == name
    assert words in found.message
    assert fault == "step" or "(Conv), whose inputs match" in found.message
    assert not first.downstream
    assert all(tensor.downstream for tensor in rest)


def pattern(expected, actual, **options):
    (tensor,) = compare(expected, actual, **options).tensors
    assert tensor.status == "failed"
    return tensor.pattern and tensor.pattern.name


@pytest.mark.parametrize("shape", [(1,), (3,), (10,), (2, 5), (4, 4), (1, 3, 4, 4), (2, 6, 9, 7)])
def test_plain_noise_gets_no_pattern(shape):
    named = []
    for seed in range(25):
        expected, noise, choice = RANDOM(seed).standard_normal((3, *shape), "float32")
        for actual in (
            noise,
            expected + noise / 10,
            expected * (1 + noise / 10),
            expected + noise / 2000,
            expected + noise * (choice > 1.5),
        ):
            named += [tensor.pattern for tensor in compare(expected, actual).tensors]
    assert not any(named)


@pytest.mark.parametrize(
    ("shape", "places", "name"),
    [
        ((16, 100), [np.s_[0]], None),  # the first sample of a batch
        ((16, 100), [np.s_[[0, -1]]], None),
        ((16, 100), [np.s_[0], np.s_[:, 0]], None),
        ((8, 32, 64), [np.s_[0], np.s_[:, [0, -1]]], None),
        ((40, 40), [np.s_[[0, -1]], np.s_[:, [0, -1]]], "border"),
        ((1, 32, 64), [np.s_[:, :2]], None),  # the first tokens
        ((1, 16, 14, 14), [np.s_[:, [0, 15]]], None),
        ((1, 3, 64, 64), [np.s_[..., :3, :3]], None),  # a spot in a corner
        ((1, 4, 64, 64), [np.s_[0, 0, 0, :9]], None),
        ((10_000,), [np.s_[-60:-57]], None),
        ((1, 8, 8, 8), [np.s_[0, 7, :, 1]], "channel"),
        ((100, 100), [np.s_[37, -5:]], None),
        ((1, 3, 128, 128), [np.s_[..., 70:]], None),
        ((20_001,), [np.s_[-1]], "tail"),
        ((5, 7), [np.s_[:, -3:]], "tail"),
        ((1, 8, 14, 14), [np.s_[:, :, 0]], "border"),
        ((1, 8, 40, 40), [np.s_[..., [0, -1]]], "border"),
        ((1, 40, 40, 8), [np.s_[:, [0, 1, -2, -1]], np.s_[:, :, [0, 1, -2, -1]]], "border"),
        ((1, 6, 4, 4), [np.s_[:, :, [0, -1]], np.s_[..., [0, -1]]], "border"),
    ],
)
def test_a_part_is_named_only_where_the_errors_fill_it(shape, places, name):
    expected, noise = RANDOM(0).standard_normal((2, *shape), "float32")
    actual = expected.copy()
    for place in places:
        actual[place] += 1 + abs(noise[place])
    assert pattern(expected, actual) == name


@pytest.mark.parametrize(("layout", "name"), [("HW", "border"), ("NW", None)])
def test_a_layout_says_which_axes_have_borders(layout, name):
    expected = RANDOM(0).standard_normal((40, 40))
    actual = expected + np.isin(np.arange(40), [0, 39])[:, None]
    assert pattern(expected, actual, expected_layout=layout, actual_layout=layout) == name


def test_an_offset_is_told_from_a_scale_where_both_would_pass():
    assert pattern(NOISE + 1000, NOISE + 1005) == "offset"
    assert pattern(NOISE + 1000, (NOISE + 1000) * 1.005) == "scale"


def test_masked_values_do_not_hide_an_offset():
    scores = np.where(NOISE > 0.5, -np.inf, NOISE)
    assert pattern(scores, scores + 0.5) == "offset"


def test_one_large_channel_does_not_speak_for_every_value():
    expected = NOISE * (1 + 1000 * mask(np.s_[:, 2]))
    assert pattern(expected, expected * (1 + mask(np.s_[:, 2])), min_snr_db=40) == "channel"


def test_a_wrong_mask_is_not_off_by_one_step():
    assert pattern(np.uint8(NOISE > 0), np.uint8(abs(NOISE) > 1)) is None


def test_patterns_are_found_across_chunks_and_under_faint_noise():
    expected, noise = RANDOM(0).standard_normal((2, 2, 6, 130, 150), "float32")
    border = expected.copy()
    border[:, :, [0, -1]] = 0
    border[..., [0, -1]] = 0
    cases = {
        "transpose": expected.transpose(0, 2, 3, 1).reshape(expected.shape),
        "swapped-channels": expected[:, [0, 4, 2, 3, 1, 5]],
        "scale": -expected,
        "shift": np.roll(expected, 1),
        "border": border,
    }
    assert [pattern(expected, actual + noise / 1e5) for actual in cases.values()] == list(cases)
    assert pattern(expected, cases["swapped-channels"], min_cosine=0.99) == "swapped-channels"


def test_a_shape_that_differs_is_explained_where_the_values_fit():
    assert pattern(NOISE, NOISE.transpose(0, 2, 3, 1)) == "transpose"
    assert pattern(NOISE, NOISE.reshape(8, -1)) == "reshape"
    assert pattern(NOISE, -NOISE.transpose(0, 2, 3, 1)) is None


def test_integer_and_channels_last_tensors_get_patterns_too():
    image = RANDOM(0).integers(2, 120, (1, 9, 9, 3), "uint8")
    assert pattern(image, image[..., ::-1]) == "swapped-channels"
    assert pattern(image, image + (image % 3 == 0)) == "off-by-one"
    assert pattern(image, image + 128) == "offset"
    assert pattern(image, image * np.uint8([1, 1, 2])) == "channel"


def test_a_nan_does_not_explain_other_differences():
    actual = NOISE + 1
    actual[0, 0, 0, 0] = np.nan
    assert pattern(NOISE, actual) is None


def test_values_that_stop_at_the_largest_float16_are_an_overflow():
    assert pattern(NOISE * 4e4, np.clip(NOISE * 4e4, -65504, 65504)) == "overflow"


def test_the_graph_finds_names_that_were_made_safe_for_files(tmp_path):
    onnx.save(network([]), tmp_path / "net.onnx")
    names = ["block1_Conv_0", "block3_Conv_0"]
    sides = (dict.fromkeys(names, NOISE), dict.fromkeys(names, -NOISE))
    found = compare(*sides, graph=tmp_path / "net.onnx")
    assert found.message.startswith("first divergence at block3_Conv_0 (Conv):")
    (tmp_path / "net.onnx").write_text("not a model")
    with pytest.raises(InputError, match=r"net\.onnx"):
        compare(*sides, graph=tmp_path / "net.onnx")
