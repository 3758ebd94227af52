"""Operators beyond the common ones: sound they pass, and a wrong result is theirs alone."""

import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest
from mlbench import InputError
from mlbench.tensors.replay.api import replayed

from tests.tensors.replay.models import CNN, Net, culprits, dump, in_half, normal

ROWS, IMAGE = {"x": normal(3, 8, 32)}, {"x": normal(2, 8, 6, 6)}
W = normal(32, 32, scale=0.2)


def ints(*values):
    return np.array(values, np.int64)


BRANCHES = """
    total = ReduceSum <keepdims = 0> (x)
    positive = Greater (total, zero)
    t = If (positive) <
        then_branch = a () => (float[] p) { p = MatMul (x, w) },
        else_branch = b () => (float[] n) { m = MatMul (x, w)  n = Tanh (m) }>
"""
LOOP = """
    t = Loop (trips, going, x) <body = step (int64 i, bool go, float[] h) => (bool on, float[] o) {
        on = Identity (go)  m = MatMul (h, w)  o = Tanh (m) }>
"""
SHAPES = """
    shape = Shape (x)
    head = Slice (shape, start, end)
    as_float = Cast <to = 1> (head)
    halved = Mul (as_float, one)
    floored = Floor (halved)
    count = Cast <to = 7> (floored)
    target = Concat <axis = 0> (count, rest)
    t = Reshape (x, target)
"""
NETS = {
    "ConvTranspose": (
        "t = ConvTranspose <strides = [2, 2]> (x, w)",
        IMAGE,
        {"w": normal(8, 4, 3, 3)},
    ),
    "Resize": ('t = Resize <mode = "cubic"> (x, , s)', IMAGE, {"s": np.float32([1, 1, 2, 2])}),
    "InstanceNorm": (
        "t = InstanceNormalization (x, a, b)",
        IMAGE,
        {"a": normal(8), "b": normal(8)},
    ),
    "BatchNorm": (
        "t = BatchNormalization (x, a, a, a, v)",
        IMAGE,
        {"a": normal(8), "v": normal(8) ** 2},
    ),
    "MaxPool": ("t, where = MaxPool <kernel_shape = [2, 2]> (x)", IMAGE, {}),
    "LSTM": (
        "t, h, c = LSTM <hidden_size = 16> (x, w, r)",
        ROWS,
        {"w": normal(1, 64, 32, scale=0.2), "r": normal(1, 64, 16, scale=0.2)},
    ),
    "Einsum": ('t = Einsum <equation = "bij,jk->bik"> (x, w)', ROWS, {"w": W}),
    "Gemm": (
        "f = Flatten <axis = 2> (x) t = Gemm <alpha = -3.0> (f, w, b)",
        ROWS,
        {"w": W, "b": W[0]},
    ),
    "LogSoftmax": ("t = LogSoftmax (x)", ROWS, {}),
    "CumSum": ("t = CumSum (x, axis)", ROWS, {"axis": np.int64(2)}),
    "Split": ("t, other = Split <axis = 2, num_outputs = 2> (x)", ROWS, {}),
    "Sequence": ("s = SplitToSequence (x)  t = SequenceAt (s, at)", ROWS, {"at": np.int64(1)}),
    "Where": ("c = Less (x, zero)  e = Exp (x)  t = Where (c, e, x)", ROWS, {"zero": 0.0}),
    "TopK": ("t, at = TopK (x, k)", ROWS, {"k": ints(5)}),
    "Gather": ("at = ArgMax <axis = -1> (x)  t = Gather (w, at)", ROWS, {"w": W}),
    "If": (BRANCHES, ROWS, {"w": W, "zero": 0.0}),
    "Loop": (LOOP, ROWS, {"w": W, "trips": np.int64(6), "going": np.bool_(True)}),
    "shapes": (SHAPES, ROWS, {"start": ints(0), "end": ints(1), "one": 1.0, "rest": ints(-1)}),
    "int4": (
        "w = DequantizeLinear (q, s)  t = MatMul (x, w)",
        ROWS,
        {"q": np.clip(W * 16, -8, 7).astype(np.int8).astype(ml_dtypes.int4), "s": 0.0625},
    ),
    "BiasGelu": ("t = com.microsoft.BiasGelu (x, b)", ROWS, {"b": W[0]}),
    "SkipLayerNorm": ("t = com.microsoft.SkipLayerNormalization (x, x, b)", ROWS, {"b": W[0]}),
    "Attention": (
        "t = com.microsoft.Attention <num_heads = 2> (x, w, b)",
        ROWS,
        {"w": normal(32, 96, scale=0.2), "b": normal(96)},
    ),
    **{
        f"MatMulNBits-{level}": (
            "t = com.microsoft.MatMulNBits "
            f"<K = 32, N = 16, bits = 4, block_size = 32, accuracy_level = {level}> (x, w, s)",
            ROWS,
            {"w": normal(16, 1, 16, scale=1e4).astype(int).astype(np.uint8), "s": W[0, :16]},
        )
        for level in (0, 4)
    },
}


def net_of(name):
    body, inputs, weights = NETS[name]
    return Net(
        f"{body}  y = Mul (t, two)", inputs, 21 if name == "int4" else 20, two=2.0, **weights
    )


def dump_of(net, precision, only=".*"):
    model = net.model()
    if precision == "fp32":
        return dump(model, net.inputs, only)
    # Not every operator has a float16 kernel here, so each side of the float32 one is rounded.
    for weight in model.graph.initializer:
        values = rounded(onnx.numpy_helper.to_array(weight))
        weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    actual = dump(model, {name: rounded(one) for name, one in net.inputs.items()}, only)
    return {name: rounded(values) for name, values in actual.items()}


def rounded(values):
    return values.astype(np.float16).astype(np.float32) if values.dtype == np.float32 else values


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", NETS)
def test_an_operator_passes_when_sound_and_is_named_when_not(tmp_path, name, precision):
    net = net_of(name)
    for only in (".*", "y"):
        sound = net.replay(tmp_path, dump_of(net, precision, only), precision=precision)
        assert (sound.status, sound.unjudged) == ("passed", [])
    actual = dump_of(net, precision)
    wrong = {name: actual[name] * np.float32(1.125) for name in "ty"}
    result = net.replay(tmp_path, actual | wrong, precision=precision, reproducer=tmp_path)
    assert culprits(result) == ["t"]
    again = replayed(tmp_path / "t/model.onnx", tmp_path / "t/test_data_set_0")
    assert (again.status, again.judged) == ("passed", 1)


@pytest.mark.parametrize(
    ("body", "right", "tied", "wrong"),
    [
        ("y = ArgMax <axis = 1, keepdims = 0> (x)", [1], [3], [0]),
        ("v, y = TopK (x, k)", [[1, 3]], [[3, 1]], [[1, 0]]),
        ("v, y = TopK (x, k)", [[1, 3]], [[3, 1]], [[1, 1]]),
    ],
)
def test_a_tie_may_fall_either_way(tmp_path, body, right, tied, wrong):
    net = Net(body, {"x": np.float32([[0.5, 2.0002, 0.1, 2.0001]])}, k=ints(2))
    statuses = [
        net.replay(tmp_path, {"y": np.array(y)}, precision="fp16").status
        for y in (right, tied, wrong)
    ]
    assert statuses == ["passed", "passed", "failed"]


def test_integers_must_be_exact_however_large(tmp_path):
    net = Net("y = Add (x, one)", {"x": ints(2**60, 5)}, one=np.int64(1))
    assert net.replay(tmp_path, {"y": ints(2**60 + 1, 6)}).status == "passed"
    assert (
        net.replay(tmp_path, {"y": ints(2**60, 6)}).culprits[0].message.startswith("1 of 2 values")
    )


def test_an_old_opset_keeps_its_meaning(tmp_path):
    net = Net("c = Clip <min = -1.0, max = 1.0> (x)  y = Softmax (c)", ROWS, opset=9)
    assert net.replay(tmp_path, dump_of(net, "fp16")).status == "passed"
    newer = Net("y = Softmax <axis = 1> (c)", {"c": net.dump()["c"]}).dump()
    assert culprits(net.replay(tmp_path, net.dump() | newer)) == ["y"]


def test_a_float16_model_is_replayed_in_float32_and_reproduced_in_float16(tmp_path):
    onnx.save(in_half(CNN.model()), tmp_path / "half.onnx")
    faulty = CNN.changed("Sigmoid", "HardSigmoid").dump("fp16")
    result = replayed(tmp_path / "half.onnx", faulty, inputs=CNN.inputs, reproducer=tmp_path)
    assert (result.precision, culprits(result)) == ("fp16", ["gate"])
    onnx.checker.check_model(tmp_path / "gate/model.onnx", full_check=True)
    given = onnx.load_tensor(tmp_path / "gate/test_data_set_0/input_0.pb")
    assert np.array_equal(onnx.numpy_helper.to_array(given), faulty["depthwise"])


@pytest.mark.parametrize("operator", ["com.microsoft.Unheard", "RandomNormalLike"])
def test_an_operator_that_the_reference_cannot_run_is_unjudged(tmp_path, operator):
    result = CNN.changed("Sigmoid", operator).replay(tmp_path, CNN.dump())
    assert (result.status, result.unjudged, result.judged) == ("passed", ["gate"], 13)
    assert operator.split(".")[-1] in result.warnings[0]
    assert "end to end: unknown" in result.details[-1]


@pytest.mark.parametrize("external", [False, True])
def test_weights_are_read_only_when_their_operator_runs(tmp_path, external):
    body = " ".join(f"t{n + 1} = MatMul (t{n}, w{n})" for n in range(40)) + " y = Relu (t40)"
    weights = {f"w{n}": normal(256, 256, scale=1 / 16, seed=n) for n in range(40)}
    net = Net(body, {"t0": normal(1, 256)}, **weights)
    model, actual = net.save(tmp_path, save_as_external_data=external), net.dump()
    replayed(model, {"t1": actual["t1"]}, inputs=net.inputs)  # loads the modules
    tracemalloc.start()
    try:
        assert replayed(model, actual, inputs=net.inputs).judged == 41
        assert tracemalloc.get_traced_memory()[1] < 10 * weights["w0"].nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "weights").unlink(), "weights, which is missing"),
        (lambda folder: (folder / "weights").write_bytes(b"1234"), "cut short"),
        (
            lambda folder: (folder / "model.onnx").write_bytes(b"\x08\x07:\xff\x01"),
            "not an ONNX model",
        ),
        (lambda folder: (folder / "model.onnx").write_text(""), "not an ONNX model"),
        (
            lambda folder: (folder / "model.onnx").write_text("version https://git-lfs"),
            "git lfs pull",
        ),
    ],
)
def test_a_damaged_model_is_bad_input(tmp_path, damage, words):
    model = CNN.save(tmp_path, save_as_external_data=True, location="weights")
    damage(tmp_path)
    with pytest.raises(InputError, match=words):
        replayed(model, CNN.dump(), inputs=CNN.inputs)
