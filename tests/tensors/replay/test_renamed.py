import json

import mlbench
import numpy as np
import pytest
from mlbench.tensors.replay.api import replayed

from tests.support import shared_data
from tests.tensors.pairing.conversions import (
    FAULTS,
    LAYERS,
    NET,
    faulty,
    numbered,
    residual,
    under_first_names,
)
from tests.tensors.replay.models import Net, culprits, normal

HEALTHY = NET.dump()
ACTUAL, PARTNERS = numbered(HEALTHY)


def partners(result):
    return {one.tensor: one.partner for one in result.operators if one.partner}


@pytest.mark.parametrize("options", [{}, {"pair_by": "value"}])
def test_a_converted_dump_passes_with_no_list_of_pairs(tmp_path, options):
    result = NET.replay(tmp_path, ACTUAL, **options)
    assert (result.status, result.warnings, partners(result)) == ("passed", [], PARTNERS)


def test_names_that_fused_operators_kept_are_overruled_unless_names_are_asked_for(tmp_path):
    actual = under_first_names(HEALTHY)
    assert NET.replay(tmp_path, actual).status == "passed"
    assert NET.replay(tmp_path, actual, pair_by="name").status == "failed"


def test_half_precision_kernels_pass_under_other_names(tmp_path):
    result = NET.replay(tmp_path, numbered(NET.dump("fp16"))[0])
    assert (result.status, result.precision, partners(result)) == ("passed", "fp16", PARTNERS)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("weight", LAYERS)
def test_a_wrong_layer_is_the_only_culprit(tmp_path, weight, fault):
    (found,) = culprits(NET.replay(tmp_path, numbered(faulty(weight, fault))[0]))
    assert found in LAYERS[weight]


def test_two_wrong_layers_are_two_culprits(tmp_path):
    wrong = {name: FAULTS["unrelated"](NET.weights[name]) for name in ("w0b", "w2b")}
    actual = numbered(NET.changed(**wrong).dump())[0]
    assert culprits(NET.replay(tmp_path, actual)) == ["conv0b", "conv2b"]


def test_another_model_or_a_dump_that_stops_early_fails(tmp_path):
    assert NET.replay(tmp_path, numbered(residual(1).dump())[0]).status == "failed"
    early = NET.replay(tmp_path, dict(list(ACTUAL.items())[:-2]))
    assert early.message == "the dump has no partner for the model's outputs: y"


def test_text_of_six_digits_is_no_fault_and_hides_no_small_one(tmp_path):
    def as_text(dump, name):
        (tmp_path / name).mkdir()
        for key, values in numbered(dump)[0].items():
            np.savetxt(tmp_path / name / f"{key}.txt", values.ravel(), "%g")
        return NET.replay(tmp_path, tmp_path / name)

    assert as_text(HEALTHY, "healthy").message.endswith("fp32 explains all")
    slightly = NET.changed(w1b=NET.weights["w1b"] * np.float32(1.001))
    assert culprits(as_text(slightly.dump(), "wrong")) == ["conv1b"]


def test_each_sample_is_paired_and_judged(tmp_path):
    inputs = [{"x": normal(1, 3, 8, 8, seed=seed)} for seed in range(2)]
    wrong = NET.changed(w1b=NET.weights["w1b"] * 2)
    for folder in ("in", "out"):
        (tmp_path / folder).mkdir()
    for at, net in enumerate((NET, wrong)):
        np.savez(tmp_path / f"in/{at}.npz", **inputs[at])
        np.savez(
            tmp_path / f"out/{at}.npz",
            **numbered(Net(net.body, inputs[at], **net.weights).dump())[0],
        )
    result = replayed(NET.save(tmp_path), tmp_path / "out", inputs=tmp_path / "in")
    assert [(one.tensor, one.sample) for one in result.culprits] == [("conv1b", "1.npz")]


def test_saved_pairs_are_used_again(tmp_path):
    file = tmp_path / "pairs.json"
    NET.replay(tmp_path, ACTUAL, save_pairs=file)
    assert json.loads(file.read_text()) == PARTNERS
    assert NET.replay(tmp_path, ACTUAL, pairs=file).status == "passed"
    wrong = numbered(faulty("w2b", "unrelated"))[0]
    assert culprits(NET.replay(tmp_path, wrong, pairs=file)) == ["conv2b"]


def test_pairing_by_value_asks_for_the_inputs(tmp_path):
    with pytest.raises(mlbench.InputError, match="needs the model's inputs"):
        replayed(NET.save(tmp_path), ACTUAL, pair_by="value")


def test_real_dumps_of_converted_models_get_exactly_their_culprits():
    data = shared_data("runtimes")
    cases = json.loads((data / "dumps/expected.json").read_text())
    cases["../native/mnn"] = cases["resnet/mnn-healthy.npz"]
    inputs = data / "dumps/resnet/inputs.npz"
    for dump, case in cases.items():
        result = replayed(data / "dumps" / case["model"], data / "dumps" / dump, inputs=inputs)
        assert result.status == ("failed" if case["first"] else "passed"), dump
        assert [name in case["first"] for name in culprits(result)] == [True] * bool(case["first"])


def test_winograd_on_whole_number_points_passes_in_float32_and_a_half_precision_kernel_fails(
    tmp_path,
):
    x, w = normal(1, 32, 8, 8), normal(16, 32, 3, 3, scale=0.1)
    points = [0, 1, -1, 2, -2, 3, -3]
    at, g, whole = (np.vstack([np.vander(points, n, True), np.eye(n)[-1]]) for n in (6, 3, 8))
    at, g, bt = (np.float32(one) for one in (at.T, g, np.linalg.inv(whole).T))
    tiled = at @ ((g @ w @ g.T) * (bt @ x @ bt.T)).sum(1) @ at.T
    net = Net("y = Conv (x, w)", {"x": x}, w=w)
    assert net.replay(tmp_path, {"y": tiled[None]}, precision="fp32").status == "passed"
    rounded = net.changed(w=np.float32(np.float16(w))).dump()
    assert culprits(net.replay(tmp_path, rounded, precision="fp32")) == ["y"]
