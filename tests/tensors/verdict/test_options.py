"""No option is ignored in silence."""

import ml_dtypes
import numpy as np
import pytest
from mlbench import InputError, compare

from tests.tensors.writers import npy_folder, written

RAMP = np.linspace(1, 3, 9, dtype="float32")
IDS = np.arange(9, dtype="int16")
CONTAINERS = [
    (ml_dtypes.bfloat16, "uint16"),
    (ml_dtypes.bfloat16, "int16"),
    (ml_dtypes.bfloat16, "float16"),
    ("float16", "uint16"),
    ("float32", "uint32"),
    (ml_dtypes.float8_e4m3fn, "uint8"),
    (ml_dtypes.float8_e5m2, "int8"),
]


@pytest.mark.parametrize(("dtype", "container"), CONTAINERS)
@pytest.mark.parametrize("name", ["big-endian.npy", "deflated.npz", "x.safetensors", "raw-data.pb"])
def test_a_dtype_names_the_bits_in_a_container(tmp_path, name, dtype, container):
    values, label = RAMP.astype(dtype), np.dtype(dtype).name
    path = written(tmp_path, name, values.view(container))
    golden = values.astype("float64")
    for key in ("dtype", "actual_dtype"):
        assert compare(golden, path, max_err=0, **{key: label}).status == "passed"
    larger = (RAMP * 1.5).astype(dtype).view(container)
    (tensor,) = compare(larger, path, dtype=label, max_err=0.1).tensors
    assert (tensor.status, tensor.dtype, tensor.bad_elements) == ("failed", label, 9)


def test_of_float16_and_uint16_the_second_is_the_container():
    bits = RAMP.astype(ml_dtypes.bfloat16).view("uint16")
    assert compare(RAMP.astype("float16"), bits, dtype="bfloat16").status == "passed"


def test_a_dtype_for_raw_files_leaves_true_integers_and_floats_alone(tmp_path):
    expected = npy_folder(tmp_path / "a", {"ids": IDS, "y": RAMP.astype("float16"), "z": RAMP})
    actual = npy_folder(tmp_path / "b", {"ids": IDS + 1})
    RAMP.astype(ml_dtypes.bfloat16).tofile(actual / "y.bin")
    np.save(actual / "z.npy", RAMP.astype(ml_dtypes.bfloat16).view("uint16"))
    found = compare(expected, actual, dtype="bfloat16")
    assert [one.status for one in found.tensors] == ["failed", "passed", "passed"]


def test_a_signed_dtype_turns_unsigned_bytes():
    sides = np.uint8([127]), np.uint8([128])
    assert compare(*sides, dtype="int8", int_tolerance=1).status == "failed"


@pytest.mark.parametrize(
    "options", [{"dtype": "float16"}, {"expected_dtype": "int8"}, {"shape": "3x3"}]
)
def test_an_option_that_only_contradicts_headers_is_refused(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}` is .* states"):
        compare(RAMP, RAMP, **options)
    assert compare(RAMP, RAMP, dtype="float32", shape=9).status == "passed"


@pytest.mark.parametrize(
    ("values", "options", "named"),
    [
        (IDS, {"atol": 1}, "`atol`"),
        (RAMP, {"int_tolerance": 1}, "`int_tolerance`"),
        (IDS, {"int_tolerance": 1, "scale": 0.5}, "`int_tolerance`"),
        (RAMP, {"scale": 0.5}, "`scale`"),
        (RAMP, {"actual_zero_point": 3}, "`actual_zero_point`"),
        (IDS, {"scale": 1, "expected_scale": 2, "actual_scale": 2}, "`scale`"),
        (RAMP, {"min_cosine": 0.9, "max_mismatch": "1%"}, "`max_mismatch`"),
        (RAMP, {"expected_layout": "NCHW", "actual_layout": "NHWC"}, "`expected_layout`"),
        (RAMP, {"per_tensor": {"*": {"scale": 2}}}, '`scale` of "*"'),
        (IDS, {"scale": 0.5, "zero_point": 0, "max_err": 0.01, "max_mismatch": "1%"}, None),
        (IDS.reshape(3, 3), {"expected_layout": "HW", "actual_layout": "HW"}, None),
    ],
)
def test_an_option_without_effect_gets_a_warning(values, options, named):
    warnings = compare(values, values, **options).warnings
    assert [one.partition(" had no effect")[0] for one in warnings] == ([named] if named else [])


def test_a_patterns_option_wins_over_an_outer_one_for_one_side(tmp_path):
    IDS.tofile(tmp_path / "dump")
    rules = {"*": {"scale": 2, "dtype": "int16"}}
    assert compare(IDS * 2.0, tmp_path / "dump", per_tensor=rules).status == "passed"
    assert (
        compare(IDS * 3.0, tmp_path / "dump", actual_scale=3, per_tensor=rules).status == "failed"
    )


def test_allow_nan_warns_where_nothing_else_is_left():
    assert "every value is NaN" in compare([np.nan], [np.nan], allow_nan=True).warnings[0]
    assert not compare([np.nan, 1], [np.nan, 1], allow_nan=True).warnings


@pytest.mark.parametrize(
    ("stored", "dtype", "suffix"),
    [("int32", "float32", "bin"), ("int16", "float16", "txt")],
)
def test_true_integers_are_not_read_as_tiny_floats_that_zeros_match(
    tmp_path, stored, dtype, suffix
):
    path = tmp_path / f"y.{suffix}"
    np.zeros(9, dtype).tofile(path, " " if suffix == "txt" else "")
    assert compare(IDS.astype(stored), path, dtype=dtype).status == "failed"


def test_a_raw_files_dtype_does_not_turn_the_sign_of_its_partner(tmp_path):
    np.int8([-56]).tofile(tmp_path / "y.bin")
    assert compare(np.uint8([200]), tmp_path / "y.bin", dtype="int8").status == "failed"


@pytest.mark.parametrize("name", "ab")
@pytest.mark.parametrize("wrong", [{"dtype": "float64"}, {"shape": "3x3"}])
def test_a_pattern_that_contradicts_headers_is_refused_beside_one_that_agrees(name, wrong):
    both = dict.fromkeys("ab", RAMP)
    rules = {key: wrong if key == name else {"dtype": "float32", "shape": 9} for key in both}
    with pytest.raises(InputError, match="states"):
        compare(both, both, per_tensor=rules)
