"""examples/minilm, with the pretrained model, on the host, a phone and a board."""

import re
import shutil
import subprocess
import sys

import pytest
from junitparser import JUnitXml

from tests.support import PROJECT, cases_of, mlbench, require

pytestmark = pytest.mark.lab

EXAMPLE = PROJECT / "examples/minilm"
WEIGHT = "encoder.layer.3.output.dense.bias"


@pytest.fixture
def run(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # the lab has no network
    fetch = [sys.executable, EXAMPLE / "fetch.py", "--cache-only"]
    cached = subprocess.run(fetch, capture_output=True).returncode == 0
    require(cached, "MiniLM (examples/minilm/fetch.py --cache-only)")
    labfile = lab.write_file(tmp_path / "lab.yml", "phone1", "openssh")
    yield lambda *more: mlbench(
        "run", EXAMPLE / "mlbench.yml", "--lab", labfile, *more, cwd=tmp_path, timeout=280
    )
    for pulled in tmp_path.glob("mlbench-results/cases/*/files"):  # copies of the model
        shutil.rmtree(pulled)


def test_the_embeddings_of_a_phone_and_a_board_match_the_hosts(run, tmp_path):
    done = run()
    assert done.returncode == 0, done.stdout
    cases = cases_of(tmp_path)
    assert {case["status"] for case in cases.values()} == {"passed"}
    assert {case["device"] for case in cases.values()} == {"host", "phone1", "openssh"}
    log = (tmp_path / "mlbench-results" / cases["embed[kind=adb]"]["dir"] / "log.txt").read_text()
    paraphrase, unrelated = map(float, re.search(r"sentence: (\S+) (\S+)", log).groups())
    assert paraphrase > 0.6 > 0.2 > unrelated


def test_an_altered_weight_is_named_in_junit(run, tmp_path):
    done = run("--set", f"alter={WEIGHT}")
    assert done.returncode == 1, done.stdout
    suites = JUnitXml.fromfile(str(tmp_path / "mlbench-results/junit.xml"))
    messages = [result.message for suite in suites for case in suite for result in case.result]
    named = sorted(re.match(r"first divergence at ([\w.]+)", text)[1] for text in messages)
    assert named == ["embeddings", "embeddings", WEIGHT]
