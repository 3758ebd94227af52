"""ETDumps of the real runtime. `python export.py fixtures FOLDER` writes them."""

import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from mlbench import InputError, compare
from mlbench.runtimes import flatbuffer
from mlbench.tensors.replay.api import replayed

from tests.support import shared_data

FIXTURES = Path(__file__).with_name("fixtures")
OPERATORS = """0:convolution 1:relu 2:max_pool2d_with_indices 2:max_pool2d_with_indices.1
    3:convolution 4:relu 5:convolution 6:add 7:relu 8:mean 9:permute_copy 10:addmm 11:_softmax
    output"""


@pytest.fixture
def dump(tmp_path):
    return shutil.copytree(FIXTURES / "healthy", tmp_path / "dump")


@pytest.mark.parametrize("given", ["", "net.etdp"])
def test_a_dump_or_its_folder_lists_the_operators_in_order_and_no_other_file(dump, given):
    result = compare(dump / given, FIXTURES / "healthy/net.etdp")
    assert [one.name for one in result.tensors] == OPERATORS.split()
    assert result.status == "passed"


def test_the_first_wrong_layer_is_tied_to_its_module_and_line_from_either_side(dump):
    (dump / "net.etrecord").unlink()
    for sides in ((dump, FIXTURES / "altered"), (FIXTURES / "altered", dump)):
        message = compare(*sides).message
        assert "at 5:convolution (convolution, block.middle at network.py:14)" in message


def test_a_delegate_shows_its_inputs_and_outputs_with_the_span_of_its_modules():
    result = compare(FIXTURES / "xnnpack", FIXTURES / "xnnpack")
    first = result.tensors[1]
    assert first.name == "0:delegate_call.1"
    assert first.operator == "delegate_call, stem at network.py:25 to network.py:26"
    assert compare(FIXTURES / "healthy", FIXTURES / "xnnpack", only=["output"]).status == "passed"


def test_strides_of_channels_last_are_followed(tmp_path, dump):
    data = bytearray((dump / "net.etdp").read_bytes())
    run = list(flatbuffer.root(data, 4).tables(1))[-1]
    tensor = next(run.tables(3)).table(2).table(2).table(1)
    struct.pack_into("<4q", data, tensor.span(2, 8)[0], 256, 1, 32, 4)
    (dump / "net.etdp").write_bytes(data)
    stored = np.fromfile(dump / "debug_output.bin", "f4", 256, offset=tensor.number(3, "q"))
    expected = {"0:convolution": stored.reshape(1, 8, 8, 4).transpose(0, 3, 1, 2)}
    assert compare(expected, dump, only=["0:*"], max_err=0).status == "passed"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "debug_output.bin").unlink(), "none lies beside it"),
        (lambda folder: os.truncate(folder / "debug_output.bin", 2000), "--debug_buffer_size"),
        (lambda folder: os.truncate(folder / "net.etdp", 2000), "cut short"),
        (lambda folder: os.truncate(folder / "net.etrecord", 500), "not an ETRecord"),
    ],
)
def test_a_missing_or_short_part_is_named(dump, spoil, cause):
    spoil(dump)
    with pytest.raises(InputError, match=cause):
        compare(dump / "net.etdp", dump / "net.etdp")


def test_a_buffer_is_not_guessed_among_several_files(dump):
    shutil.copy((dump / "debug_output.bin").rename(dump / "a.bin"), dump / "b.bin")
    with pytest.raises(InputError, match=r"several files.*\s.*net\.bin"):
        compare(dump / "net.etdp", dump / "net.etdp")


@pytest.mark.parametrize("given", ["", "model.etdp"])
def test_a_real_dump_pairs_with_the_onnx_of_the_same_module(given):
    actual = shared_data("runtimes/native/executorch") / given
    folder = shared_data("runtimes/dumps/resnet")
    result = compare(folder / "reference.npz", actual, pair_by="value")
    assert (result.status, sum(bool(one.partner) for one in result.tensors) >= 31) == (
        "passed",
        True,
    )
    assert replayed(folder / "model.onnx", actual, inputs=folder / "inputs.npz").status == "passed"
