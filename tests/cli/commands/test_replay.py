import json

import mlbench as api
import numpy as np
import pytest
from click.testing import CliRunner
from junitparser import JUnitXml
from mlbench.base.extensions import extras
from mlbench.cli.main import cli

from tests.support import mlbench
from tests.tensors.replay.models import CNN


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CNN.save(tmp_path)
    np.savez("in", **CNN.inputs)
    np.savez("sound", **CNN.dump("fp16"))
    np.savez("faulty", **CNN.changed(w4=CNN.weights["w4"] * np.float32(1.03)).dump("fp16"))
    return tmp_path


def replay(dump, *flags):
    return CliRunner().invoke(cli, ["replay", "model.onnx", dump, "--inputs", "in.npz", *flags])


def test_a_faulty_dump_exits_1_with_its_culprit_in_every_report(files):
    flags = ["--reproducer", "bugs", "--junit", "j.xml", "--html", "r.html"]
    done = mlbench("replay", "model.onnx", "faulty.npz", "--inputs", "in.npz", *flags)
    assert done.returncode == 1
    assert done.stdout.startswith("FAILED narrow (Conv) is wrong on the inputs that it was given\n")
    assert "times the error that float16 explains; every value is scaled by 1.0" in done.stdout
    assert (files / "bugs/narrow/test_data_set_0/input_0.pb").exists()
    assert JUnitXml.fromfile("j.xml").failures == 1
    assert "narrow" in (files / "j.xml").read_text()
    assert (files / "r.html").read_text().lower().startswith("<!doctype html")


def test_the_json_is_what_the_function_returns(files):
    done = replay("sound.npz", "--json")
    result = api.replay("model.onnx", "sound.npz", inputs="in.npz")
    assert (done.exit_code, json.loads(done.stdout)) == (0, result)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert (result["precision"], result["judged"], result["culprits"]) == ("fp16", 14, [])


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--precision", "fp32"], 1),
        (["--min-compared", "100%"], 0),
        (["--min-compared", "100%", "--ignore", "stem*"], 1),
        (["--end-to-end", "min-cosine=0.99"], 0),
        (["--end-to-end", "min_snr_db=200"], 1),
        (["--pair", "gate=gated"], 1),
        (["--end-to-end", "0.99"], 2),
    ],
)
def test_each_flag_reaches_the_verdict(files, flags, code):
    done = replay("sound.npz", *flags)
    assert (done.exit_code, type(done.exception)) == (code, SystemExit if code else type(None))


def test_a_dump_in_the_place_of_the_model_is_bad_input(files):
    with pytest.raises(api.InputError, match="before the dump"):
        api.replay("sound.npz", "model.onnx")


def test_without_the_extra_one_line_says_what_to_install(files, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    error = replay("sound.npz").exception
    assert (error.exit_code, str(error).count("\n")) == (2, 0)
    assert "pip install '.[replay]'" in str(error)
