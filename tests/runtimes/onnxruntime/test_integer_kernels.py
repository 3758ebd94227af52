"""A quantized model is dumped from the kernels that the application runs."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from mlbench.runtimes.onnxruntime.dump_layers import files, fusion
from mlbench.runtimes.onnxruntime.dump_layers.refusal import Refusal
from onnxruntime import quantization

from tests.runtimes.onnxruntime.models import NET, Calibration, dumped, net

FEED = {"image": np.random.default_rng(0).uniform(-1, 1, (2, 3, 8, 8)).astype("f4")}
FORMS = {
    "unsigned": {"activation_type": quantization.QuantType.QUInt8, "per_channel": True},
    "signed": {"activation_type": quantization.QuantType.QInt8},
    "with its Relu": {"extra_options": {"ActivationSymmetric": True}},
    "dynamic": None,
}


def quantized(form):
    onnx.save(net(text=NET.replace("batch", "2")), "float.onnx")
    np.savez("feed.npz", **FEED)
    if options := FORMS[form]:
        quantization.quantize_static("float.onnx", "int8.onnx", Calibration(FEED), **options)
    else:
        quantization.quantize_dynamic("float.onnx", "int8.onnx", op_types_to_quantize=["MatMul"])
    return onnx.load("int8.onnx")


def products(path):
    """The kernels that multiply, from a profile of the test's own, and the first output."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    session = onnxruntime.InferenceSession(path, options)
    (logits,) = session.run(["logits"], FEED)
    events = json.loads(Path(session.end_profiling()).read_text())
    ran = (event.get("args", {}).get("op_name", "") for event in events)
    return Counter(name for name in ran if name.startswith(("QL", "QG", "Dyn", "MatMulI"))), logits


@pytest.mark.parametrize("form", FORMS)
def test_every_layer_is_saved_while_the_applications_kernels_run(here, form):
    layers, _ = dumped(here, quantized(form), inputs="feed.npz")
    application, logits = products("int8.onnx")
    assert application
    assert products(files.OPENED_MODEL)[0] == application
    np.testing.assert_allclose(layers["logits"], logits, atol=1e-5)
    assert {"pool", "flat", "product"} <= set(layers)


@pytest.mark.parametrize("form", ["unsigned", "signed"])
def test_a_saved_tensor_has_the_type_and_values_that_the_model_states(here, form):
    model = quantized(form)
    layers, _ = dumped(here, model, inputs="feed.npz", weights=True)
    steps, zero_point = layers["relu_QuantizeLinear_Output"], layers["relu_zero_point"]
    assert steps.dtype == zero_point.dtype
    restored = (steps.astype("f4") - zero_point) * layers["relu_scale"]
    np.testing.assert_array_equal(layers["relu_DequantizeLinear_Output"], restored, strict=True)
    np.testing.assert_array_equal(layers["relu"], restored)
    assert len(np.unique(steps)) > 50


def test_a_dump_that_loses_a_kernel_of_the_application_fails(here, monkeypatch):
    monkeypatch.setattr(fusion, "inside_kernels", lambda graph: set())
    with pytest.raises(Refusal, match=r"application runs go untested: .*1 QLinearConv on u?int8"):
        dumped(here, quantized("unsigned"), inputs="feed.npz")
