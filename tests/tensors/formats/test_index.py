"""Raw dumps with an index, and layouts that pack channels."""

import json

import mlbench
import numpy as np
import pytest

VALUES = np.random.default_rng(0).normal(size=(2, 6, 3, 5)).astype("f4")


def packed(values, block, step=0):
    """Element by element, with rubbish as padding."""
    batch, channels, height, width = values.shape
    stored = np.full(
        (batch, -(-channels // block), step or height * width, block), 99, values.dtype
    )
    for (n, c, h, w), value in np.ndenumerate(values):
        stored[n, c // block, h * width + w, c % block] = value
    return stored


def dump(folder, *entries, data=b""):
    (folder / "values.bin").write_bytes(data)
    given = {"name": "x", "file": "values.bin", "dtype": "float32", "shape": VALUES.shape}
    (folder / "tensor-index.json").write_text(json.dumps([given | entry for entry in entries]))
    return folder


def assert_equal(expected, actual, **options):
    found = mlbench.compare(expected, actual, max_err=0, **options)
    assert (found.status, found.warnings) == ("passed", []), found.message


def test_tensors_lie_end_to_end_and_keep_their_order(tmp_path):
    entries = {"name": "z"}, {"name": "a/b", "dtype": "int16", "shape": [3]}
    dump(tmp_path, *entries, data=VALUES.tobytes() + np.int16([1, 2, 3]).tobytes())
    assert_equal({"z": VALUES, "a/b": np.int16([1, 2, 3])}, tmp_path)
    assert [one.name for one in mlbench.compare(tmp_path, tmp_path).tensors] == ["z", "a/b"]


@pytest.mark.parametrize(("layout", "block"), [("NC4HW4", 4), ("NCHW88", 8), ("nChw16c", 16)])
def test_packed_channels_lose_their_padding(tmp_path, layout, block):
    assert_equal({"x": VALUES}, dump(tmp_path, {"layout": layout}, data=packed(VALUES, block)))


@pytest.mark.parametrize(("layout", "block"), [("C4HW4", 4), (None, 1)])
def test_a_mat_of_ncnn_is_read_as_it_lies_in_memory(tmp_path, layout, block):
    entry = {"shape": [6, 3, 5], "layout": layout, "channel_step": 16}
    assert_equal({"x": VALUES[0]}, dump(tmp_path, entry, data=packed(VALUES[:1], block, 16)))


def test_quantized_values_are_read_as_floats_by_tensor_or_by_channel(tmp_path):
    steps, scales = (VALUES * 20).astype("i1"), [0.5, 1, 2, 4, 8, 16]
    entries = (
        {"name": "whole", "dtype": "int8", "scale": 0.25, "zero_point": -128},
        {"name": "each", "dtype": "int8", "scale": scales, "layout": "NC4HW4"},
    )
    dump(tmp_path, *entries, data=steps.tobytes() + packed(steps, 4).tobytes())
    each = steps * np.float32(scales)[:, None, None]
    assert_equal({"whole": (steps + np.float32(128)) / 4, "each": each}, tmp_path)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"shape": [181]}, "is cut short"),
        ({"shape": [179]}, "has bytes left over"),
        ({"shape": [2**62, 2**62]}, "is cut short"),
        ({"file": "../outside.bin"}, "no file in the folder"),
        ({"dtype": "real"}, r"\[0\].dtype"),
        ({"shap": [1]}, r"\[0\].shap"),
        ({"layout": "NHWC"}, "no packed layout"),
        ({"channel_step": 2}, "the step is 2"),
        ({"scale": 2}, "only integers have a scale"),
        ({"dtype": "int32", "scale": [1, 2]}, "do not fit axis 1"),
    ],
)
def test_an_index_that_does_not_fit_its_files_is_refused(tmp_path, entry, words):
    VALUES.tofile(tmp_path / "outside.bin")
    (folder := tmp_path / "dump").mkdir()
    with pytest.raises(mlbench.InputError, match=words):
        mlbench.compare(dump(folder, entry, data=VALUES.tobytes()), {"x": VALUES})


@pytest.mark.parametrize("suffix", [".bin", ".txt", ".npy"])
def test_a_packed_layout_takes_its_channels_from_the_other_side(tmp_path, suffix):
    stored, path = packed(VALUES, 4).reshape(2, 2, 3, 5, 4), tmp_path / f"x{suffix}"
    if suffix == ".npy":
        np.save(path, stored)
    else:
        stored.tofile(path, *(("\n", "%.17g") if suffix == ".txt" else ()))
    assert_equal(VALUES, path, expected_layout="NCHW", actual_layout="NC4HW4")
    last = VALUES.transpose(0, 2, 3, 1)
    assert_equal(last, path, expected_layout="NHWC", actual_layout="NCHW44")
    assert_equal(path, last, expected_layout="NCHW44", actual_layout="NHWC", dtype="float32")
    wrong = mlbench.compare(VALUES[:, ::-1], path, expected_layout="NCHW", actual_layout="NC4HW4")
    assert wrong.status == "failed"


def test_a_layer_that_was_left_unpacked_is_compared_as_it_is():
    whole = VALUES[:, :4]
    actual = {"packed": packed(whole, 4).reshape(2, 1, 3, 5, 4), "plain": whole}
    layouts = {"expected_layout": "NCHW", "actual_layout": "NCHW44"}
    assert_equal({"packed": whole, "plain": whole}, actual, **layouts)
