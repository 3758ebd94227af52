"""Backends that start, say nothing, and leave the whole model to the CPU."""

import pytest

from tests.runtimes.layers.subjects import all_subjects, parameters, run_stages


@pytest.mark.parametrize(
    ("runtime", "backend", "words"),
    [("onnxruntime", "AZURE", "AZURE took 0 of"), ("openvino", "auto:cpu", "chose the CPU")],
)
def test_a_runner_finds_out_where_the_model_ran(tmp_path, runtime, backend, words):
    subject = all_subjects()[runtime]
    given = parameters(subject, tmp_path)[0] | {"backend": backend, "allow_fallback": "partial"}
    cases = run_stages(tmp_path, {"net": {"uses": subject.recipe, "with": given}})
    assert (cases["net/layers"].status, words in cases["net/layers"].message) == ("failed", True)
    assert cases["net/time"].status == "skipped"
