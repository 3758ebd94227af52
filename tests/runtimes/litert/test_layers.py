"""What `litert/layers` does beyond the common suite."""

import numpy as np
import pytest
from mlbench import InputError
from mlbench.runtimes.litert.feeding import model_inputs
from mlbench.runtimes.litert.model import Model

from tests.runtimes.layers.subjects import run_stages
from tests.runtimes.litert import models, subject
from tests.runtimes.litert.models import Net, mobile_net
from tests.support import shared_data

pytestmark = pytest.mark.together

IMAGES = np.random.default_rng(1).uniform(-1, 1, (8, 1, 16, 16, 3)).astype("f4")


def stage(folder, **given):
    return {"uses": "litert/layers", "with": subject.tool(folder) | {"runs": 0} | given}


def replay_of(case):
    return next(check.replay for check in case.checks if check.kind == "replay")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litert")
    int8, wrong = (models.quantized(mobile_net(f), IMAGES, "int8") for f in ("", "project"))
    files = {"int8": int8, "wrong": models.with_weights_of(int8, wrong), "open": mobile_net("", -1)}
    for name, content in files.items():
        (folder / f"{name}.tflite").write_bytes(content)
    stages = {
        "int8": stage(folder, model="int8.tflite", backend="xnnpack"),
        "wrong": stage(folder, model="wrong.tflite", reference="int8.tflite"),
        "open": stage(folder, model="open.tflite", inputs={"image": {"shape": "3x16x16x3"}}),
        "silent": stage(folder, model="int8.tflite", backend="nnapi"),
    }
    return run_stages(folder, stages)


def test_a_quantized_model_is_its_own_reference(cases):
    result = replay_of(cases["int8/layers"])
    assert (cases["int8/layers"].status, result.precision, result.unjudged) == (
        "passed",
        "int8",
        [],
    )


def test_a_wrong_integer_layer_is_named(cases):
    assert [one.tensor for one in replay_of(cases["wrong/layers"]).culprits] == ["project"]


def test_open_sizes_follow_the_inputs(cases):
    assert (cases["open/layers"].status, replay_of(cases["open/layers"]).judged) == ("passed", 13)


def test_a_delegate_that_is_not_applied_fails_although_no_line_says_so(cases):
    case = cases["silent/layers"]
    assert (case.status, "applied no nnapi delegate" in case.message) == ("failed", True)


def test_a_model_from_litert_torch_is_green_against_the_onnx_of_the_same_module(tmp_path):
    folder = shared_data("runtimes/dumps/resnet")
    given = stage(tmp_path, model=folder / "model.tflite", reference=folder / "model.onnx")
    case = run_stages(tmp_path, {"net": given})["net/layers"]
    assert (case.status, replay_of(case).judged >= 20) == ("passed", True)


def model_with_inputs(path, *names):
    net = Net()
    net.add("ADD", "y", (1, 4, 4, 3), [net.input(name, (1, 4, 4, 3)) for name in names], "Add")
    path.write_bytes(net.packed())
    return Model(str(path))


@pytest.mark.parametrize(
    "names",
    [
        ("b", "a"),
        ("serving_default_b:0", "x"),
        ("serving_default_args_1", "serving_default_args_0"),
    ],
)
def test_inputs_that_a_converter_shuffled_and_transposed_get_their_values(tmp_path, names):
    a, b = np.random.default_rng(0).random((2, 1, 3, 4, 4), "f4")
    fed = model_inputs(model_with_inputs(tmp_path / "m.tflite", *names), {"a": a, "b": b})
    assert np.array_equal([*fed.values()], [one.transpose(0, 2, 3, 1) for one in (b, a)])


def test_an_input_of_another_shape_is_refused(tmp_path):
    model = model_with_inputs(tmp_path / "m.tflite", "a", "b")
    with pytest.raises(InputError, match=r'"a" takes \[1, 4, 4, 3\]'):
        model_inputs(model, dict.fromkeys("ab", np.zeros((1, 3, 5, 5))))
