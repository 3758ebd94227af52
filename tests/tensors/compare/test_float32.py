"""Large tensors are judged in float32, and must get the verdict that float64 gives."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlbench import compare
from mlbench.tensors.compare import float32, scan
from mlbench.tensors.diagnosis import evidence

SIZE = 256 * 5 + 3
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True, scope="module")
def short_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "CHUNK", 256)
        yield


@st.composite
def pairs(draw, special=()):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    expected = random.standard_normal(SIZE) * draw(st.sampled_from([1e-25, 1e-3, 1, 1e3, 1e25]))
    factor = draw(st.sampled_from([1, 1, 1.001, 1 / 0.999, 1.25, -1, 1e-4]))
    actual = expected * (
        factor + random.standard_normal(SIZE) * draw(st.sampled_from([0, 1e-3, 1]))
    )
    for value in draw(st.lists(st.sampled_from(special), max_size=2)) if special else ():
        draw(st.sampled_from([expected, actual]))[random.integers(SIZE)] = value
    dtype = draw(st.sampled_from(["float32", "float32", "float16", ml_dtypes.bfloat16]))
    return expected.astype("float32"), actual.astype(dtype)


def test_every_float16_widens_to_its_value():
    halves = np.arange(1 << 16, dtype="uint16").view("float16")
    finite = halves[np.isfinite(halves)]
    for values in (finite, np.append(finite, halves[0x7C00]), np.append(finite, halves[0xFC00])):
        np.testing.assert_array_equal(float32.widened(values), values.astype("float32"))


@settings(max_examples=150)
@given(
    pairs([np.nan, np.inf, 3e38, -3e38]),
    st.sampled_from(
        [{"max_err": 1e-3}, {"max_err": 0}, {"atol": 1e-3}, {"atol": 1e-6, "rtol": 1e-3}]
    ),
)
def test_the_bad_elements_are_those_of_the_oracle(pair, options):
    a, b = (side.astype("float64") for side in pair)
    if "max_err" in options:
        errors = abs(a - b) / np.maximum(np.maximum(abs(a), abs(b)), 1)
    else:
        errors = abs(a - b) / (1e-6 + 1e-3 * abs(a) if "rtol" in options else 1)
    limit = 1 if "rtol" in options else next(iter(options.values()))
    finite = np.isfinite(a) & np.isfinite(b)
    bad = np.where(finite, errors > limit, a != b)
    before = [side.copy() for side in pair]
    (tensor,) = compare(*pair, **options).tensors
    assert (tensor.status == "failed", tensor.bad_elements) == (bad.any(), bad.sum())
    assert tensor.first_bad_index == ([bad.argmax()] if bad.any() else None)
    assert tensor.max_error == pytest.approx(errors[finite].max(initial=0), rel=2e-3)
    assert [side.tobytes() for side in pair] == [side.tobytes() for side in before]
    if tensor.would_pass:
        wider = dict(part.split(": ") for part in tensor.would_pass.split(", "))
        assert compare(*pair, **wider).status == "passed"


@settings(max_examples=100)
@given(pairs())
def test_whole_figures_get_the_oracles_verdict_at_their_limit(pair):
    a, b = (side.astype("float64") for side in pair)
    if not np.isfinite(b).all() or not b.any() or (a == b).all():
        return
    noise = ((a - b) ** 2).mean()
    for option, value, error in (
        ("min_cosine", a @ b / np.linalg.norm(a) / np.linalg.norm(b), 1e-6),
        ("min_snr_db", 10 * np.log10((a**2).mean() / noise), 1e-5),
        ("min_psnr_db", 10 * np.log10(abs(a).max() ** 2 / noise), 1e-5),
    ):
        (far,) = compare(*pair, **{option: -1}).tensors[0].criteria
        assert far.value == pytest.approx(value, abs=error)
        for limit, status in ((value - 1e-11, "passed"), (value + 1e-11, "failed")):
            if option != "min_cosine" or abs(limit) <= 1:
                assert compare(*pair, **{option: limit}).status == status


def test_a_criterion_for_elements_holds_beside_one_for_the_whole():
    expected = np.linspace(1, 2, SIZE, dtype="float32")
    actual = expected.copy()
    actual[[10, 300, 600]] += np.float32([0.5, 0.01, 0.01])
    for options in ({"atol": 0.001}, {"max_err": 0.9, "max_ulp": 2}):
        assert compare(expected, actual, min_cosine=0.5, **options).tensors[0].bad_elements == 3
    assert compare(expected, actual, max_mean_bias_percent=1).status == "failed"
    assert (
        compare(expected.astype("float64"), expected + 1e-10 * np.ones(SIZE), atol=0)
        .tensors[0]
        .bad_elements
        == SIZE
    )


@pytest.mark.parametrize(
    ("mask", "theirs"),
    [
        *((mask, mask) for mask in (-3.4e38, -np.inf, -1e9, -65504)),
        *((-3.4e38, theirs) for theirs in (-np.inf, -3.39e38, -65504)),
        (-65504, -3.4e38),
    ],
)
def test_masks_are_no_part_of_the_signal(mask, theirs):
    expected, noise = np.random.default_rng(0).standard_normal((2, SIZE), "float32")
    actual, kept = expected + noise, np.arange(SIZE) % 3 > 0
    expected[~kept], actual[~kept] = mask, theirs
    limits = {"min_cosine": 0.9, "min_snr_db": 10, "min_psnr_db": 20}
    (tensor,) = compare(expected, actual, **limits).tensors
    (bare,) = compare(expected[kept], actual[kept], **limits).tensors
    assert (tensor.status, tensor.non_finite) == ("failed", 0)
    assert tensor.figures == pytest.approx(bare.figures, abs=1e-5)


@pytest.mark.parametrize(
    "values", [(-3.4e38, 0), (-3.4e38, -1e6), (-1e9, -2e9), (-65504, -np.inf * 0), (-1e50, -1e60)]
)
def test_a_mask_on_one_side_alone_fails(values):
    for left, right in (values, values[::-1]):
        assert compare([1.0, 2, left], [1.0, 2, right], min_snr_db=20).status == "failed"


@pytest.mark.parametrize("fault", ["scale", "offset", "zeros", "channel", "transpose", None])
def test_the_diagnosis_of_a_large_tensor_is_that_of_a_small_one(monkeypatch, fault):
    expected, noise = np.random.default_rng(0).standard_normal((2, 1, 6, 200, 190), "float32")
    actual = {
        "scale": expected * np.float32(1.25),
        "offset": expected + np.float32(0.5),
        "zeros": expected * 0,
        "channel": expected + noise * (np.arange(6) == 4)[:, None, None],
        "transpose": expected.transpose(0, 2, 3, 1).reshape(expected.shape),
        None: expected + noise,
    }[fault]
    monkeypatch.setattr(scan, "CHUNK", 1 << 17)
    (exact,) = compare(expected, actual).tensors
    monkeypatch.setattr(evidence, "ROUGH_SIZE", 1)
    (rough,) = compare(expected, actual).tensors
    assert (rough.pattern and rough.pattern.name) == fault
    assert rough.picture.error == pytest.approx(exact.picture.error, rel=1e-3)
    assert sum(rough.picture.histogram_counts) == expected.size
    assert rough.worst[0].error == pytest.approx(exact.worst[0].error, rel=1e-6)


def test_masks_of_two_precisions_are_no_error_of_logits_judged_by_kl():
    expected = np.random.default_rng(0).standard_normal((16, 64), "float32")
    actual = expected.copy()
    expected[:, 5], actual[:, 5] = -3.4e38, -65504
    (tensor,) = compare(expected, actual, max_kl=1e-6).tensors
    assert (tensor.status, tensor.max_error) == ("passed", 0)
