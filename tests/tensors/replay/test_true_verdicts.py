"""Cases in which a wider floor, a lost sample or a wrong input could pass for a sound run."""

import mlbench
import numpy as np
import pytest
from mlbench.tensors.replay.api import replayed

from tests.tensors.replay.models import (
    CNN,
    Net,
    culprits,
    dump,
    normal,
    quantized,
    scaled_channel,
    with_weight,
)

CONVOLUTIONS = {"w1": "stem", "w2": "depthwise", "w3": "wide", "w4": "narrow"}
ROWS = {"x": normal(2, 16, 64)}


@pytest.mark.parametrize(
    "change",
    [lambda w: w * 1.005, lambda w: w * 1.0003, lambda w: scaled_channel(w, 3, 1.004)],
    ids=["as large as bf16", "as large as fp16", "one channel"],
)
def test_a_fault_in_every_convolution_is_not_taken_for_a_coarser_precision(tmp_path, change):
    faulty = CNN.changed(**{name: change(CNN.weights[name]) for name in CONVOLUTIONS})
    result = CNN.replay(tmp_path, faulty.dump())
    assert (result.precision, culprits(result)) == ("fp32", list(CONVOLUTIONS.values()))
    assert not any("would explain it" in one.message for one in result.culprits)


@pytest.mark.parametrize("read", [lambda x: x * 0, lambda x: x[:, ::-1].copy(), lambda x: x[:1]])
def test_a_device_that_read_other_inputs_than_the_given_ones_fails(tmp_path, read):
    device = Net(CNN.body, {"x": read(CNN.inputs["x"])}, **CNN.weights)
    result = CNN.replay(tmp_path, device.dump() | device.inputs)
    assert (result.status, result.culprits) == ("failed", [])
    assert result.message == 'the device read another "x" than `inputs` holds'


def test_a_rounded_copy_of_the_inputs_is_the_same_input(tmp_path):
    actual = CNN.dump("fp16") | {"x": CNN.inputs["x"].astype(np.float16)}
    assert CNN.replay(tmp_path, actual).status == "passed"


def test_a_run_of_nothing_but_nan_is_not_green(tmp_path):
    net = Net("a = Tanh (x) y = MatMul (a, w)", {"x": ROWS["x"] * np.nan}, w=normal(64, 8))
    result = net.replay(tmp_path, net.dump())
    assert (result.status, result.judged) == ("failed", 0)
    assert "nothing but NaN" in result.message


def test_one_sample_that_stops_short_is_not_covered_by_the_others(tmp_path):
    whole, folder = CNN.dump() | CNN.inputs, tmp_path / "dump"
    folder.mkdir()
    np.savez(folder / "0.npz", **whole)
    np.savez(folder / "1.npz", x=whole["x"], stem=whole["stem"])
    model, short = (
        CNN.save(tmp_path),
        "the dump stops short of the model's outputs in sample 1.npz: y",
    )
    assert replayed(model, folder).warnings == [short]
    assert replayed(model, folder, require_outputs=True).message == short
    assert replayed(model, folder, min_compared=2).message.startswith("only 1 of 14")


def test_the_reader_of_a_misshapen_tensor_is_not_a_second_culprit(tmp_path):
    actual = CNN.dump()
    result = CNN.replay(tmp_path, actual | {"wide": actual["wide"][:, :100]})
    assert (culprits(result), result.unjudged) == (["wide"], ["wide_relu"])


def test_half_precision_is_told_where_no_operator_computes_or_the_values_are_plain(tmp_path):
    lookup = Net("y = Gather (w, x)", {"x": np.arange(32).reshape(2, 16)}, w=normal(40, 64))
    assert lookup.replay(tmp_path, lookup.dump("fp16")).status == "passed"
    net = Net("m = ReduceSum (x) y = Mul (x, m)", ROWS)
    actual = net.dump("fp16")
    result = net.replay(tmp_path, actual | {"y": actual["y"] * 0})
    assert (result.precision, culprits(result)) == ("fp16", ["y"])


def test_an_unsorted_top_k_may_come_in_any_order_but_must_be_the_top(tmp_path):
    net = Net("best, y = TopK <sorted = 0> (x, k)", ROWS, k=np.array([5]))
    turned = {name: values[..., ::-1] for name, values in net.dump().items()}
    assert net.replay(tmp_path, turned).status == "passed"
    for name, values in net.changed("sorted = 0", "largest = 0").dump().items():
        assert culprits(net.replay(tmp_path, turned | {name: values})) == [name]
    assert net.changed("sorted = 0", "sorted = 1").replay(tmp_path, turned).status == "failed"


def test_a_quantized_operator_is_said_to_be_held_to_int8(tmp_path):
    actual = dump(quantized(CNN, tmp_path), CNN.inputs, ".*_QuantizeLinear_Output")
    result = replayed(tmp_path / "model.onnx", actual, inputs=CNN.inputs)
    assert {one.precision for one in result.operators if one.operator == "Conv"} == {"int8"}


def test_a_culprits_message_gives_its_ratio(tmp_path):
    result = CNN.replay(tmp_path, CNN.changed("Sigmoid", "Tanh").dump())
    assert f"{result.culprits[0].ratio:,.0f} times" in result.culprits[0].message


def test_options_of_the_wrong_kind_are_named(tmp_path):
    for options in ({"end_to_end": 3}, {"reproducer": CNN.save(tmp_path)}):
        with pytest.raises(mlbench.InputError, match=next(iter(options))):
            CNN.replay(tmp_path, CNN.dump(), **options)


def test_a_lost_mask_is_not_called_an_overflow():
    scores = normal(8, 50)
    masked = np.where(np.arange(50) < 40, scores, np.float32(-3.4e38))
    result = mlbench.compare(masked, scores, min_cosine=0.99)
    assert (result.status, "65504" in result.message) == ("failed", False)


def test_the_rows_that_fill_the_last_batch_of_a_data_set_need_no_labels(tmp_path):
    rows, weights, folder = normal(6, 64), normal(64, 10), tmp_path / "dump"
    folder.mkdir()
    for at, batch in enumerate((rows[:4], rows[[4, 5, 5, 5]])):
        np.savez(folder / f"{at}.npz", x=batch, y=batch @ weights)
    model = Net("y = MatMul (x, w)", {"x": rows}, w=weights).save(tmp_path)
    labels = (rows @ weights).argmax(1)
    labels[-1] = (rows @ weights)[-1].argmin()
    gates = [{"labels": labels, "min_accuracy": least} for least in ("83%", "84%")]
    statuses = [replayed(model, folder, end_to_end=gate).status for gate in gates]
    assert statuses == ["passed", "failed"]
    with pytest.raises(mlbench.InputError, match="5 labels"):
        replayed(model, folder, end_to_end=gates[0] | {"labels": labels[:5]})


def test_an_output_of_another_type_than_the_models_is_not_green(tmp_path):
    result = CNN.replay(tmp_path, CNN.dump() | {"y": np.zeros((2, 10), np.int8)})
    assert result.status == "failed"
    assert '"y" is int8 in its file and float32 in the model' in result.message


@pytest.mark.parametrize("pair_by", ["auto", "value"])
def test_two_wrong_integer_kernels_are_not_hidden_by_pairing_anew(tmp_path, pair_by):
    faulty = quantized(CNN, tmp_path)
    for name in ("w1_quantized", "w4_quantized"):
        faulty = with_weight(faulty, name, lambda weights: weights * 0.8)
    actual = dump(faulty, CNN.inputs, ".*_QuantizeLinear_Output")
    result = replayed(tmp_path / "model.onnx", actual, inputs=CNN.inputs, pair_by=pair_by)
    assert ([one.node for one in result.culprits], result.unjudged) == (["stem", "narrow"], [])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("shift", "wrong"), [(0, []), (0.02, ["y"])])
def test_a_resize_may_round_its_coordinates_but_not_shift_them(tmp_path, dtype, shift, wrong):
    image = normal(1, 2, 8, 300)
    body = 'y = Resize <mode = "linear"> (x, "", "", sizes)'
    net = Net(body, {"x": image}, sizes=np.array([1, 2, 8, 470]))
    places = (np.arange(470) + 0.5) * 300 / 470 - 0.5 + shift
    actual = np.apply_along_axis(lambda row: np.interp(places, np.arange(300), row), -1, image)
    assert culprits(net.replay(tmp_path, {"y": actual.astype(dtype)})) == wrong


def test_two_operators_that_transpose_are_not_taken_for_another_layout(tmp_path):
    faulty = CNN
    for name in ("stem", "wide"):
        turned = (
            f"own_{name} = Relu ({name}) {name}_relu = Transpose <perm = [0, 1, 3, 2]> (own_{name})"
        )
        faulty = faulty.changed(f"{name}_relu = Relu ({name})", turned)
    result = CNN.replay(tmp_path, faulty.dump(only="(?!own_).*"))
    assert culprits(result) == ["stem_relu", "wide_relu"]
