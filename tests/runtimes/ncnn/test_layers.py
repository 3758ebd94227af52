"""How the reference's inputs become ncnn's."""

import mlbench
import numpy as np
import pytest
from mlbench.runtimes.ncnn.layers import NcnnLayers

from tests.support import write

INPUTS = {"image": np.zeros((1, 3, 4, 5), "f8"), "ids": np.zeros((1, 7), "i8")}


@pytest.fixture
def fed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fed(blobs, inputs=INPUTS, head="7767517", files=("net.bin",), **more):
        lines = [head, "2 2", *(f"Input layer_{blob} 0 1 {blob}" for blob in blobs)]
        write(tmp_path / "model/net.param", "\r\n".join(lines))
        for file in files:
            write(tmp_path / "model" / file, "")
        words = NcnnLayers(model="net.param", tool="t", **more).prepare(inputs, tmp_path).dump
        assert f"weights=model/{files[0]}" in words
        return [
            " ".join(words[at + 1 : at + 4]) for at, one in enumerate(words) if one == "--input"
        ]

    return fed


@pytest.mark.parametrize(
    ("blobs", "names"),
    [(["in1", "in0"], ["in0", "in1"]), (["ids", "image"], ["image", "ids"]), ("ab", "ab")],
)
def test_inputs_go_by_name_or_by_place_and_lose_their_batch(fed, blobs, names):
    assert fed(blobs) == [f"{names[0]} float32 3x4x5", f"{names[1]} int32 7"]


def test_the_first_axis_can_be_kept_and_a_lone_file_is_the_weights(fed):
    inputs = {"x": np.zeros((2, 7), "f4")}
    assert fed(["in0"], inputs, files=["other"], drop_batch=False) == ["in0 float32 2x7"]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"inputs": INPUTS}, "has 1 input, and the reference has 2"),
        ({"inputs": {"x": np.zeros((2, 7))}}, "a batch of 2"),
        ({"head": "\x08\x07onnx"}, "not an ncnn .param file"),
        ({"files": []}, "has no net.bin beside it"),
    ],
)
def test_what_does_not_fit_is_refused(fed, more, words):
    with pytest.raises(mlbench.InputError, match=words):
        fed(["in0"], **{"inputs": {"x": np.zeros(3)}} | more)
