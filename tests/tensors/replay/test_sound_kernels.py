"""Ways in which real kernels differ from the reference. Each passes, and a fault does not."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.tensors.replay.models import Net, culprits, normal

X = normal(32, 64)
erf = np.vectorize(math.erf)


def in_bf16(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


@pytest.fixture
def verdicts(tmp_path):
    """The culprits of a dump, and those with its output a little too large."""

    def judge(net, actual, factor=1.03, **options):
        scaled = actual | {"y": (actual["y"] * factor).astype(actual["y"].dtype)}
        return [culprits(net.replay(tmp_path, one, **options)) for one in (actual, scaled)]

    return judge


def test_a_fused_gelu_need_not_read_its_dumped_steps(verdicts):
    body = "d = Div (x, root) e = Erf (d) a = Add (e, one) m = Mul (x, a) y = Mul (m, half)"
    net = Net(body, {"x": 2 * X}, root=2**0.5, one=1.0, half=0.5)
    fused = np.float32(X * (1 + erf(X * 2**0.5)))
    assert verdicts(net, net.dump() | {"y": fused}, 1.0001) == [[], ["y"]]


def test_a_fused_gelu_in_float16_need_not_read_its_dumped_steps(verdicts):
    body = "d = Div (x, root) e = Erf (d) a = Add (e, one) m = Mul (x, a) y = Mul (m, half)"
    net = Net(body, {"x": 2 * X}, root=2**0.5, one=1.0, half=0.5)
    actual = net.dump("fp16")
    actual["m"] = np.float16(2 * X) * actual["a"]  # whose tail has cancelled to zero
    fused = np.float16(X * (1 + erf(X * 2**0.5)))
    assert verdicts(net, actual | {"y": fused}, 1.01) == [[], ["y"]]


def test_a_reciprocal_in_float16_may_be_the_estimate_of_8_bits(verdicts):
    x = np.float16(1 + np.abs(X))
    fraction, exponent = np.frexp(np.float32(x))
    estimate = np.ldexp(np.rint(256 * 512 / (np.floor(fraction * 512) + 0.5)) / 256, -exponent)
    net = Net("y = Reciprocal (x)", {"x": np.float32(x)})
    assert verdicts(net, {"y": np.float16(estimate)}, 1.01) == [[], ["y"]]


@pytest.mark.parametrize(
    ("operator", "exact"), [("Sigmoid", sigmoid), ("Softplus", lambda x: np.log(1 + np.exp(x)))]
)
def test_the_tail_of_an_activation_is_right_to_float32_only(verdicts, operator, exact):
    net = Net(f"a = {operator} (x) b = {operator} (x) y = {operator} (z)", {"x": X, "z": 8 * X})
    actual = {name: in_bf16(exact(x)) for name, x in {"a": X, "b": X, "y": 8 * X}.items()}
    assert verdicts(net, actual, 1.1) == [[], ["y"]]


def test_subnormals_of_float16_may_be_flushed_to_zero(tmp_path):
    net = Net("a = Exp (x) b = Exp (x) y = Exp (z)", {"x": X, "z": -np.abs(5 * X)})
    actual = net.dump("fp16")
    for least, wrong in ((2.0**-14, []), (2.0**-12, ["y"])):
        flushed = actual | {"y": actual["y"] * (actual["y"] >= least)}
        assert culprits(net.replay(tmp_path, flushed)) == wrong


def test_erf_may_be_a_polynomial_in_float16(verdicts):
    x = np.float16(X / 3)
    t, terms = 1 / (1 + np.float16(0.47047) * abs(x)), np.zeros_like(x)
    for coefficient in np.float16([0.7478556, -0.0958798, 0.3480242]):
        terms = (terms + coefficient) * t
    # The bias is that of ONNX Runtime's kernel on Arm, near 0.
    rough = np.sign(x) * (1 - terms * np.exp(-x * x) + np.float16(0.0015))
    assert verdicts(Net("y = Erf (x)", {"x": np.float32(x)}), {"y": rough}) == [[], ["y"]]


def test_a_running_mean_in_float16_may_drift_where_its_terms_crowd(verdicts):
    x = normal(1, 32, 28, 28)
    x = np.float16(x * sigmoid(x))
    sums = np.cumsum(x.reshape(1, 32, -1), -1, np.float16)[..., -1:, None]
    net = Net("y = GlobalAveragePool (x)", {"x": np.float32(x)})
    assert verdicts(net, {"y": sums / np.float16(784)}) == [[], ["y"]]


@pytest.mark.parametrize(("steps", "wrong"), [(254, []), (245, ["y"])])
def test_an_integer_softmax_may_scale_by_a_whole_number_of_steps(tmp_path, steps, wrong):
    body = "d = DequantizeLinear (x, s) p = Softmax (d) y = QuantizeLinear (p, step)"
    x = np.uint8(np.random.default_rng(0).integers(0, 256, (4000, 2)))
    net = Net(body, {"x": x}, s=0.004, step=1 / 255)
    actual = {"y": np.uint8(np.rint(net.dump()["p"] * steps))}
    assert culprits(net.replay(tmp_path, actual)) == wrong


def test_values_within_a_power_of_two_are_not_taken_for_int8(tmp_path):
    net = Net("y = Sigmoid (x)", {"x": np.abs(X)})
    assert net.replay(tmp_path, {"y": in_bf16(sigmoid(np.abs(X)))}).precision == "bf16"


W, V = normal(64, 64, scale=0.2), normal(64, 48, scale=0.2)
CHAIN = Net("a = MatMul (x, w) t = Tanh (a) y = MatMul (t, v)", {"x": X}, w=W, v=V)


def test_one_region_of_several_products_shows_bfloat16_by_its_very_roundings(tmp_path):
    rounded = in_bf16(np.tanh(in_bf16(X) @ in_bf16(W))) @ in_bf16(V)
    result = CHAIN.replay(tmp_path, {"y": rounded})
    assert (result.status, result.precision) == ("passed", "bf16")
    exact = CHAIN.dump()["y"]
    as_large = exact + normal(*exact.shape, scale=(rounded - exact).std())
    result = CHAIN.replay(tmp_path, {"y": as_large})
    assert (culprits(result), result.precision) == (["y"], "fp32")


def test_one_product_in_bfloat16_does_not_excuse_itself(tmp_path):
    actual = CHAIN.dump()
    actual["y"] = in_bf16(actual["t"]) @ in_bf16(V)
    assert culprits(CHAIN.replay(tmp_path, actual)) == ["y"]
