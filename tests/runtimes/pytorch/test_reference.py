"""`pytorch/reference`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from mlbench import InputError, compare

from tests.runtimes.layers.subjects import run_stages
from tests.runtimes.pytorch.environment import run_with_torch, torch_python
from tests.support import write

NETWORK = Path(__file__).with_name("network.py")
LAYERS = """stem/conv2d relu pool/max_pool2d block.inner/conv2d block.relu/relu block.middle/conv2d
    block/add block.relu/relu#2 mean flatten head/linear softmax"""
EXPORT = "import runpy, sys, torch; torch.export.save(runpy.run_path(sys.argv[1])['exported'](), sys.argv[2])"  # noqa: E501


def stage(**given):
    return {"uses": "pytorch/reference", "with": given}


def test_saved_weights_are_refused_as_a_model(tmp_path):
    with pytest.raises(InputError, match="name a function that builds the module"):
        run_stages(tmp_path, {"torch": stage(model="weights.pt")})


def test_a_python_without_torch_is_an_error_that_does_not_blame_the_model(tmp_path):
    python = write(tmp_path / "python", f'#!/bin/sh\nexec {sys.executable} -S -E "$@"\n')
    python.chmod(0o755)
    case = run_stages(tmp_path, {"torch": stage(model=f"{NETWORK}:healthy", python=python)})[
        "torch"
    ]
    assert (case.status, "is not a Python that has torch" in case.message) == ("error", True)


@pytest.mark.heavy
@pytest.mark.timeout(3000)
def test_a_module_and_its_exported_program_give_the_same_named_layers(tmp_path):
    run_with_torch("-c", EXPORT, NETWORK, tmp_path / "net.pt2")
    np.save(tmp_path / "x.npy", image := np.random.default_rng(0).random((1, 3, 8, 8), "f4"))
    models = {"module": f"{NETWORK}:healthy", "program": "net.pt2", "other": f"{NETWORK}:altered"}
    stages = {n: stage(model=m, inputs="x.npy", python=torch_python()) for n, m in models.items()}
    cases = run_stages(tmp_path, stages)
    assert [case.status for case in cases.values()] == ["passed"] * 3, cases
    module, program, other = (next(tmp_path.glob(f"out/cases/{n}/**/layers")) for n in models)
    for dump in (module, program):
        index = json.loads((dump / "tensor-index.json").read_text())
        assert [entry["name"] for entry in index] == LAYERS.split()
        assert compare(dump.parent / "inputs.npz", {"image": image}).status == "passed"
    assert compare(module, program).status == "passed"
    for dump in (module, program):
        assert "at block.middle/conv2d (network.py:14)" in compare(dump, other).message
