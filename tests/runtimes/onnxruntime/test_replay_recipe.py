"""`onnxruntime/compare-layers` with `replay`, and the stage that `init` offers."""

import json

import mlbench
import numpy as np
import onnx
import pytest
from mlbench.scaffold.manifest import manifest_text
from mlbench.scaffold.survey import survey
from onnxruntime import quantization

from tests.runtimes.onnxruntime.models import NET, Calibration, net
from tests.support import write

pytestmark = pytest.mark.together


def stage(**parameters):
    given = {"model": "int8.onnx", "inputs": "set.npz", "replay": True} | parameters
    return {"uses": "onnxruntime/compare-layers", "with": given}


def run(folder, **stages):
    text = json.dumps({"version": 1, "stages": stages}, indent=1)
    result = mlbench.run(write(folder / "mlbench.yml", text), out=folder / "out")
    return {case.id: case for case in result.cases}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    images = np.random.default_rng(0).uniform(-1, 1, (5, 3, 8, 8)).astype("f4")
    np.savez(folder / "set.npz", image=images)
    onnx.save(net(text=NET.replace("batch", "2")), folder / "float.onnx")
    calibration = Calibration({"image": images[:2]})
    # Whole 8-bit weights saturate on an x86 CPU without VNNI.
    options = {"per_channel": True, "reduce_range": True}
    quantization.quantize_static(
        folder / "float.onnx", folder / "int8.onnx", calibration, **options
    )
    faulty = onnx.load(folder / "int8.onnx")
    (bias,) = (one for one in faulty.graph.initializer if one.name == "bias_quantized")
    bias.raw_data = (onnx.numpy_helper.to_array(bias) + np.int32([0, 3000, 0])).tobytes()
    onnx.save(faulty, folder / "faulty.onnx")
    return run(
        folder,
        sound=stage(),
        faulty=stage(actual={"model": "faulty.onnx"}),
        gated=stage(replay={"min_compared": 1000}),
    )


def test_sound_integer_kernels_pass_on_a_data_set_with_no_tolerance(cases):
    dumped, replayed = cases["sound"].checks
    assert cases["sound"].status == "passed", cases["sound"].message
    assert "on 5 samples in batches of 2" in dumped.message
    assert "integer kernels (0)" not in dumped.message
    assert replayed.replay.precision == "int8"


def test_one_wrong_channel_of_an_integer_kernel_is_the_only_culprit(cases):
    assert cases["faulty"].status == "failed"
    culprits = cases["faulty"].checks[-1].replay.culprits
    assert [(one.tensor, one.operator) for one in culprits] == [
        ("relu_QuantizeLinear_Output", "Conv")
    ]


def test_the_options_reach_the_check(cases):
    assert (cases["gated"].status, "min_compared" in cases["gated"].message) == ("failed", True)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"compare": {"max_err": 1}}, "`replay` has no `compare`"),
        ({"expected": {"threads": 1}}, "Remove `threads` from `expected`"),
        ({"replay": {"actual": "out"}}, "the recipe sets `actual`"),
        ({"replay": {"precison": "fp16"}}, 'Did you mean "precision"'),
    ],
)
def test_a_setting_that_replay_would_ignore_is_refused(tmp_path, parameters, words):
    with pytest.raises(mlbench.InputError, match=words):
        run(tmp_path, layers=stage(**parameters))


def test_init_offers_replay_and_guesses_no_size_but_the_batch(tmp_path):
    onnx.save(net(), tmp_path / "batched.onnx")
    onnx.save(net(text=NET.replace("3, 8, 8", "3, height, 8")), tmp_path / "open.onnx")
    manifest = write(tmp_path / "mlbench.yml", manifest_text("m", survey(tmp_path), None, ""))
    cases = mlbench.run(manifest, out=tmp_path / "out").cases
    offered = {case.matrix["model"]: case for case in cases if "onnx-layers" in case.stage}
    assert offered["batched.onnx"].status == "passed"
    assert offered["batched.onnx"].checks[-1].replay.judged == 6
    assert (offered["open.onnx"].status, "`dims`" in offered["open.onnx"].message) == (
        "skipped",
        True,
    )
