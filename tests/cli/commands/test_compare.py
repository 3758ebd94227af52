import json
import subprocess
import sys

import numpy as np
import pytest
from junitparser import JUnitXml
from mlbench import compare
from mlbench.cli.commands.compare import command
from mlbench.tensors.options import CompareOptions

from tests.support import mlbench
from tests.tensors.writers import npy_folder

RAMP = np.linspace(1, 2, 20, dtype="float32")


@pytest.fixture
def folder(tmp_path):
    npy_folder(tmp_path / "golden", {"conv": RAMP, "relu": RAMP})
    npy_folder(tmp_path / "out", {"conv": RAMP * 1.25, "relu": RAMP + 0.01})
    return tmp_path


def test_every_option_has_a_flag():
    assert {parameter.name for parameter in command.params} >= set(CompareOptions.model_fields)


def test_a_mismatch_exits_1_and_names_its_cause(folder):
    done = mlbench("compare", "golden", "out", cwd=folder)
    assert done.returncode == 1
    assert done.stdout.startswith(
        "FAILED first divergence at conv: every value is scaled by 1.25\n"
    )
    assert "it would pass with max_err: 0.21" in done.stdout
    assert mlbench("compare", "golden", "out", "-s", "-e", "0.21", cwd=folder).returncode == 0


def test_json_is_what_python_callers_get_and_reports_are_written(folder):
    flags = ["--json", "--junit", "r/junit.xml", "--html", "r/report.html"]
    done = mlbench("compare", "golden", "out", *flags, cwd=folder)
    found = compare(folder / "golden", folder / "out")
    assert json.loads(done.stdout) == json.loads(found.model_dump_json())
    assert found.first_divergence == "conv.npy"
    assert JUnitXml.fromfile(str(folder / "r/junit.xml")).failures == 1
    assert "<html" in (folder / "r/report.html").read_text(encoding="utf-8")


def test_flags_reach_the_comparison(folder):
    flags = ["--per-tensor", "c*:min-cosine=0.99", "--pair", "relu=conv.npy", "--pair", "conv=relu"]
    assert mlbench("compare", "golden", "out", *flags, "--atol", "0.6", cwd=folder).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["golden", "absent"], "absent: no such file"),
        (["golden/conv.npy", "empty.npy"], "empty.npy: the file is empty"),
        (["golden", "out", "-e", "nan"], "finite number"),
        (["golden", "out", "--min-cosine", "99"], "less than or equal to 1"),
        (["golden", "out", "--pair", "conv=conv", "--pair", "conv=relu"], "two partners"),
        (["golden", "out", "--per-tensor", "atol=1"], "PATTERN:KEY=VALUE"),
    ],
)
def test_bad_input_exits_2(folder, arguments, words):
    (folder / "empty.npy").touch()
    done = mlbench("compare", *arguments, cwd=folder)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_tensors_name_stays_text(tmp_path):
    name = "x\n::error::\x1b[31m##[group]"
    np.savez(tmp_path / "a.npz", **{"first": RAMP, name: RAMP})
    np.savez(tmp_path / "b.npz", **{"first": -RAMP, name: -RAMP})
    text = mlbench("compare", "a.npz", "b.npz", cwd=tmp_path).stdout
    assert "::error::" in text
    assert not any(part in text for part in ("\n::", "\x1b", "##["))


def test_a_plain_comparison_that_passes_loads_no_slow_module(folder):
    arguments = [sys.executable, "-X", "importtime", "-m", "mlbench", "compare", "golden", "golden"]
    arguments += ["-e", "1e-4", "--atol", "0.001", "--strict"]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True)
    assert "numpy" in done.stderr
    assert not any(name in done.stderr for name in ("pydantic", "ml_dtypes", "importlib.metadata"))
