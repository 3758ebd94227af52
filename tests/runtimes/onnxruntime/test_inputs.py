"""Inputs of types that NumPy lacks, and data sets."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from mlbench.runtimes.onnxruntime.dump_layers import narrow
from mlbench.runtimes.onnxruntime.dump_layers.refusal import Refusal
from onnx.reference import ReferenceEvaluator

from tests.runtimes.onnxruntime.models import NET, dumped, net, parsed

TYPES = {name: onnx.helper.tensor_dtype_to_np_dtype(code) for name, code in narrow.CODES.items()}
FED = [name for name in TYPES if name != "float8e8m0"]  # the CPU has no Cast from it


def widening(name):
    return parsed(f"g ({name}[2, 2] x) => (float[2, 2] y) {{ y = Cast <to = 1> (x) }}", opset=21)


@pytest.mark.parametrize("name", TYPES)
def test_every_pattern_of_bits_has_the_value_that_ml_dtypes_gives_it(name):
    bits = np.arange(1 << 8 * TYPES[name].itemsize).astype(narrow.bits_dtype(name))
    with np.errstate(invalid="ignore"):
        values = bits.view(TYPES[name]).astype("f4")
        again = narrow.to_bits(values, name)
    np.testing.assert_array_equal(narrow.from_bits(bits, name), values)
    np.testing.assert_array_equal(again[~np.isnan(values)], bits[~np.isnan(values)])
    assert np.isnan(narrow.from_bits(again[np.isnan(values)], name)).all()


@pytest.mark.parametrize("name", FED)
def test_floats_are_rounded_as_ml_dtypes_rounds_them_and_saturate(name):
    ties = np.arange(-600, 600) / 4
    values = np.float32([*ties, *np.random.default_rng(0).normal(0, 0.02, 2000)])
    rounded = narrow.from_bits(narrow.to_bits(values, name), name)
    np.testing.assert_array_equal(rounded, values.astype(TYPES[name]).astype("f4"))
    largest = float(ml_dtypes.finfo(TYPES[name]).max)
    assert narrow.from_bits(narrow.to_bits(np.float64([-1e300]), name), name) == -largest


@pytest.mark.parametrize("name", FED)
def test_a_narrow_input_is_fed_from_each_kind_of_file(here, name):
    values = np.float32([[0.5, -3], [0, 12]])
    array = values.astype(TYPES[name])
    np.save("floats.npy", values + 1e-5 * values)
    np.save("saved.npy", array)
    np.save("bits.npy", array.view(narrow.bits_dtype(name)))
    np.savez("all.npz", x=array)
    array.tofile("x.bin")
    onnx.save_tensor(onnx.numpy_helper.from_array(array), "raw.pb")
    typed = onnx.helper.make_tensor("x", narrow.CODES[name], [2, 2], values.ravel())
    onnx.save_tensor(typed, "typed.pb")
    files = ("floats.npy", "saved.npy", "bits.npy", "x.bin", "raw.pb", "typed.pb")
    for inputs in ("all.npz", *({"x": file} for file in files)):
        layers, fed = dumped(here, widening(name), inputs=inputs)
        assert layers["y"].tolist() == fed["x"].tolist() == values.tolist(), inputs


def test_both_sides_get_the_same_random_narrow_input(here):
    expected, fed = dumped(here, widening("bfloat16"))
    actual, _ = dumped(here, widening("bfloat16"), step="actual")
    assert actual["y"].tolist() == expected["y"].tolist() == fed["x"].tolist()
    assert len(np.unique(fed["x"])) == 4


def test_an_input_of_four_bits_is_refused_by_name(here):
    model = parsed("g (int4[2] x, float s) => (float[2] y) { y = DequantizeLinear (x, s) }", 21)
    with pytest.raises(Refusal, match=r'"x" is a tensor\(int4\)'):
        dumped(here, model)


@pytest.mark.parametrize("rows", [3, 4, 7])
def test_a_data_set_runs_in_batches_and_gives_one_row_for_each_sample(here, rows):
    images = np.random.default_rng(0).normal(size=(rows, 3, 8, 8)).astype("f4")
    np.savez("set.npz", image=images)
    fixed = net(text=NET.replace("batch", "2"))
    for step in ("expected", "actual"):
        layers, _ = dumped(here, fixed, step=step, inputs="set.npz", weights=True)
        names = ["relu", "logits"]
        whole = ReferenceEvaluator(net()).run(names, {"image": images})
        for name, value in zip(names, whole, strict=True):
            np.testing.assert_allclose(layers[name], value, atol=1e-5)
        assert layers["kernel"].shape == (3, 3, 3, 3)


def test_what_has_no_row_for_each_sample_is_kept_from_every_batch(here):
    text = """g (float[2] x, float[3] same) => (float total, int64[1, n] places) {
        total = ReduceSum <keepdims = 0> (x)
        places = NonZero (x)
    }"""
    np.save("x.npy", np.float32([1, 0, 3, 4]))
    layers, _ = dumped(here, parsed(text), inputs={"x": "x.npy"})
    assert {name: value.tolist() for name, value in layers.items()} == {
        "total": [1, 7],
        "places[0]": [[0]],
        "places[1]": [[0, 1]],
    }


def test_inputs_with_different_numbers_of_samples_are_refused(here):
    np.savez("set.npz", a=np.zeros(4), b=np.zeros(6))
    model = parsed("g (float[2] a, float[2] b) => (float[2] y) { y = Add (a, b) }")
    with pytest.raises(Refusal, match='"a" has 4 rows for batches of 2, "b" has 6'):
        dumped(here, model, inputs="set.npz")
