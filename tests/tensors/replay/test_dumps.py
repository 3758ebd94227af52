"""The forms in which a dump and its inputs arrive, and what a replay says it did not judge."""

from urllib.parse import quote

import numpy as np
import onnx
import pytest
from mlbench import InputError
from mlbench.tensors.replay.api import replayed
from safetensors.numpy import save_file

from tests.tensors.replay.models import CNN, Net, culprits, normal

FAULTY = CNN.changed("Sigmoid", "HardSigmoid")


def save(folder, tensors, form):
    folder.mkdir(parents=True)
    if form == "npz":
        np.savez_compressed(folder / "all.npz", **tensors)
    elif form == "safetensors":
        save_file(tensors, folder / "all.safetensors")
    for name, values in tensors.items():
        if form == "npy":
            np.save(folder / quote(name, ""), values)
        elif form == "bin":
            values.tofile(folder / f"{name}.bin")
        elif form == "txt":
            np.savetxt(folder / f"{name}.txt", values.reshape(-1))
    return folder


@pytest.mark.parametrize("form", ["npz", "npy", "safetensors", "bin", "txt"])
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_dump_is_read_in_any_form_that_compare_reads(tmp_path, form, precision):
    actual = save(tmp_path / "dump", FAULTY.dump(precision), form)
    inputs = save(tmp_path / "in", CNN.inputs, form)
    options = {"dtype": "float16"} if (form, precision) == ("bin", "fp16") else {}
    result = replayed(CNN.save(tmp_path), actual, inputs=inputs, **options)
    assert (culprits(result), result.judged, result.precision) == (["gate"], 14, precision)


@pytest.mark.parametrize("form", ["npz", "npy", "files"])
def test_a_fault_that_shows_on_one_of_several_samples_is_found(tmp_path, form):
    for number, device in ((1, CNN), (2, FAULTY), (10, CNN)):
        inputs = {"x": normal(number, 3, 12, 12)}
        actual = Net(device.body, inputs, **CNN.weights).dump()
        for side, tensors in (("in", inputs), ("dump", actual)):
            if form == "files":
                (tmp_path / side).mkdir(exist_ok=True)
                np.savez(tmp_path / side / f"s{number}", **tensors)
            else:
                save(tmp_path / side / f"s{number}", tensors, form)
    result = replayed(CNN.save(tmp_path), tmp_path / "dump", inputs=tmp_path / "in")
    assert [(one.tensor, one.sample.split(".")[0]) for one in result.culprits] == [("gate", "s2")]
    with pytest.raises(InputError, match="holds 1 input samples, and the dump holds 3"):
        CNN.replay(tmp_path, tmp_path / "dump")


def test_other_names_are_paired_and_a_dropped_batch_axis_is_put_back(tmp_path):
    net = Net(FAULTY.body, {"x": normal(1, 3, 12, 12)}, **CNN.weights)
    actual = {f"blob{n}": values[0] for n, values in enumerate(net.dump().values())}
    sound = Net(CNN.body, net.inputs, **CNN.weights)
    nothing = sound.replay(tmp_path, actual, pair_by="name")
    assert (nothing.status, nothing.judged, "give `pairs`" in nothing.message) == (
        "failed",
        0,
        True,
    )
    result = sound.replay(tmp_path, actual, pairs=dict(zip(net.dump(), actual, strict=True)))
    assert (culprits(result), result.judged) == (["gate"], 14)


def test_inputs_may_lie_in_the_dump_and_without_them_the_first_operator_is_unjudged(tmp_path):
    model = CNN.save(tmp_path)
    assert replayed(model, CNN.dump() | CNN.inputs).judged == 14
    result = replayed(model, CNN.dump())
    assert (result.unjudged, 'input "x" was not given' in result.warnings[0]) == (["stem"], True)


def test_a_dump_that_stops_short_warns_and_min_compared_fails_it(tmp_path):
    actual = {name: CNN.dump()[name] for name in ("stem", "gate")}
    result = CNN.replay(tmp_path, actual)
    assert (result.status, result.judged, result.unjudged[-1]) == ("passed", 2, "y")
    assert result.warnings == ["the dump stops short of the model's outputs: y"]
    statuses = [CNN.replay(tmp_path, actual, min_compared=n).status for n in (2, 3, "14%", "15%")]
    assert statuses == ["passed", "failed", "passed", "failed"]


@pytest.mark.parametrize("actual", [{}, CNN.inputs, {"w1": CNN.weights["w1"]}])
def test_a_replay_that_judged_nothing_is_not_green(tmp_path, actual):
    result = CNN.replay(tmp_path, actual)
    assert (result.status, result.message.startswith("nothing was judged")) == ("failed", True)


def test_a_wrong_shape_is_a_culprit(tmp_path):
    actual = CNN.dump()
    result = CNN.replay(tmp_path, actual | {"y": actual["y"][:, :5]})
    assert [one.message for one in result.culprits] == ["its shape is [2, 5], not [2, 10]"]


def test_the_end_to_end_error_is_shown_and_can_be_gated(tmp_path):
    actual, right = CNN.dump("fp16"), CNN.dump()["y"]
    (error,) = CNN.replay(tmp_path, actual).end_to_end
    assert error.max_abs_error == pytest.approx(np.abs(actual["y"] - right).max(), rel=0.01)
    gates = [{"min_snr_db": error.snr_db + change} for change in (-1, 1)]
    gates += [
        {"labels": labels, "min_accuracy": "100%"} for labels in (right.argmax(1), right.argmin(1))
    ]
    results = [CNN.replay(tmp_path, actual, end_to_end=gate) for gate in gates]
    assert [one.status for one in results] == ["passed", "failed", "passed", "failed"]
    assert not any(one.culprits for one in results)
    del actual["y"]
    assert "cannot be gated" in CNN.replay(tmp_path, actual, end_to_end=gates[0]).message


def test_a_gate_on_the_end_to_end_error_needs_every_output_that_it_covers(tmp_path):
    model, actual = CNN.model(), CNN.dump(only="stem")
    model.graph.output.add(name="logits")
    onnx.save(model, path := tmp_path / "two.onnx")
    gates = ({"min_cosine": 0.99}, {"min_cosine": 0.99, "only": ["y"]})
    results = [replayed(path, actual, inputs=CNN.inputs, end_to_end=gate) for gate in gates]
    assert [one.status for one in results] == ["failed", "passed"]
    assert results[0].message == "the dump stops short of the model's outputs: logits"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precision": "fp8"}, "precision"),
        ({"presicion": "fp16"}, 'Did you mean "precision"'),
        ({"pairs": {"steem": "a"}}, 'Did you mean "stem"'),
        ({"end_to_end": {"min_cos": 1}}, 'Did you mean "min_cosine"'),
        ({"inputs": {"x": normal(2, 12, 12, 3)}}, r"the model takes \[\?, 3, 12, 12\]"),
        ({"inputs": "nowhere.npz"}, "no such file"),
    ],
)
def test_a_mistake_in_the_options_is_named(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        replayed(CNN.save(tmp_path), CNN.dump(), **{"inputs": CNN.inputs} | options)
