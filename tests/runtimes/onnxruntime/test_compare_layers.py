"""The recipe, through `mlbench run`."""

import json
import sys

import onnx
import pytest
from onnxruntime import quantization

from tests.runtimes.onnxruntime.models import NET, net
from tests.support import cases_of, mlbench, write


def stage(actual=None, device=None, **parameters):
    given = {"model": "net.onnx", "dims": {"batch": 2}, "actual": actual or {}} | parameters
    placed = {"device": device} if device else {}
    return {"uses": "onnxruntime/compare-layers", "with": given} | placed


def manifest(folder, **stages):
    onnx.save(net(), folder / "net.onnx")
    write(folder / "mlbench.yml", json.dumps({"version": 1, "stages": stages}, indent=1))


def save_apart(model, path, location):
    (path.parent / location).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user's $(folder)")
    renamed = {"model": "renamed.onnx"}
    manifest(
        folder,
        altered=stage({"model": "big/altered.onnx"}),
        quantized=stage(
            {"model": "int8.onnx"},
            compare={"min_cosine": 0.99, "per_tensor": {"prod*": {"max_err": 1e-6}}},
        ),
        renamed=stage(renamed),
        paired=stage(renamed, compare={"pairs": {"logits": "scores"}}),
        bare=stage({"python": "./bare python"}),
        export={"run": "cp ${{ root }}/made/* .", "pull": "*"},
        made=stage({"model": "${{ needs.export.dir }}/made.onnx"}) | {"needs": "export"},
    )
    save_apart(net("matrix"), folder / "big/altered.onnx", "weights/all of them")
    save_apart(net(), folder / "made/made.onnx", "made.onnx_data")
    onnx.save(net(text=NET.replace("logits", "scores")), folder / "renamed.onnx")
    quantization.quantize_dynamic(
        folder / "net.onnx",
        folder / "int8.onnx",
        op_types_to_quantize=["MatMul"],
        reduce_range=True,
    )
    write(folder / "bare python", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n').chmod(0o755)
    done = mlbench("run", cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    return {name.removesuffix("/actual"): case for name, case in cases_of(folder).items()}


def tensors_of(case):
    return {tensor["name"]: tensor for tensor in case["checks"][-1]["comparison"]["tensors"]}


def test_an_altered_weight_in_external_data_is_the_first_divergence(cases):
    assert cases["altered"]["status"] == "failed"
    assert cases["altered"]["message"].startswith("first divergence at matrix")
    tensors = tensors_of(cases["altered"])
    assert [name for name in tensors if tensors[name]["downstream"]] == ["product", "logits"]


def test_a_quantized_model_is_judged_by_the_tolerance_of_each_layer(cases):
    tensors = tensors_of(cases["quantized"])
    assert [name for name in tensors if tensors[name]["status"] == "failed"] == ["product"]
    assert 0.99 < tensors["matrix"]["figures"]["cosine"] < 1


def test_two_models_do_not_pass_without_comparing_their_outputs(cases):
    assert cases["renamed"]["status"] == "failed"
    assert 'lacks "logits", an output of the expected model' in cases["renamed"]["message"]
    assert cases["paired"]["status"] == tensors_of(cases["paired"])["logits"]["status"] == "passed"


def test_a_model_from_an_earlier_stage_brings_its_external_data(cases):
    assert cases["made"]["status"] == tensors_of(cases["made"])["kernel"]["status"] == "passed"


def test_a_python_without_the_packages_is_the_labs_fault(cases):
    assert cases["bare"]["status"] == "error"
    assert "cannot import numpy" in cases["bare"]["message"]


def test_mistakes_are_found_before_anything_runs(tmp_path):
    manifest(
        tmp_path,
        same=stage(),
        level=stage({"optimization": "most"}),
        options=stage({"provider_options": {"cuda": {"device_id": 0}}}),
        bounds=stage({"threads": 1}, inputs={"image": {"min": 3}}),
    )
    done = mlbench("validate", cwd=tmp_path)
    assert done.returncode == 2
    for words in ("are the same run", "extended", "not in `providers`", "`min` is above `max`"):
        assert words in done.stderr


@pytest.mark.lab
def test_a_phone_is_compared_with_the_host_and_a_board_without_python_says_so(lab, tmp_path):
    manifest(tmp_path, phone=stage(device="phone1"), board=stage(device="dropbear"))
    labfile = lab.write_file(tmp_path / "lab.yml", "phone1", "dropbear")
    done = mlbench("run", "--lab", labfile, cwd=tmp_path)
    cases = cases_of(tmp_path)
    assert done.returncode == 3, done.stdout
    assert [cases[f"phone/{step}"]["device"] for step in ("expected", "actual")] == [
        "host",
        "phone1",
    ]
    assert cases["phone/actual"]["status"] == "passed"
    assert len(tensors_of(cases["phone/actual"])) == 6
    assert cases["board/actual"]["message"].startswith("the device has no Python")
