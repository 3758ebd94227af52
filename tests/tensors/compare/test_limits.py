"""Each criterion passes at its limit and fails just past it, wherever the wrong value lies."""

import numpy as np
import pytest
from mlbench.tensors.compare import scan, top_k
from mlbench.tensors.compare.tally import Tally
from mlbench.tensors.rules import Settings
from mlbench.tensors.verdict import engine

SIZE = 128 * 4 + 2


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(scan, "CHUNK", 128)
    monkeypatch.setattr(scan, "PIECE", 64)
    monkeypatch.setattr(top_k, "PIECE", 4)
    monkeypatch.setattr(engine, "_sharing", lambda _: (1, 2))


def outcome(expected, actual, **options):
    return engine.run(expected, actual, Settings.of(options), diagnose=False)


def sides(dtype, at, expected, actual):
    left = np.full(SIZE, expected).astype(dtype)
    right = left.copy()
    right[at] = actual
    return left, right


@pytest.mark.parametrize("at", [0, 200, 400, SIZE - 1])
@pytest.mark.parametrize(
    ("dtype", "expected", "actual", "option", "value", "more"),
    [
        *((dtype, 3, 4, "max_err", 0.25, {}) for dtype in ("f2", "f4", "f8")),
        ("f4", -4, -3, "max_err", 0.25, {"min_cosine": 0}),
        ("f4", 0.25, 0, "max_err", 0.25, {"atol": 9}),
        ("f4", 2, -2, "atol", 4, {}),
        ("f4", 4, 2, "rtol", 0.25, {"atol": 1}),
        ("f8", -4, -5, "rtol", 0.25, {}),
        ("f8", -3, -4, "max_err", 0.25, {}),
        *(
            ("f4", 3 * unit, 5 * unit, "min_snr_db", 10 * np.log10(9 * SIZE / 4), {})
            for unit in (2.0**-90, 2.0**90)
        ),
        ("f4", 1, 1 + 2**-21, "max_ulp", 4, {"max_err": 1}),
        ("f2", 2**-23, -(2**-23), "max_ulp", 4, {}),
        ("i1", -128, 127, "int_tolerance", 255, {}),
        ("i8", -3, 4, "int_tolerance", 7, {"min_cosine": -1}),
        ("i8", 9, 4, "int_tolerance", 5, {}),
        ("f4", 3, 4, "min_cosine", (9 * SIZE + 3) / (9 * SIZE * (9 * SIZE + 7)) ** 0.5, {}),
        ("f4", 3, 5, "min_snr_db", 10 * np.log10(9 * SIZE / 4), {}),
        ("f2", -3, -5, "min_psnr_db", 10 * np.log10(9 * SIZE / 4), {}),
        ("f4", 4, 5, "max_mean_bias_percent", 25, {}),
        ("f4", 0, 0.5, "max_mean_bias_percent", 50, {}),
        ("f4", 3, 4, "max_kl", np.log((SIZE - 1 + np.e) / SIZE) - 1 / SIZE, {}),
    ],
)
def test_one_wrong_value_decides(at, dtype, expected, actual, option, value, more):
    pair, whole = sides(dtype, at, expected, actual), option in ("max_ulp", "int_tolerance")
    step = -1e-9 * value if option.startswith("min_") else 1e-9 * value
    holds, misses = (value, value - 1) if whole else (value + step, value - step)
    assert outcome(*pair, **more, **{option: holds}).status == "passed"
    assert outcome(*pair, **more, **{option: misses}).status == "failed"


@pytest.mark.parametrize("at", [0, 400, SIZE - 1])
@pytest.mark.parametrize("options", [{}, {"min_cosine": -1}, {"max_mismatch": 0.5}, {"top_k": 1}])
def test_what_is_not_finite_is_never_excused(at, options):
    for dtype in ("f2", "f4"):
        for value in (np.nan, np.inf, -np.inf):
            pair = sides(dtype, at, 1, value)
            for both in (pair, pair[::-1]):
                assert outcome(*both, allow_nan=True, **options).status == "failed"
        both = [sides(dtype, at, 1, np.nan)[1]] * 2
        assert outcome(*both, **options).status == "failed"


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_misses_add_up_over_chunks_and_threads(dtype):
    pair = sides(dtype, np.s_[3::100], 1, 2)
    assert outcome(*pair, max_mismatch=6 / SIZE).status == "passed"
    assert outcome(*pair, max_mismatch=5.9 / SIZE).status == "failed"


@pytest.mark.parametrize("dtype", ["f4", "i1", "u1"])
def test_top_k_counts_the_rows_that_differ(dtype):
    expected = np.tile(np.arange(9), (4, 1)).astype(dtype)
    actual = expected.copy()
    actual[3, 0] = 20
    assert outcome(expected, actual, top_k=2, max_mismatch=0.25).status == "passed"
    assert outcome(expected, actual, top_k=2, max_mismatch=0.24).status == "failed"
    assert outcome(expected, 0 * actual, top_k=2, int_tolerance=9).status == "failed"
    assert outcome(expected[..., None], actual[..., None], top_k=1).status == "failed"


@pytest.mark.parametrize("option", ["min_cosine", "min_snr_db", "min_psnr_db"])
@pytest.mark.parametrize("pair", [(0, 1), (1e200, -1e200), (1e-200, -1e-200)])
def test_a_figure_that_has_no_value_fails(option, pair):
    assert outcome(*np.float64(pair)[:, None], **{option: 0.5}).status == "failed"


def test_other_shapes_and_kinds_fail():
    assert outcome(np.ones(2), np.ones((1, 2))).status == "failed"
    assert outcome(np.zeros((1, 2)), np.zeros(1, "c8")).status == "failed"
    assert outcome(np.float16([65504]), np.float32([1e9]), max_ulp=9).status == "failed"


@pytest.mark.parametrize("unit", [1, 2.0**-90, 2.0**70])
def test_a_faint_unrelated_output_fails_cosine(unit):
    expected, actual = np.random.default_rng(0).standard_normal((2, SIZE), "f4") * np.float32(unit)
    (found,) = outcome(expected, actual / 2**20, min_cosine=0.5).tensors
    a, b = np.float64([expected, actual])
    assert found.figures["cosine"] == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))


def test_only_the_criterion_that_was_missed_is_marked_as_failed():
    pair = sides("f4", 0, 3, 4)
    for share, marks in ((0, [("atol", False), ("max_err", True)]), (0.5, [])):
        (found,) = outcome(*pair, max_err=0.5, atol=0.5, max_mismatch=share).tensors
        assert [(one.option, one.passed) for one in found.criteria] == (
            marks or [("max_err", True), ("atol", True)]
        )


def test_the_peak_of_small_values_is_their_own():
    assert outcome(*sides("f8", 0, 0.01, 0.02), min_psnr_db=28).status == "failed"


@pytest.mark.parametrize(("value", "slight"), [(0, 9e-6), (1, 9e-6), (100, 9e-4)])
def test_slight_differences_do_not_dilute_mean_bias(value, slight):
    expected = np.float64([4, 4, value, value])
    (found,) = outcome(
        expected, expected + np.r_[1, 1, slight, slight], max_mean_bias_percent=24
    ).tensors
    assert (found.status, found.figures["mean_bias_percent"]) == ("failed", 25)


def test_values_at_the_limit_are_counted_exactly_beside_a_far_one():
    expected, actual = sides("f4", np.s_[:3], 3, [9, 4, 4])
    for limit, count in ((0.25, 1), (0.25 - 1e-12, 3)):
        assert outcome(expected, actual, max_err=limit).tensors[0].bad_elements == count


def test_masks_and_large_integers_differ_where_elements_are_judged():
    assert outcome(*sides("f4", 0, -3.4e38, -np.inf), max_err=0.5).status == "failed"
    assert outcome(*sides("i8", 0, 2**60, 2**60 + 1)).status == "failed"


@pytest.mark.parametrize("row", range(3))
@pytest.mark.parametrize("column", [0, 8])
def test_top_k_sees_a_wrong_winner_in_any_row_and_piece(row, column):
    expected = np.tile(np.int64([0, 1, 2, 3, 9, 4, 5, 6, 7]) + 2**60, (3, 1))
    actual = expected.copy()
    actual[row, column] += 20
    assert outcome(expected, actual, top_k=1, int_tolerance=20).status == "failed"


def test_sums_are_rough_if_those_of_any_thread_are():
    for marks in ((True, False), (False, True)):
        first, later = (Tally([0], rough=mark) for mark in marks)
        first.extend(later)
        assert first.rough


@pytest.mark.parametrize("option", ["min_cosine", "min_snr_db", "min_psnr_db"])
def test_float32_decides_no_close_call_even_beside_a_criterion_that_is_far_off(monkeypatch, option):
    monkeypatch.setattr(scan, "CHUNK", 256)
    far = {"min_cosine": -1, "min_snr_db": -99, "min_psnr_db": -99}
    for seed in range(6):
        expected, noise = np.random.default_rng(seed).standard_normal((2, SIZE), "f4") / 1000
        pair = expected, expected + noise
        exact = outcome(*np.float64(pair), **far).tensors[0].figures[option.removeprefix("min_")]
        assert outcome(*pair, **far | {option: exact + 1e-12}).status == "failed"
