import mlbench
import numpy as np
import pytest
from mlbench.base.extensions import extras

from tests.support import write
from tests.tensors.replay.models import CNN

MANIFEST = """
version: 1
stages:
  infer:
    matrix: {dump: [sound, faulty, damaged, absent]}
    push: [dumps]
    run: cp dumps/${{ matrix.dump }}.npz out.npz || true
    checks:
      - replay: {model: model.onnx, inputs: in.npz, actual: out.npz, end_to_end: {min_cosine: 0.9}}
"""


@pytest.fixture
def manifest(tmp_path):
    CNN.save(tmp_path)
    write(tmp_path / "dumps/damaged.npz", "PK")
    np.savez(tmp_path / "in", **CNN.inputs)
    np.savez(tmp_path / "dumps/sound", **CNN.dump("fp16"))
    np.savez(tmp_path / "dumps/faulty", **CNN.changed("Sigmoid", "HardSigmoid").dump("fp16"))
    return write(tmp_path / "mlbench.yml", MANIFEST)


def test_a_run_names_the_culprit_and_keeps_its_reproducer(manifest, tmp_path):
    mlbench.run(manifest, out=tmp_path / "out")
    sound, faulty, damaged, absent = mlbench.read_results(tmp_path / "out").cases
    assert [one.status for one in (sound, faulty, damaged, absent)] == ["passed"] + ["failed"] * 3
    assert (faulty.cause.blame, "gate (Sigmoid) is wrong" in faulty.message) == ("model", True)
    (culprit,) = faulty.checks[0].replay.culprits
    assert (tmp_path / "out" / faulty.dir / culprit.reproducer / "actual/output_0.pb").exists()
    assert damaged.message.startswith("out.npz: ")
    assert "did not write out.npz" in absent.message


def test_a_missing_extra_is_an_error_and_not_the_models_failure(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    case = mlbench.run(manifest, out=tmp_path / "out").cases[0]
    assert (case.status, case.cause.blame, case.cause.code) == ("error", "lab", "missing-extra")
    assert "pip install '.[replay]'" in case.cause.remedy
