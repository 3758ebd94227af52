"""The program that runs on the device, against the real ONNX Runtime."""

import ast
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from mlbench.runtimes.onnxruntime import dump_layers
from mlbench.runtimes.onnxruntime.dump_layers.refusal import Refusal, Unequipped
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

from tests.runtimes.onnxruntime.models import WEIGHTS, Calibration, dumped, net, parsed
from tests.support import require

pytestmark = pytest.mark.usefixtures("here")

BATCH = {"batch": 2}
LAYERS = ["conv", "relu", "pool", "flat", "product", "logits"]
TWO_INPUTS = parsed(
    "g (float[n, 2] x, int64[n] ids) => (float[n, 2] y, int64[n] z) { y = Neg (x) z = Neg (ids) }"
)


def test_it_asks_the_device_for_python_3_9_numpy_and_onnxruntime_only():
    imported = set()
    for path in Path(dump_layers.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"numpy", "onnxruntime"}


@pytest.mark.parametrize("level", ["none", "basic", "extended", "all"])
def test_every_node_is_dumped_as_the_reference_evaluator_computes_it(here, level):
    layers, inputs = dumped(here, net(), {"optimization": level}, dims=BATCH)
    assert list(layers) == LAYERS
    for name, value in zip(LAYERS, ReferenceEvaluator(net()).run(LAYERS, inputs), strict=True):
        np.testing.assert_allclose(layers[name], value, atol=1e-5)


def test_layers_narrows_the_dump_but_keeps_the_outputs(here):
    assert list(dumped(here, net(), dims=BATCH, layers="p*")[0]) == ["pool", "product", "logits"]
    assert list(dumped(here, net(), dims=BATCH, layers=[])[0]) == ["logits"]
    with pytest.raises(Refusal, match='matches "pol" of `layers`'):
        dumped(here, net(), dims=BATCH, layers="pol")


def test_any_tensor_name_survives(here):
    names = ["file", "/a/../b:0", "层 one.npy"]
    model = parsed("g (float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) c = Neg(b) y = Neg(c) }")
    for at, name in enumerate(names):
        model.graph.node[at].output[0] = model.graph.node[at + 1].input[0] = name
    assert list(dumped(here, model)[0]) == [*names, "y"]


def test_values_that_numpy_cannot_hold_are_dumped_as_numbers(here):
    text = """g (float[2] x) => (string[2] words) {
        half = Cast <to = 16> (x)
        back = Cast <to = 1> (half)
        both = SequenceConstruct (x, back)
        words = Cast <to = 8> (x)
    }"""
    np.save("x.npy", np.float32([1.5, 257]))
    layers, _ = dumped(here, parsed(text), inputs={"x": "x.npy"})
    assert layers["half"].tolist() == layers["both[1]"].tolist() == [1.5, 256]
    assert layers["words"].tobytes() == b"1.5\x00257"


def test_a_branch_is_dumped_as_one_node(here):
    text = """g (float[2] x, bool flag) => (float[2] y) {
        a = Neg (x)
        b = If (flag) <then_branch = t () => (float[2] u) { u = Neg (a) },
                       else_branch = e () => (float[2] v) { v = Abs (a) }>
        y = Neg (b)
    }"""
    layers, inputs = dumped(here, parsed(text), inputs={"flag": {"min": 1}})
    assert list(layers) == ["a", "b", "y"]
    assert (layers["b"] == inputs["x"]).all()


def test_random_inputs_follow_the_seed_the_dims_and_the_range(here):
    given = {"dims": {"n": 50}, "inputs": {"ids": {"min": 5, "max": 7}}}
    first, again, other = (dumped(here, TWO_INPUTS, seed=seed, **given)[1] for seed in (1, 1, 2))
    assert first["x"].shape == (50, 2)
    assert set(first["ids"]) == {5, 6, 7}
    assert (first["x"] == again["x"]).all()
    assert (first["x"] != other["x"]).all()


@pytest.mark.parametrize("form", ["npy", "npz", "bin", "raw pb", "typed pb"])
def test_inputs_are_read_from_each_kind_of_file(here, form):
    arrays = {"x": np.float32([[1, 2], [3, 4.5]]), "ids": np.int64([-3, 2**40])}
    inputs = {name: f"{name}.{form.split()[-1]}" for name in arrays}
    for name, array in arrays.items():
        proto = onnx.numpy_helper.from_array(array)
        if form == "typed pb":
            proto = onnx.helper.make_tensor(name, proto.data_type, array.shape, array.flatten())
        np.save(name, array.astype(">f8"))
        array.tofile(f"{name}.bin")
        onnx.save_tensor(proto, f"{name}.pb")
    np.savez_compressed("all.npz", **arrays)
    fed = dumped(here, TWO_INPUTS, inputs="all.npz" if form == "npz" else inputs, dims={"n": 2})[1]
    for name, array in arrays.items():
        np.testing.assert_array_equal(fed[name], array, strict=True)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"dims": {}}, r"open shape.*dims: \{n: N\}"),
        ({"inputs": {"idz": {"max": 3}}}, 'no input "idz".*Its inputs: x, ids'),
        ({"inputs": {"ids": "fractions.npy"}}, "do not fit its tensor.int64"),
        ({"inputs": {"x": "fractions.npy"}}, "cannot run the model.*Invalid rank"),
        ({"inputs": {"x": "pickle.npy"}}, "cannot read pickle.npy"),
        ({"inputs": {"x": "short.bin"}}, "cannot read short.bin"),
        ({"inputs": "short.bin"}, "cannot read the inputs in short.bin"),
        ({"inputs": {"ids": {"max": 1e30}}}, 'cannot draw the tensor.int64. "ids"'),
    ],
)
def test_a_bad_input_is_named(here, parameters, words):
    np.save("fractions.npy", [0.5, 1])
    np.save("pickle.npy", np.array([{}]))
    Path("short.bin").write_bytes(bytes(4))
    with pytest.raises(Refusal, match=words):
        dumped(here, TWO_INPUTS, **{"dims": {"n": 2}} | parameters)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not an ONNX file"),
        (b"<html>Not found</html>", "not an ONNX file"),
        (net().SerializeToString()[:-200], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (parsed("g (float x) => (float y) { y = Nope (x) }"), "cannot load the model.*Nope"),
    ],
    ids=["empty", "page", "cut", "pointer", "operator"],
)
def test_a_bad_model_is_named(here, content, words):
    with pytest.raises(Refusal, match=words):
        dumped(here, content)


def test_a_provider_never_falls_back_to_the_cpu_unseen(here):
    with pytest.raises(Unequipped, match="built without CANNExecutionProvider"):
        dumped(here, net(), {"providers": ["cann", "cpu"]}, dims=BATCH)
    with pytest.raises(Refusal, match='knows no execution provider "cudda"') as typo:
        dumped(here, net(), {"providers": "cudda"}, dims=BATCH)
    assert typo.value.status == "failed"


def test_a_provider_that_takes_no_node_fails(here):
    require("AzureExecutionProvider" in onnxruntime.get_available_providers(), "a second provider")
    with pytest.raises(Refusal, match=r"AzureExecutionProvider took none.*CPUExecutionProvider"):
        dumped(here, net(), {"providers": ["azure", "cpu"]}, dims=BATCH)


def test_nodes_on_the_cpu_fail_unless_it_is_listed(here, monkeypatch):
    """No provider here takes part of a graph, so one node of a real profile is reassigned."""
    require("AzureExecutionProvider" in onnxruntime.get_available_providers(), "a second provider")
    end_profiling = onnxruntime.InferenceSession.end_profiling

    def reassigned(session):
        path = Path(end_profiling(session))
        path.write_text(path.read_text().replace("CPUExecution", "AzureExecution", 1))
        return str(path)

    monkeypatch.setattr(onnxruntime.InferenceSession, "end_profiling", reassigned)
    assert list(dumped(here, net(), {"providers": ["azure", "cpu"]}, dims=BATCH)[0]) == LAYERS
    with pytest.raises(Refusal, match=r"fell back to the CPU: .*MaxPool"):
        dumped(here, net(), {"providers": "azure"}, dims=BATCH)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantized_model_is_dumped_as_floats_under_the_float_names(here, form, per_channel):
    floats, feed = dumped(here, net(), dims=BATCH, weights=True)
    onnx.save(net(), "float.onnx")
    options = {"per_channel": per_channel, "weight_type": quantization.QuantType.QUInt8}
    options["reduce_range"] = True  # whole 8-bit weights saturate on an x86 CPU without VNNI
    if form == "dynamic":
        quantization.quantize_dynamic("float.onnx", "int8.onnx", **options)
    else:
        options["quant_format"] = quantization.QuantFormat[form]
        options["activation_type"] = quantization.QuantType.QUInt8
        quantization.quantize_static("float.onnx", "int8.onnx", Calibration(feed), **options)
    layers, _ = dumped(here, onnx.load("int8.onnx"), step="actual", weights=True, dequantize=True)
    assert {*WEIGHTS, *LAYERS} - set(layers) <= {"conv"}  # the Relu is folded into it
    for name in floats.keys() & layers.keys():
        np.testing.assert_allclose(
            layers[name], floats[name], atol=0.03 * abs(floats[name]).max(), err_msg=name
        )
