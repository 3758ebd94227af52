import json

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner
from mlbench import InputError, compare, run
from mlbench.base import limits
from mlbench.cli.commands.compare import command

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
from tests.tensors.replay.models import normal
from tests.tensors.writers import npy_folder

EXPECTED = NET.dump()
ACTUAL, PARTNERS = numbered(EXPECTED)


def by_value(expected, actual, **options):
    return compare(expected, actual, pair_by="value", **options)


def partners(result):
    return {tensor.name: tensor.partner for tensor in result.tensors if tensor.partner}


def test_a_converted_dump_passes_and_says_how_it_was_paired():
    result = by_value(EXPECTED, ACTUAL)
    assert (result.status, result.warnings, partners(result)) == ("passed", [], PARTNERS)
    assert result.tensors[1].paired_by == "value, channels last"
    assert (
        "paired: 13 by value; 10 of them channels last; 1 other tensor only repeats these"
        in result.details
    )
    assert [one.name for one in result.tensors if one.status == "extra"] == ["t0", "t1"]
    assert by_value(EXPECTED, ACTUAL, strict=True).status == "failed"
    assert by_value(EXPECTED, ACTUAL, min_compared="90%").status == "failed"
    assert "`pair_by: value`" in " ".join(compare(EXPECTED, ACTUAL).details)


def test_values_overrule_a_name_that_a_fused_operator_kept():
    actual = under_first_names(EXPECTED)
    assert compare(EXPECTED, actual, only_common=True).status == "failed"
    result = by_value(EXPECTED, actual)
    assert (result.status, partners(result)["relu"]) == ("passed", "stem")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("weight", LAYERS)
def test_a_wrong_layer_is_the_first_divergence_and_all_after_it_keep_partners(weight, fault):
    result = by_value(EXPECTED, numbered(faulty(weight, fault))[0])
    assert result.first_divergence_name in LAYERS[weight]
    assert set(PARTNERS.values()) <= set(partners(result).values())


@pytest.mark.parametrize("name", PARTNERS)
@pytest.mark.parametrize("fault", FAULTS)
def test_one_wrong_tensor_fails_even_if_all_after_it_is_right(name, fault):
    wrong = numbered(EXPECTED | {name: FAULTS[fault](EXPECTED[name])})[0]
    result = by_value(EXPECTED, wrong, only_common=True)
    assert {one.partner for one in result.tensors if one.status == "failed"} >= {PARTNERS[name]}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_rounded_values_find_the_same_partners(dtype):
    result = by_value(EXPECTED, numbered(EXPECTED, dtype)[0], min_cosine=0.999)
    assert (result.status, partners(result)) == ("passed", PARTNERS)


def test_integers_find_their_floats_with_or_without_a_scale():
    expected = {name: normal(1, 4, 6, 5, seed=seed) for seed, name in enumerate("abc")}
    actual = {f"q{name}": np.int8(np.rint(expected[name] / 0.04) - 3) for name in "cab"}
    right = {name: f"q{name}" for name in "abc"}
    assert partners(by_value(expected, actual)) == right
    result = by_value(expected, actual, scale=0.04, zero_point=-3, atol=0.021)
    assert (result.status, partners(result)) == ("passed", right)


def test_raw_files_in_no_order_are_paired_by_their_values(tmp_path):
    for name, values in ACTUAL.items():
        values.tofile(tmp_path / f"{int(name[1:]) * 7 % 17}.bin")
    assert by_value(EXPECTED, tmp_path).message.startswith("13 tensors match")


def test_where_order_tells_nothing_an_ambiguous_tensor_stays_unpaired_and_fails():
    expected = {f"e{n}": normal(40, seed=n) for n in range(12)}
    actual = {f"a{n}": expected[f"e{n}"] for n in (7, 11, 2, 9, 0, 5, 10, 1, 8, 3)}
    result = by_value(expected, actual | {"odd": normal(40, seed=99)})
    assert (result.status, result.compared) == ("failed", 10)
    assert result.message == "no one partner was found for what may be a wrong layer: odd"
    alone = by_value(expected, actual | {"odd": normal(40, seed=99), "a4": expected["e4"]})
    assert alone.first_divergence_name == "e6"


@pytest.mark.parametrize("options", [{}, {"only_common": True}, {"min_cosine": -1}])
def test_unrelated_models_never_pass(options):
    assert by_value(EXPECTED, numbered(residual(1).dump())[0], **options).status == "failed"
    shared = {"input": normal(50), "zeros": np.zeros(9), "shape": np.int64([1, 3, 24, 32])}
    ours, theirs = (
        shared | {"a": normal(n), "b": normal(n + 1), "c": np.ones(3)} for n in (20, 30)
    )
    assert by_value(ours, theirs, **options).status == "failed"


def test_trivial_tensors_alone_prove_nothing():
    trivial = {"z": np.zeros((4, 4)), "mask": np.tri(9), "shape": np.int64([1, 3, 24, 32])}
    result = by_value(trivial, trivial)
    assert (result.status, "zeros, masks and shapes" in result.message) == ("failed", True)


def test_an_output_that_is_lost_skipped_or_transposed_fails():
    *early, (last, _) = ACTUAL.items()
    assert "lacks 1 tensor: y" in by_value(EXPECTED, dict(early)).message
    assert by_value(EXPECTED, dict(early), only_common=True).status == "passed"
    skipped = ACTUAL | {last: early[-1][1]}
    assert by_value(EXPECTED, skipped, only_common=True).first_divergence_name == "y"
    cut = ACTUAL | {last: ACTUAL[last][:, :9]}
    assert "end differently" in by_value(EXPECTED, cut, only_common=True).message
    squares = {name: normal(9, 9, seed=seed) for seed, name in enumerate("abcd")}
    assert by_value(squares, squares | {"d": squares["d"].T}).first_divergence_name == "d"
    images = {name: normal(1, 4, 6, 6, seed=seed) for seed, name in enumerate("abcd")}
    turned = images | {"d": images["d"].swapaxes(2, 3)}
    assert by_value(images, turned).first_divergence_name == "d"


def test_the_graph_names_every_output_that_needs_a_partner(tmp_path):
    net = NET.changed("relu = Relu", "side = Sigmoid (stem)\n relu = Relu")
    result = by_value(net.dump(), ACTUAL, graph=net.save(tmp_path))
    assert (result.status, "side" in result.message) == ("failed", True)


@pytest.mark.parametrize("gone", ["boxes", "scores"])
def test_without_a_graph_a_lost_output_fails_where_nothing_was_fused(gone):
    expected = {name: normal(9, 20, seed=n) for n, name in enumerate(("boxes", "scores", "masks"))}
    actual = {name.upper(): values for name, values in expected.items() if name != gone}
    result = by_value(expected, actual)
    assert (result.status, f"lacks {gone}, with no sign" in result.message) == ("failed", True)
    assert by_value(expected, actual, only_common=True).status == "passed"


def test_without_a_graph_a_possible_output_among_fused_tensors_is_a_warning():
    net = NET.changed("conv1a = Conv", "side = Conv (relu0b, w0a)\n conv1a = Conv")
    assert by_value(net.dump(), ACTUAL).warnings == [
        "without `graph`, these missing ones may be outputs: side"
    ]


def test_a_normalization_in_other_steps_is_no_wrong_layer():
    x, gain, w = normal(6, 16), 1 + normal(16, scale=0.2), normal(16, 16)
    mean, scale = x.mean(1, keepdims=True), 1 / x.std(1, keepdims=True)
    normed = (x - mean) * scale
    after = {"h": normed * gain @ w, "y": np.tanh(normed * gain @ w)}
    expected = {"x": x, "root": 1 / scale, "normed": normed * gain} | after
    actual = {"x": x, "mean": mean, "scale": scale, "shift": mean * scale, "plain": normed} | after
    assert partners(by_value(expected, actual)) == {name: name for name in "xhy"}


def test_a_broadcast_is_a_copy_and_takes_no_fused_tensors_place():
    x, gate = normal(1, 12, 5, 5), normal(1, 12, 1, 1)
    expected = {"x": x, "gate": gate, "fused": np.tanh(normal(1, 12, 5, 5, seed=1)), "y": x * gate}
    actual = {"a": x, "b": gate, "spread": np.broadcast_to(gate, x.shape), "c": x * gate}
    result = by_value(expected, actual, only_common=True)
    assert (result.status, result.extra) == ("passed", 0)


def test_saved_pairs_give_the_same_comparison_and_hold_a_later_dump_to_them(tmp_path):
    np.savez(tmp_path / "expected.npz", **EXPECTED)
    np.savez(tmp_path / "actual.npz", **ACTUAL)
    sides, file = [str(tmp_path / f"{side}.npz") for side in ("expected", "actual")], tmp_path / "p"
    saving = CliRunner().invoke(command, [*sides, "--pair-by", "value", "--save-pairs", str(file)])
    assert (saving.exit_code, json.loads(file.read_text())) == (0, PARTNERS)
    assert CliRunner().invoke(command, [*sides, "--pairs", str(file)]).exit_code == 0
    wrong = compare(EXPECTED, numbered(faulty("w2b", "unrelated"))[0], pairs=file)
    assert (wrong.first_divergence_name, partners(wrong)) == ("conv2b", PARTNERS)
    fewer = {name: values for name, values in ACTUAL.items() if name != PARTNERS["conv1b"]}
    assert "lacks 1 tensor: conv1b" in compare(EXPECTED, fewer, pairs=file).message
    (tmp_path / "mlbench.yml").write_text(
        "version: 1\nstages:\n  a:\n    push: [actual.npz]\n    run: cp actual.npz out.npz\n"
        "    checks: [{tensors: {expected: expected.npz, actual: out.npz, pairs: p}}]\n"
    )
    assert run(tmp_path / "mlbench.yml", out=tmp_path / "out").status == "passed"


def test_saved_pairs_tell_samples_with_the_same_names_apart(tmp_path):
    for side in "ea":
        (tmp_path / side).mkdir()
        for n in range(2):
            np.savez(tmp_path / side / f"{n}.npz", **{side: normal(30, seed=n)})
    by_value(tmp_path / "e", tmp_path / "a", save_pairs=tmp_path / "p")
    assert compare(tmp_path / "e", tmp_path / "a", pairs=tmp_path / "p").compared == 2


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"y": 1}', '{"absent": "t3"}'])
def test_a_bad_file_of_pairs_is_refused(tmp_path, text):
    (tmp_path / "pairs.json").write_text(text)
    with pytest.raises(InputError, match="pairs"):
        compare(EXPECTED, ACTUAL, pairs=tmp_path / "pairs.json")


def test_a_damaged_file_is_refused_and_does_not_drop_out(tmp_path):
    folder = npy_folder(tmp_path / "a", ACTUAL)
    (folder / "t5.npy").write_bytes((folder / "t5.npy").read_bytes()[:-4])
    with pytest.raises(InputError, match="cut short"):
        by_value(EXPECTED, folder)


def test_too_many_tensors_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "PAIRED_BY_VALUE", 5)
    with pytest.raises(InputError, match="past the limit"):
        by_value(EXPECTED, ACTUAL)


def test_real_dumps_of_other_runtimes_get_their_partners_and_first_divergence():
    folder = shared_data("runtimes") / "dumps"
    right = json.loads((folder / "resnet/partners.json").read_text())
    for dump, case in json.loads((folder / "expected.json").read_text()).items():
        result = by_value(folder / case["reference"], folder / dump)
        assert result.status == ("failed" if case["first"] else "passed"), dump
        assert result.first_divergence_name in (case["first"] or [None]), dump
        assert all(ours in right[case["runtime"]][t] for ours, t in partners(result).items()), dump
        assert result.compared >= len(
            {tuple(one) for one in right[case["runtime"]].values() if one}
        )


def test_two_outputs_that_kept_their_names_and_swapped_their_values_fail():
    stem, boxes, scores = np.random.default_rng(0).normal(size=(3, 4, 64)).astype("float32")
    expected = {"stem": stem, "boxes": boxes, "scores": scores}
    swapped = {"stem": stem, "boxes": scores, "scores": boxes}
    result = by_value(expected, swapped)
    assert result.status == "failed"
    assert "hold each other's values" in result.message
    meant = {"boxes": "scores", "scores": "boxes"}
    assert by_value(expected, swapped, pairs=meant).status == "passed"
    assert by_value(expected, {"a": stem, "b": scores, "c": boxes}).status == "passed"
