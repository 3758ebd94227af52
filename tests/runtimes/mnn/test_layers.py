"""MNNV2Basic.out exits with 0 whatever happens, so its log must prove each step."""

import mlbench
import numpy as np
import onnx
import pytest
from mlbench.runtimes.mnn.layers import MnnLayers
from mlbench.tensors.replay.api import replayed

from tests.runtimes.layers.subjects import run_stages
from tests.runtimes.mnn.subject import SUBJECT
from tests.support import shared_data, write

RECIPE = MnnLayers(model="net.mnn", tool="MNNV2Basic.out")
IMAGE = np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f4")
LOG = """Open Model model/net.mnn
Session Info: memory use 0.551022 MB, flops is 0.467042 M, backendType is 13
Input size:3072
fileName.str().c_str()=s ./input_0.txt in _loadInputFromFile, 110
output: scores
"""


def doubt(log):
    return RECIPE.doubt(mlbench.ToolRun(mlbench.Output(log), log.parent, True, {"x": IMAGE}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LOG.partition("Session")[0], "could not load the model"),
        (LOG.replace("3072", "30720"), "does not have 3,072 values"),
        (LOG.replace("./input", "/opt/mnn/input"), "ran on zeros"),
        (LOG.partition("output:")[0], "did not reach"),
    ],
)
def test_a_log_that_lacks_a_step_proves_nothing(tmp_path, text, words):
    assert doubt(write(tmp_path / "whole", LOG)) == ""
    assert words in doubt(write(tmp_path / "log", text))


def test_a_real_log_is_proof():
    assert doubt(shared_data("runtimes/native/mnn/log.txt")) == ""


def test_a_real_dump_replays_with_no_pairs():
    folder = shared_data("runtimes/dumps/resnet")
    dump = shared_data("runtimes/native/mnn/output")
    found = replayed(folder / "model.onnx", dump, inputs=folder / "inputs.npz")
    assert (found.status, found.judged >= 21) == ("passed", True)


def test_the_input_crosses_as_text_with_no_loss(tmp_path):
    RECIPE.prepare({"x": IMAGE}, tmp_path)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "input_0.txt", "f4"), IMAGE.ravel())


@pytest.mark.parametrize(
    ("inputs", "words"),
    [({"a": IMAGE, "b": IMAGE}, "feeds only one"), ({"a": np.float32([1, np.nan])}, "holds NaN")],
)
def test_inputs_that_the_tool_would_replace_with_zeros_are_refused(tmp_path, inputs, words):
    with pytest.raises(mlbench.InputError, match=words):
        RECIPE.prepare(inputs, tmp_path)


@pytest.mark.parametrize(("scale", "status"), [(1, "passed"), (1.005, "failed")])
def test_its_rough_winograd_passes_and_a_small_fault_in_it_does_not(tmp_path, scale, status):
    text = """
    <ir_version: 8, opset_import: ["": 17]>
    net (float[1, 40, 12, 12] x) => (float[1, 64, 12, 12] y) {
        y = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w)
    }
    """
    weight = np.random.default_rng(0).normal(0, 0.05, (64, 40, 3, 3))
    for name, factor in (("reference", 1), ("net", scale)):
        model = onnx.parser.parse_model(text)
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.float32(weight * factor), "w")
        )
        onnx.save(model, tmp_path / f"{name}.onnx")
    given = {"model": SUBJECT.convert(tmp_path / "net.onnx"), "reference": "reference.onnx"}
    given |= SUBJECT.tool(tmp_path) | {"precision": "fp32", "runs": 0}
    case = run_stages(tmp_path, {"net": {"uses": "mnn/layers", "with": given}})["net/layers"]
    assert (case.status, case.checks[-1].replay.judged) == (status, 1), case.message
