"""What `executorch/layers` does beyond the common suite."""

import json
import struct
from itertools import pairwise
from math import prod
from pathlib import Path

import numpy as np
import pytest
from mlbench import InputError
from mlbench.runtimes.executorch.layers import ExecuTorchLayers
from mlbench.runtimes.executorch.program import Program
from mlbench.runtimes.layers.tool import ToolRun

from tests.runtimes.executorch import subject
from tests.runtimes.layers.subjects import run_stages
from tests.runtimes.pytorch.environment import torch_python

FIXTURES = Path(__file__).with_name("fixtures")
IMAGE = {"image": np.zeros((1, 3, 8, 8), "f4")}


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    def prepare(name, inputs=IMAGE, **given):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "model").symlink_to(FIXTURES / name)
        recipe = ExecuTorchLayers.model_validate({"model": "net.pte", "tool": "runner"} | given)
        recipe.prepare(inputs, tmp_path)
        return recipe

    return prepare


def segments_of(program):
    return program.data[struct.unpack_from("<Q", program.data, 24)[0] :]


@pytest.mark.parametrize(("name", "count"), [("healthy", 13), ("xnnpack", 1), ("partial", 9)])
def test_each_layer_becomes_an_output_in_memory_of_its_own(prepared, tmp_path, name, count):
    prepared(name)
    before, after = Program("model/net.pte"), Program("layers.pte")
    places = [(one.table.table(6), one) for one in after.outputs]
    assert {place.number(0, "I") for place, _ in places} == {len(before.method.numbers(8, "q"))}
    starts = [place.number(1, "I") for place, _ in places] + [after.method.numbers(8, "q")[-1]]
    sizes = [prod(one.shape) * np.dtype(one.dtype).itemsize for _, one in places]
    assert all(
        end - start >= size for (start, end), size in zip(pairwise(starts), sizes, strict=True)
    )
    assert (len(places), segments_of(after)) == (count, segments_of(before))


def test_a_view_moves_with_the_layer_that_it_reads(prepared):
    prepared("healthy")
    calls = {call.operator: call for call in Program("layers.pte").calls}
    mean, view = calls["aten::mean"].arguments[-1], calls["aten::addmm"].arguments[1]
    assert (view.shape, view.place) == (mean.shape[:2], mean.place)


def test_the_index_ties_layers_to_the_etrecord(prepared, tmp_path):
    prepared("healthy", etrecord="model/net.etrecord")
    index = json.loads((tmp_path / "layers/tensor-index.json").read_text())
    sources = {entry["name"]: entry["source"] for entry in index}
    assert sources["5:convolution"] == "block.middle at network.py:14"


@pytest.mark.parametrize(
    ("name", "backend", "kind", "words"),
    [
        ("healthy", "xnnpack", "total", "has no delegate"),
        ("xnnpack", "vulkan", "total", "delegated to XnnpackBackend"),
        ("partial", "xnnpack", "partial", "1 × aten::mean"),
    ],
)
def test_what_the_export_left_to_the_cpu_is_a_fallback(
    prepared, tmp_path, name, backend, kind, words
):
    fallback = prepared(name, backend=backend).unlogged_fallback(ToolRun(None, tmp_path, True, {}))
    assert (fallback.kind, words in fallback.message) == (kind, True)


def test_a_program_that_the_delegate_has_whole_is_no_fallback(prepared, tmp_path):
    recipe = prepared("xnnpack", backend="xnnpack")
    assert recipe.unlogged_fallback(ToolRun(None, tmp_path, True, {})) is None


def test_an_input_of_another_shape_is_refused(prepared):
    with pytest.raises(InputError, match=r"feeds the program \[1, 3, 8, 8\]"):
        prepared("healthy", {"image": np.zeros((1, 3, 9, 9), "f4")})


@pytest.mark.parametrize("length", [0, 7, 300])
def test_a_program_that_is_cut_short_is_refused(tmp_path, length):
    (tmp_path / "net.pte").write_bytes((FIXTURES / "healthy/net.pte").read_bytes()[:length])
    with pytest.raises(InputError, match=r"not a \.pte program"):
        Program(str(tmp_path / "net.pte"))


@pytest.mark.heavy
@pytest.mark.timeout(3000)
def test_the_pytorch_module_is_the_reference_and_names_the_altered_layer(tmp_path):
    module = f"{FIXTURES.parents[1]}/pytorch/network.py:healthy"
    stages = {"torch": {"uses": "pytorch/reference", "with": {"model": module}}}
    stages["torch"]["with"]["python"] = torch_python()
    given = subject.tool(tmp_path) | {
        "reference": "${{ needs.torch.dir }}/layers",
        "inputs": "${{ needs.torch.dir }}/inputs.npz",
    }
    for name in ("healthy", "altered", "partial"):
        own = {"model": FIXTURES / name / "net.pte", "etrecord": FIXTURES / name / "net.etrecord"}
        stages[name] = {"needs": "torch", "uses": "executorch/layers", "with": given | own}
    cases = run_stages(tmp_path, stages)
    assert [cases[f"{name}/time"].status for name in ("healthy", "partial")] == ["passed"] * 2
    assert "at block.middle/conv2d (network.py:14)" in cases["altered/layers"].message
