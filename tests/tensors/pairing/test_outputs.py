"""Outputs that only move values: they hold all of an earlier tensor's, however wrong they are."""

import onnx
import pytest
from mlbench import compare
from mlbench.tensors.replay.api import replayed

from tests.tensors.replay.models import Net, normal

NET = Net(
    """
    first = Conv (x, w)
    active = Tanh (first)
    deep = Conv (active, v)
    image = DepthToSpace <blocksize = 2, mode = "CRD"> (deep)
    rows = Flatten <axis = 3> (first)
    scores = Sigmoid (rows)
    turned = Transpose (scores)
    y = Identity (turned)
    """,
    {"x": normal(1, 3, 5, 7)},
    w=normal(6, 3, 1, 1),
    v=normal(12, 6, 1, 1),
)
EXPECTED = NET.dump()
OTHER_MODE = NET.changed("CRD", "DCR").dump()["image"]


@pytest.fixture(params=["compare", "replay"])
def judge(request, tmp_path):
    model = onnx.load(path := NET.save(tmp_path))
    model.graph.output.add(name="image")
    onnx.save(model, path)

    def run(dump):
        turned = (one.transpose(0, 2, 3, 1) if one.ndim == 4 else one for one in dump.values())
        actual = {f"t{at}": one for at, one in enumerate(turned)}
        if request.param == "replay":
            return replayed(path, actual, inputs=NET.inputs, require_outputs=True)
        return compare(EXPECTED, actual, pair_by="value", graph=path)

    return run


def without(*names):
    return {name: one for name, one in EXPECTED.items() if name not in names}


@pytest.mark.parametrize("gone", [(), ("turned",), ("scores", "turned"), ("turned", "y")])
def test_an_output_passes_whichever_of_its_copies_the_converter_removed(judge, gone):
    result = judge(without(*gone))
    assert (result.status, result.warnings) == ("passed", [])


@pytest.mark.parametrize("gone", [(), ("turned",), ("scores", "turned")])
def test_a_reshape_in_place_of_a_transposition_fails(judge, gone):
    wrong = EXPECTED["scores"].reshape(EXPECTED["y"].shape)
    assert judge(without(*gone) | {"y": wrong}).status == "failed"


def test_an_output_with_its_values_in_the_wrong_places_is_named(judge):
    result = judge(EXPECTED | {"image": OTHER_MODE})
    judged = result.operators if hasattr(result, "operators") else result.tensors
    assert [one.partner for one in judged if one.status == "failed"] == ["t3"]


def test_an_output_that_no_layout_of_another_tensor_gives_needs_its_own_partner(judge):
    result = judge(without("image"))
    assert (result.status, "image" in result.message) == ("failed", True)


def test_a_wrong_output_is_named_although_its_branch_ran_in_another_order(tmp_path):
    steps = "".join(f"s{at + 1} = Conv (s{at}, u)\n" for at in range(8))
    net = Net(
        f"s0 = Conv (x, w)\n {steps} side = Conv (s8, v)\n y = ReduceMax (s8)",
        NET.inputs,
        w=normal(6, 3, 1, 1),
        u=normal(6, 6, 1, 1, scale=0.4),
        v=normal(2, 6, 1, 1),
    )
    *trunk, side, y = net.dump().values()
    actual = {f"t{at}": one for at, one in enumerate([*trunk, y, normal(*side.shape, seed=7)])}
    result = compare(net.dump(), actual, pair_by="value", graph=net.save(tmp_path))
    assert result.first_divergence_name == "side"
    assert [one.name for one in result.tensors if not one.partner] == []
