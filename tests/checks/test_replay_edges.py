"""What a replay is asked for besides sound operators: enough of them, and a good result."""

import numpy as np
import onnx
import pytest
from mlbench import InputError
from mlbench.base.output import Output
from mlbench.checks.check import CHECKS, CheckContext
from mlbench.tensors.replay.api import replayed

from tests.checks.finished_run import run_check
from tests.tensors.replay.models import Net, normal
from tests.tensors.writers import npy_folder

X, W = normal(4, 8), normal(8, 3)
NET = Net("a = Relu (x) z = Neg (a) y = MatMul (a, w)", {"x": X}, w=W)


def layers(x=X):
    a = np.maximum(x, 0)
    return {"x": x, "a": a, "z": -a, "y": a @ W}


def halved(tensors):
    """Computed in half precision from the same input, and saved as float32."""
    return {name: np.float32(np.float16(tensors[name])) for name in "azy"}


def samples(folder, *dumps):
    (folder / "dump").mkdir()
    for at, tensors in enumerate(dumps):
        np.savez(folder / f"dump/{at}.npz", **tensors)
    return folder / "dump"


def with_two_outputs(net, folder):
    both = net.model()
    both.graph.output.add(name="z")
    onnx.save(both, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.fixture
def model(tmp_path):
    return with_two_outputs(NET, tmp_path)


def test_sound_weights_alone_are_no_proof_that_the_model_ran(tmp_path):
    result = Net("v = Neg (w) y = MatMul (x, v)", {"x": X}, w=W).replay(tmp_path, {"v": -W})
    assert (result.status, result.message[:18]) == ("failed", "nothing was judged")


@pytest.mark.parametrize("short", range(2))
@pytest.mark.parametrize("options", [{"min_compared": "100%"}, {"require_outputs": True}])
@pytest.mark.parametrize("lost", "yz")
def test_each_sample_must_hold_what_is_asked_for(tmp_path, model, short, options, lost):
    dumps = [layers(), layers()]
    del dumps[short][lost]
    assert replayed(model, samples(tmp_path, *dumps), **options).status == "failed"


@pytest.mark.parametrize("output", "yz")
def test_the_gate_judges_each_output(model, output):
    gate = {"min_snr_db": 20, "per_tensor": {output: {"min_snr_db": 200}}}
    result = replayed(model, halved(layers()), inputs=NET.inputs, end_to_end=gate)
    assert (result.status, result.culprits) == ("failed", [])
    assert f"too far off: first divergence at {output}" in result.message


@pytest.mark.parametrize("rough", range(2))
def test_the_gate_judges_each_sample(tmp_path, model, rough):
    dumps = [layers(), layers(X[:3])]
    dumps[rough]["y"] = halved(dumps[rough])["y"]
    dump = samples(tmp_path, *dumps)
    result = replayed(model, dump, precision="fp16", end_to_end={"atol": 1e-5})
    assert (result.status, result.culprits) == ("failed", [])


@pytest.mark.parametrize("kept", ["xa", "azy"], ids=["no output", "no input"])
def test_a_gate_that_cannot_judge_fails(model, kept):
    dump = {name: layers()[name] for name in kept}
    assert replayed(model, dump).status == "passed"
    assert "cannot be gated" in replayed(model, dump, end_to_end={"min_cosine": 0.9}).message


@pytest.mark.parametrize("count", [1, 3])
def test_a_row_is_no_filling_unless_each_input_repeats_it(tmp_path, count):
    for inputs in ({"x": X, "b": X * 0}, {"b": X * 0, "x": X}):
        net = Net("y = Add (x, b)", inputs)
        gate = {"labels": X[:count].argmax(1), "min_accuracy": "100%"}
        with pytest.raises(InputError, match=f"holds {count} label"):
            net.replay(tmp_path, {"y": X}, end_to_end=gate)


FILLED = X[[0, 1, 2, 2]]
ACCURATE = {"labels": layers(FILLED)["y"][:3].argmax(1), "min_accuracy": "100%"}


def test_the_gate_judges_each_output_of_a_batch_that_was_filled(model):
    gate = {"min_snr_db": 200, "per_tensor": {"y": ACCURATE}}
    result = replayed(model, halved(layers(FILLED)), inputs={"x": FILLED}, end_to_end=gate)
    assert "too far off: first divergence at z" in result.message


@pytest.mark.parametrize("z", ["Transpose (a)", "ReduceMax (a)"])
def test_no_rows_are_cut_from_an_output_that_has_other_rows_than_the_batch(tmp_path, z):
    net = Net(NET.body.replace("Neg (a)", z), {"x": FILLED}, w=W)
    model, gate = with_two_outputs(net, tmp_path), {"per_tensor": {"y": ACCURATE}}
    with pytest.raises(InputError, match="holds 3 labels"):
        replayed(model, net.dump(), inputs=net.inputs, end_to_end=gate)


def checked(kind, model, dumps, x=X, **keys):
    work = npy_folder(model.parent / "work", dumps)
    np.savez(model.parent / "in.npz", x=x)
    given = {"model": str(model), "inputs": str(model.parent / "in.npz"), "actual": "layers"}
    return run_check(kind, given | keys, work)


def below(folder, tensors, names):
    return {f"{folder}/{name}": tensors[name] for name in names}


@pytest.mark.parametrize(
    "keys",
    [
        {"min_compared": 3},
        {"require_outputs": True},
        {"end_to_end": {"min_snr_db": 200}},
        {"precision": "fp32"},
    ],
    ids=str,
)
def test_the_check_hands_on_each_demand(model, keys):
    dump = below("layers", halved(layers()), "ay")
    assert checked("replay", model, dump).status == "passed"
    assert checked("replay", model, dump, **keys).status == "failed"


def test_a_dump_that_is_absent_or_damaged_fails_the_check(tmp_path, model):
    assert checked("replay", model, {"other": X}).status == "failed"
    (tmp_path / "work/layers.npz").write_text("PK")
    assert checked("replay", model, {}, actual="layers.npz").status == "failed"


@pytest.mark.parametrize(
    ("factor", "status"), [(1, "passed"), (1 + 2e-7, "passed"), (1.0005, "failed")]
)
def test_the_unchanged_models_outputs_are_held_to_the_precision_of_its_layers(
    model, factor, status
):
    dumps = below("layers", layers(), "azy") | below("outputs", layers(), "zy")
    dumps["outputs/y"] = dumps["outputs/y"] * np.float32(factor)
    result = checked("layer-outputs", model, dumps, min_compared=3)
    assert (result.status, "bit for bit" in result.message) == (status, factor == 1)


def test_outputs_rounded_to_half_precision_fail_beside_layers_of_full_precision(model):
    dumps = below("layers", layers(), "azy") | below("outputs", halved(layers()), "zy")
    assert checked("layer-outputs", model, dumps).status == "failed"


def test_an_unchanged_model_that_left_its_folder_empty_fails(tmp_path, model):
    npy_folder(tmp_path / "layers", layers())
    (tmp_path / "outputs").mkdir()
    log = Output(tmp_path / "log", 0, 0)
    check = CHECKS["layer-outputs"](model=model.name, actual="layers")
    result = check.run(CheckContext(tmp_path, tmp_path, [], log, log, log))
    assert (result.status, "saved no outputs" in result.message) == ("failed", True)


def test_the_gate_decides_on_outputs_that_no_replay_can_judge(tmp_path):
    model = Net("y = Sqrt (x)", {"x": X}).save(tmp_path)
    dumps = {"layers/y": X * np.nan, "outputs/y": X}
    result = checked("layer-outputs", model, dumps, x=-abs(X), end_to_end={"min_cosine": 0.9})
    assert (result.status, "first divergence at y" in result.message) == ("failed", True)


def test_every_file_that_the_check_reads_counts_among_its_files():
    gate = {"labels": "labels", "min_accuracy": "50%"}
    check = CHECKS["replay"](model="model", inputs="in", pairs="pairs", actual="a", end_to_end=gate)
    assert sorted(check.host_paths().values()) == ["in", "labels", "model", "pairs"]
