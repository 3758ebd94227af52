"""The inputs that a layer recipe makes on the host."""

import mlbench
import numpy as np
import pytest
from mlbench.runtimes.layers.inputs import make_inputs
from mlbench.runtimes.layers.parameters import Inputs
from mlbench.tensors.replay.reference import Input as Form
from pydantic import TypeAdapter

IMAGE = np.random.default_rng(1).normal(size=(1, 3, 2, 2)).astype("f4")
FORMS = {"image": Form(np.dtype("f4"), (None, 3, 2, 2))}
TWO = FORMS | {"ids": Form(np.dtype("i8"), (1, None))}


@pytest.fixture
def make(tmp_path):
    np.save(tmp_path / "image.npy", IMAGE.astype("f8"))
    np.save(tmp_path / "no-batch.npy", IMAGE[0])
    np.save(tmp_path / "nhwc.npy", IMAGE.transpose(0, 2, 3, 1))
    np.save(tmp_path / "halves.npy", [[0.5]])
    np.savez(tmp_path / "all.npz", ids=[[7, 8]], image=IMAGE)
    np.savetxt(tmp_path / "image.txt", IMAGE.ravel())
    IMAGE.tofile(tmp_path / "image.bin")
    read = TypeAdapter(Inputs).validate_python
    return lambda given, forms=FORMS, seed=0: make_inputs(read(given), forms, tmp_path, seed)


@pytest.mark.parametrize("file", ["image.npy", "no-batch.npy", "image.txt", "image.bin"])
def test_a_file_takes_the_form_of_the_reference_with_or_without_a_name(make, file):
    for given in (file, {"image": file}):
        np.testing.assert_array_equal(make(given)["image"], IMAGE, strict=True)


def test_inputs_come_in_the_order_of_the_reference_and_an_entry_beats_the_archive(make):
    made = make({"*": "all.npz", "ids": {"shape": "1x3", "min": 5, "max": 5}}, TWO)
    assert list(made) == ["image", "ids"]
    assert (made["ids"].tolist(), made["image"].tolist()) == ([[5, 5, 5]], IMAGE.tolist())


def test_random_values_follow_from_the_seed_and_the_name_alone(make):
    first = make({})["image"]
    assert first.shape == IMAGE.shape
    assert -1 <= first.min() < 0 < first.max() <= 1
    np.testing.assert_array_equal(make({"ids": {"shape": "1x4"}}, TWO)["image"], first)
    assert (make({}, seed=1)["image"] != first).all()


def test_random_bytes_cover_their_range(make):
    values = make({}, {"x": Form(np.dtype("i1"), (4096,))})["x"]
    assert (values.dtype, values.min(), values.max()) == ("i1", -128, 127)


def test_with_no_model_the_files_state_the_inputs(make):
    assert {name: one.dtype for name, one in make("all.npz", None).items()} == {
        "ids": "i8",
        "image": "f4",
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, r'"ids" has the open shape \[1, \?\]'),
        ({"imag": "image.npy"}, 'Did you mean "image"'),
        ({"image": "nhwc.npy"}, r"\[1, 2, 2, 3\], and the reference takes \[\?, 3, 2, 2\]"),
        ({"ids": "halves.npy"}, "do not fit its type, int64"),
        ({"ids": {"shape": "1x1", "max": 1e30}}, "do not fit its type, int64"),
        ({"ids": "all.npz"}, "holds 2 tensors"),
        ({"ids": {"file": "image.bin", "shape": "1x5"}}, "holds 48 bytes"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(make, given, words):
    with pytest.raises(mlbench.InputError, match=words):
        make(given, TWO)
