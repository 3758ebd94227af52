"""Replay of .tflite models, on the dumps of LiteRT's fast kernels."""

import json

import numpy as np
import pytest
from mlbench import InputError, compare
from mlbench.tensors.replay import api

from tests.runtimes.litert import models
from tests.runtimes.litert.models import KERNELS, Net, dump, mobile_net
from tests.support import shared_data

RANDOM = np.random.default_rng(1)
IMAGES = RANDOM.uniform(-1, 1, (4, 1, 16, 16, 3)).astype("f4")
INPUTS = {"image": IMAGES[0]}


def normal(*shape):
    return np.random.default_rng(shape).normal(0, 1, shape).astype("f4")


def built(kind, fault=""):
    if kind == "fp32":
        return mobile_net(fault)
    healthy = models.quantized(mobile_net(), IMAGES)
    return models.with_weights_of(healthy, models.quantized(mobile_net(fault), IMAGES))


@pytest.fixture
def replayed(tmp_path):
    def run(content, actual, inputs=INPUTS, **options):
        (tmp_path / "net.tflite").write_bytes(content)
        return api.replayed(tmp_path / "net.tflite", actual, inputs=inputs, **options)

    return run


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("kind", ["fp32", "int8"])
def test_sound_kernels_pass_with_every_tensor_judged(replayed, kind, kernels):
    actual = dump(built(kind), INPUTS, kernels)
    result = replayed(built(kind), actual)
    assert (result.status, result.precision, result.judged) == ("passed", kind, len(actual))


@pytest.mark.parametrize("layer", ["stem", "depthwise", "project", "head"])
@pytest.mark.parametrize("kind", ["fp32", "int8"])
def test_a_layer_with_other_weights_is_the_only_culprit(replayed, kind, layer):
    result = replayed(built(kind), dump(built(kind, layer), INPUTS))
    assert [culprit.tensor for culprit in result.culprits] == [layer]


def test_one_step_too_many_in_one_integer_channel_is_a_fault(replayed):
    actual = dump(built("int8"), INPUTS)
    actual["project"][..., 5] = np.minimum(actual["project"][..., 5], 126) + 1
    del actual["sum"]  # it was computed from the right values
    assert replayed(built("int8"), actual).culprits[0].tensor == "project"


def test_a_run_in_half_precision_is_recognised(replayed):
    actual = {name: one.astype("f2") for name, one in dump(mobile_net(), INPUTS).items()}
    result = replayed(mobile_net(), actual)
    assert (result.status, result.precision) == ("passed", "fp16")


def test_an_open_batch_takes_its_size_from_the_inputs(replayed):
    inputs = {"image": IMAGES[:3, 0]}
    result = replayed(mobile_net(batch=-1), dump(mobile_net("project", -1), inputs), inputs)
    assert [culprit.tensor for culprit in result.culprits] == ["project"]


@pytest.mark.parametrize("kind", ["fp32", "int8"])
def test_a_reproducer_runs_in_litert_and_shows_the_fault(replayed, kind, tmp_path):
    actual = dump(built(kind, "project"), INPUTS)
    del actual["swish"]
    (culprit,) = replayed(built(kind), actual, reproducer=tmp_path / "bugs").culprits
    folder = tmp_path / "bugs/project"
    given = actual["depthwise"]
    assert (folder / "test_data_set_0/input_0.bin").read_bytes() == given.tobytes()
    sound = dump((folder / "model.tflite").read_bytes(), {"depthwise": given})["project"]
    settings = json.loads((folder / "data.json").read_text())
    expected = np.fromfile(folder / "test_data_set_0/output_0.bin", sound.dtype).astype("f4")
    assert np.allclose(sound.ravel(), expected, settings["rtol"], settings["atol"])
    assert "--input_layer_shape=1,16,16,16" in settings["benchmark_model"]
    again = api.replayed(
        folder / "model.tflite", folder / "actual", inputs=folder / "test_data_set_0"
    )
    assert [one.operator for one in again.culprits] == [culprit.operator]


def dense(net, x, weight):
    net.add("FULLY_CONNECTED", "y", (8, 16), [x, weight, -1], "FullyConnected")


def half_weights(net, x):
    dense(net, x, net.add("DEQUANTIZE", "w", (16, 32), [normal(16, 32).astype("f2")]))


def int8_weights(net, x):
    steps = np.clip(normal(16, 32) * 40, -127, 127).astype("i1")
    dense(net, x, net.weight(steps, np.linspace(0.01, 0.02, 16)))


def int4_weights(net, x):
    data = np.random.default_rng(0).bytes(16 * 16)
    dense(net, x, net.tensor("w", (16, 32), "int4", data, np.linspace(0.1, 0.2, 16)))


def attention(net, x):
    x = net.add("RESHAPE", "heads", (2, 4, 32), [x, [2, 4, 32]])
    scores = net.add("BATCH_MATMUL", "scores", (2, 4, 4), [x, x], "BatchMatMul", adjY=True)
    scores = net.add("SOFTMAX", "shares", (2, 4, 4), [scores], "Softmax", beta=0.03)
    x = net.add("BATCH_MATMUL", "mixed", (2, 4, 32), [scores, x], "BatchMatMul")
    net.add("GELU", "y", (2, 4, 32), [x], "Gelu")


def upsampling(net, x):
    x = net.add("RESHAPE", "image", (1, 8, 8, 4), [x, [1, 8, 8, 4]])
    x = net.add("RESIZE_BILINEAR", "larger", (1, 9, 9, 4), [x, [9, 9]], "ResizeBilinear")
    given = [[1, 18, 18, 6], normal(6, 3, 3, 4), x, normal(6)]
    net.add("TRANSPOSE_CONV", "y", (1, 18, 18, 6), given, "TransposeConv", strideH=2, strideW=2)


def lookup(net, x):
    best = net.add("ARG_MAX", "best", (8,), [x, np.int32(1)], "ArgMax", "int32", outputType=2)
    net.add("GATHER", "y", (8, 5), [normal(32, 5), best], "Gather")


def branch(net, x):
    net.add(
        "IF", "y", (8, 32), [np.array([True]), x], "If", thenSubgraphIndex=2, elseSubgraphIndex=1
    )
    for kind in ("ADD", "MUL"):
        net.new_graph()
        net.add(kind, "inner", (8, 32), [net.input("given", (8, 32)), normal(32)], kind.title())


@pytest.mark.parametrize(
    "build", [half_weights, int8_weights, int4_weights, attention, upsampling, lookup, branch]
)
def test_other_operators_and_weights_pass_until_their_result_is_scaled(replayed, build):
    net, inputs = Net(), {"x": normal(8, 32)}
    build(net, net.input("x", (8, 32)))
    actual = dump(net.packed(), inputs, "optimized")
    sound = replayed(net.packed(), actual, inputs)
    assert (sound.status, sound.judged) == ("passed", len(actual))
    wrong = replayed(net.packed(), actual | {"y": actual["y"] * 1.2}, inputs)
    assert [culprit.tensor for culprit in wrong.culprits] == ["y"]


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("kind", ["fp32", "int8"])
def test_rounded_coordinates_and_a_far_zero_point_are_no_faults(replayed, kind, kernels):
    net, inputs = Net(), {"x": normal(1, 56, 56, 8) - 2}
    given = [net.input("x", (1, 56, 56, 8)), [90, 90]]
    net.add("RESIZE_BILINEAR", "y", (1, 90, 90, 8), given, "ResizeBilinear", halfPixelCenters=True)
    content = net.packed() if kind == "fp32" else models.quantized(net.packed(), inputs.values())
    assert replayed(content, dump(content, inputs, kernels), inputs).status == "passed"


def test_an_operator_with_no_kernel_is_unjudged_and_the_next_is_judged(replayed):
    net, x = Net(), normal(8, 32)
    net.add("NEG", "y", x.shape, [net.add("CUSTOM", "own", x.shape, [net.input("x", x.shape)])])
    net.model.operatorCodes[0].customCode = "Vendor"
    result = replayed(net.packed(), {"own": x * 2, "y": x * -2}, {"x": x})
    assert (result.judged, result.unjudged) == (1, ["own"])
    assert "cannot run Vendor" in result.operators[0].message


def test_compare_takes_the_order_and_the_operators_from_the_model(tmp_path):
    (tmp_path / "net.tflite").write_bytes(mobile_net())
    right, wrong = (dict(sorted(dump(mobile_net(f), INPUTS).items())) for f in ("", "project"))
    message = compare(right, wrong, graph=str(tmp_path / "net.tflite")).message
    assert "first divergence at project (CONV_2D)" in message


@pytest.mark.parametrize("length", [0, 6, 40, 900, -20])
def test_a_model_that_is_cut_short_is_refused_by_name(replayed, length):
    with pytest.raises(InputError, match=r"net\.tflite: not a \.tflite model"):
        replayed(mobile_net()[:length], {"scores": normal(1, 24)})


@pytest.mark.parametrize(
    ("name", "layers"),
    [("healthy", []), ("fault-1", ["Block_0", "conv2"]), ("fault-2", ["Block_1", "conv1"])],
)
def test_real_dumps_of_a_converted_model_give_their_layer(name, layers):
    folder = shared_data("runtimes/dumps/resnet")
    actual, inputs = folder / f"litert-{name}.npz", folder / "inputs.npz"
    result = api.replayed(folder / "model.tflite", actual, inputs=inputs)
    assert (result.judged, len(result.culprits)) == (24, bool(layers))
    assert all(part in result.culprits[0].tensor for part in layers)
