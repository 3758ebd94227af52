import numpy as np
import pytest
from mlbench import InputError, compare
from mlbench.tensors.options import CompareOptions
from mlbench.tensors.rules import Rule, Settings

RAMP = np.linspace(1, 2, 100, dtype="float32")


def test_the_engine_knows_every_option_with_its_default():
    known = Settings(Rule())._asdict() | Rule()._asdict()
    del known["rule"], known["pairs_file"]  # `pairs` gives either a mapping or this
    defaults = CompareOptions().model_dump()
    assert {key: value or None for key, value in known.items()} == {
        key: value or None for key, value in defaults.items()
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maxerr": 1}, 'Did you mean "max_err"'),
        ({"max_err": float("nan")}, "max_err: Input should be a finite number"),
        ({"dtype": "flaot32"}, 'Did you mean "float32"'),
        ({"actual_layout": "NHWC"}, "together"),
        ({"per_tensor": {"a": {"atoll": 1}}}, 'Did you mean "atol"'),
    ],
)
def test_a_bad_option_is_explained(options, words):
    with pytest.raises(InputError, match=words):
        compare(RAMP, RAMP, **options)


def test_integers_are_exact_whatever_max_err_says():
    assert compare([2**62], [2**62 + 1], max_err=1).tensors[0].worst[0].actual == 2**62 + 1
    assert compare(np.uint8([0]), np.uint8([255]), int_tolerance=1).tensors[0].max_error == 255


def test_equal_bytes_that_hold_a_nan_fail_unless_allowed():
    for dtype in ("float16", "float32"):
        values = np.array([1, np.nan, -np.inf], dtype)
        assert compare(values, values).status == "failed"
        assert compare(values, values, allow_nan=True).status == "passed"
    assert compare([1.0], [np.nan], allow_nan=True).status == "failed"


def test_a_share_of_elements_may_miss_but_never_a_nan():
    actual = RAMP.copy()
    actual[:29] += 1
    assert compare(RAMP, actual, max_mismatch="29%").status == "passed"
    assert compare(RAMP, actual, max_mismatch=0.289).status == "failed"
    actual[0] = np.nan
    assert compare(RAMP, actual, max_mismatch="50%").status == "failed"


def test_every_named_criterion_must_hold_and_the_default_steps_back():
    assert compare(RAMP, 2 * RAMP, min_cosine=0.999).status == "passed"
    assert compare(RAMP, 2 * RAMP, min_cosine=0.999, max_err=0.1).status == "failed"
    assert compare(RAMP, 0 * RAMP, min_cosine=0.5).status == "failed"


def test_a_pattern_replaces_the_criteria_and_keeps_the_rest():
    expected = {"conv[0]": RAMP, "conv1": RAMP, "head/logits": [1.0, 2.0, np.nan]}
    actual = {"conv[0]": RAMP + 0.01, "conv1": RAMP + 0.01, "head/logits": [5.0, 9.0, np.nan]}
    rules = {"conv*": {"atol": 1e-6}, "conv[0]": {"atol": 0.1}, "*logits": {"top_k": 1}, "x": {}}
    found = compare(expected, actual, max_err=1e-4, allow_nan=True, per_tensor=rules)
    assert [tensor.status for tensor in found.tensors] == ["passed", "failed", "passed"]
    assert found.warnings == ['the pattern "x" of per_tensor matches no expected tensor']


def test_mean_bias_is_the_mean_over_tensors_of_the_counted_elements():
    actual = RAMP.astype("float64")
    actual[0] *= 1.008  # the only element that counts, so this tensor's bias is 0.8%
    assert compare(RAMP, actual, max_mean_bias_percent="0.5%").status == "failed"
    found = compare({"a": RAMP, "b": RAMP}, {"a": actual, "b": RAMP}, max_mean_bias_percent=0.5)
    assert found.status == "passed"
    assert found.details == ["mean bias of all tensors: 0.4% (limit 0.5%)"]


def test_integers_are_dequantized():
    stored = np.uint8([0, 128, 255])
    assert compare([-64, 0, 63.5], stored, scale=0.5, zero_point=128).status == "passed"
    assert compare([-64, 0, 63.5], stored, scale=0.5).status == "failed"
    sides = {"expected_scale": 0.25, "actual_scale": 0.5, "actual_zero_point": 128}
    assert compare(np.int16([-256, 0, 254]), stored, **sides).status == "passed"


@pytest.mark.parametrize(
    ("values", "options", "warns"),
    [
        (RAMP, {}, False),
        (RAMP * 0, {}, False),
        (RAMP / 1e4, {}, True),
        (np.r_[0, RAMP, 0], {}, False),
        (RAMP, {"max_err": 1}, True),
        (RAMP, {"rtol": 1}, True),
        (RAMP, {"min_cosine": 0.9}, False),
        (RAMP, {"top_k": 1}, False),
        (RAMP, {"top_k": 100}, True),
        (RAMP, {"max_mean_bias_percent": 5}, False),
        (np.r_[np.zeros(99), 5], {"max_mismatch": "1%"}, True),
        (np.int8([0, 1]), {"int_tolerance": 1}, True),
    ],
)
def test_a_tolerance_that_all_zeros_would_pass_gets_a_warning(values, options, warns):
    found = compare(values, values, **options)
    assert found.status == "passed"
    assert any("all zeros would pass" in warning for warning in found.warnings) == warns


def test_the_result_stays_small_however_many_tensors_fail():
    noise = np.random.default_rng(0).standard_normal((2, 70, 70))
    found = compare(*({f"t{number}": side for number in range(500)} for side in noise))
    pictures = [tensor.name for tensor in found.tensors if tensor.picture]
    assert pictures == [f"t{number}" for number in range(10)]
    assert len(found.model_dump_json()) < 800_000


def test_the_picture_shows_where_the_error_is():
    expected = np.ones((200, 400))
    actual = expected.copy()
    actual[199, 0] = 4
    picture = compare(expected, actual).tensors[0].picture
    corner = (picture.rows - 1) * picture.columns
    assert np.flatnonzero(picture.error).tolist() == [corner]
    assert (picture.expected[corner], picture.actual[corner], picture.error[corner]) == (1, 4, 0.75)
    assert (picture.histogram_counts[0], picture.histogram_counts[-1]) == (79_999, 1)
    assert len(picture.histogram_edges) == len(picture.histogram_counts) + 1
