"""The streaming comparison against whole arrays of float64, or Python's integers."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mlbench import compare
from mlbench.tensors.compare import scan, top_k
from mlbench.tensors.verdict import engine

FLOATS = ["float16", "float32", "float64", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]
INTEGERS = ["bool", "int8", "uint8", "int16", "uint32", "int32", "int64", "uint64"]
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5)
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 3e38, -3e38, 1e-45, 65504.0]
NUDGES = [0, 0, 0, 0, 1e-5, 0.99999e-3, 1e-3, 1.00001e-3, -1.001e-3, 0.5]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True, scope="module")
def tiny_chunks():
    """So that small arrays cross the borders of pieces, chunks and threads' segments."""
    with pytest.MonkeyPatch.context() as patch:
        for name, size in (("PIECE", 3), ("CHUNK", 7), ("SEGMENT", 16)):
            patch.setattr(scan, name, size)
        scan._buffers.__init__()
        patch.setattr(top_k, "PIECE", 4)
        patch.setattr(engine, "SMALL_BYTES", 0)
        patch.setattr(engine, "LARGE_BYTES", 64)
        patch.setattr(engine, "cores", lambda: 3)
        yield
    scan._buffers.__init__()


@st.composite
def float_pairs(draw, special=True):
    shape = draw(SHAPES)
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    expected = np.array(random.standard_normal(shape) * draw(st.sampled_from([1e-3, 1, 1e3])))
    nudges = random.choice(NUDGES[: draw(st.integers(1, len(NUDGES)))], shape)
    actual = np.array(expected + nudges * np.maximum(abs(expected), 1))
    for _ in range(draw(st.integers(0, 2)) if special and expected.size else 0):
        at, value = random.integers(expected.size), draw(st.sampled_from(SPECIAL))
        for side in draw(st.sampled_from([[expected], [actual], [expected, actual]])):
            side.flat[at] = value
    dtype = draw(st.sampled_from(FLOATS))
    return expected.astype(dtype), actual.astype(draw(st.sampled_from([dtype, dtype, *FLOATS])))


def assert_agrees(tensor, bad):
    assert tensor.status == ("failed" if bad.any() else "passed")
    assert tensor.bad_elements == bad.sum()
    assert tensor.first_bad_index == (np.argwhere(bad)[0].tolist() if bad.any() else None)


@settings(max_examples=400)
@given(float_pairs(), st.sampled_from([0, 1e-3, 1e-3, 0.6]), st.booleans())
def test_the_default_formula_agrees_with_the_oracle(pair, limit, allow_nan):
    a, b = (side.astype("float64") for side in pair)
    finite = np.isfinite(a) & np.isfinite(b)
    errors = np.where(finite, abs(a - b) / np.maximum(np.maximum(abs(a), abs(b)), 1), 0)
    excused = (a == b) | (allow_nan & np.isnan(a) & np.isnan(b))
    (tensor,) = compare(*pair, max_err=limit, allow_nan=allow_nan).tensors
    assert_agrees(tensor, np.where(finite, errors > limit, ~excused))
    assert tensor.max_error == pytest.approx(errors.max(initial=0), rel=2e-3)


@settings(max_examples=300)
@given(float_pairs(), st.sampled_from([0, 1e-9, 1e-3]), st.sampled_from([0, 1e-3]))
def test_atol_and_rtol_agree_with_isclose(pair, atol, rtol):
    a, b = (side.astype("float64") for side in pair)
    (tensor,) = compare(*pair, atol=atol, rtol=rtol).tensors
    assert_agrees(tensor, ~np.isclose(b, a, rtol=rtol, atol=atol))
    errors = abs(a - b) / (atol + rtol * abs(a) if rtol else 1)
    errors = np.where(np.isfinite(a) & np.isfinite(b) & (a != b), errors, 0)
    assert tensor.max_error == pytest.approx(errors.max(initial=0), rel=1e-5)


@settings(max_examples=200)
@given(st.data(), SHAPES, st.sampled_from([0, 1, 255, 2**53 + 1, 2**63]))
def test_integers_agree_with_pythons(data, shape, tolerance):
    a, b = (data.draw(arrays.arrays(st.sampled_from(INTEGERS), shape)) for _ in range(2))
    pairs = zip(a.ravel().tolist(), b.ravel().tolist(), strict=True)
    bad = np.array([abs(x - y) > tolerance for x, y in pairs], bool).reshape(shape)
    assert_agrees(compare(a, b, int_tolerance=tolerance).tensors[0], bad)


@given(st.sampled_from(FLOATS), st.floats(-100, 100), st.integers(1, 5))
def test_ulp_counts_representable_values(dtype, start, steps):
    expected = actual = np.array([start]).astype(dtype)
    for _ in range(steps):
        actual = np.nextafter(actual, np.array([-np.inf]).astype(dtype))
    assert compare(expected, actual, max_ulp=steps).status == "passed"
    assert compare(expected, actual, max_ulp=steps - 1).tensors[0].would_pass == f"max_ulp: {steps}"


@given(float_pairs(special=False))
def test_whole_tensor_figures_agree_with_the_oracle(pair):
    a, b = (side.astype("float64").ravel() for side in pair)
    limits = {"min_cosine": -1, "min_snr_db": 0, "min_psnr_db": 0, "max_mean_bias_percent": 1}
    figures = compare(*pair, **limits).tensors[0].figures
    if (a == b).all():
        assert (figures["cosine"], figures["snr_db"]) == (1, np.inf)
    elif a.any() and b.any():
        noise = ((a - b) ** 2).mean()
        biases = [
            abs(y - x) / (abs(x) + np.finfo("f4").tiny.item()) if x else abs(y)
            for x, y in zip(a, b, strict=True)
            if abs(y - x) > (1e-8 + 1e-5 * abs(x) if x else 1e-5)
        ]
        assert figures == pytest.approx(
            {
                "cosine": a @ b / np.linalg.norm(a) / np.linalg.norm(b),
                "snr_db": 10 * np.log10((a**2).mean() / noise),
                "psnr_db": 10 * np.log10(abs(a).max() ** 2 / noise),
                "mean_bias_percent": 100 * np.mean(biases or [0]),
            },
            abs=1e-9,
        )


@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 11), st.integers(1, 4))
def test_top_k_agrees_with_the_oracle(seed, rows, length, k):
    a, noise = np.random.default_rng(seed).standard_normal((2, rows, length))
    b = a + noise / 4
    same = [set(np.argsort(-x)[:k]) == set(np.argsort(-y)[:k]) for x, y in zip(a, b, strict=True)]
    (tensor,) = compare(a, b, top_k=k).tensors
    assert tensor.figures["top_k_agreement"] == pytest.approx(np.mean(same))
    assert (tensor.status == "passed") == all(same)


CRITERIA = [
    {},
    {"atol": 1e-6},
    {"atol": 1e-6, "rtol": 1e-5},
    {"max_ulp": 1},
    {"min_cosine": 1},
    {"min_snr_db": 120, "max_err": 1e-6},
    {"max_mean_bias_percent": 1e-4},
]


@settings(max_examples=200)
@given(float_pairs(), st.sampled_from(CRITERIA))
def test_the_tolerance_that_is_said_to_pass_does(pair, options):
    if remedy := compare(*pair, **options).tensors[0].would_pass:
        wider = dict(part.split(": ") for part in remedy.split(", "))
        assert compare(*pair, **options | wider).status == "passed"
