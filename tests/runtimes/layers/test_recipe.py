"""The steps that all layer recipes share, on a runtime from outside."""

import mlbench
import numpy as np
import onnx
import pytest
from mlbench.manifest.recipe import RECIPES

from tests.file_server import serving
from tests.runtimes.layers import outside
from tests.runtimes.layers.subjects import run_stages
from tests.support import PROJECT, write

pytestmark = pytest.mark.together

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
net (float[1, 64] x) => (float[1, 64] y) { twice = Add(x, x)  y = Relu(twice) }
"""
ZEROS = "head -c 256 /dev/zero | tee"
X = np.linspace(-1, 1, 64, dtype="f4")[None]


def stage(mischief="", when="dump", **more):
    script = f'[ "$1" != {when} ] || {{ {mischief or ":"}; }}'
    given = {"model": "it's a net.onnx", "tool": "tool.sh", "runs": 0, "args": [script]}
    return {"uses": "outside/layers", "with": given | more}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "it's a net.onnx")
    write(folder / "tool.sh", outside.TOOL)  # not executable, as after a download by hand
    np.savez(folder / "in.npz", x=X)
    np.savez(folder / "saved.npz", twice=2 * X, y=2 * X.clip(0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RECIPES.built_in, "outside/layers", f"{outside.__name__}:OutsideLayers")
        patch.setenv("PYTHONPATH", str(PROJECT))
        patch.setenv("MLBENCH_CACHE_DIR", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="module")
def cases(folder):
    some = {"mischief": "echo cpu 'took' some", "backend": "npu"}
    saved = {"reference": "saved.npz", "inputs": "in.npz"}
    with serving() as server:
        download = server.offer("outside_run", outside.TOOL.encode())
        download["url"] += "?signature=s3cret"
        stages = {
            "gated": stage(runs=5, latency={"max": 2}, tool=download) | {"repeat": 3},
            "zeros": stage(f"{ZEROS} layers/x.bin layers/twice.bin >layers/y.bin"),
            "short": stage("cp short-index.json layers/tensor-index.json"),
            "fused": stage(
                f"cp outputs-index.json outputs/tensor-index.json; {ZEROS} >outputs/y.bin",
                "outputs",
            ),
            "crash": stage("exit 7"),
            "partial": stage(**some, allow_fallback="partial"),
            "whole": stage("echo cpu 'took' all", backend="npu", allow_fallback="partial"),
            "timed": stage(**some, when="time", runs=1),
            "saved": stage(**saved),
            "saved-wrong": stage(f"{ZEROS} >layers/y.bin", **saved),
            "no-input": stage(inputs={"z": "in.npz"}),
        }
        return run_stages(folder, stages)


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("gated/layers", "passed", ""),
        ("gated/time", "failed", "latency_ms"),
        ("zeros/layers", "failed", 'ran on other values of "x"'),
        ("short/layers", "failed", "outputs: y"),
        ("fused/layers", "failed", "with all fusions"),
        ("crash/layers", "failed", "code 7"),
        ("partial/layers", "passed", ""),
        ("whole/layers", "failed", "npu: all fell back"),
        ("timed/layers", "passed", ""),
        ("timed/time", "failed", "npu: some fell back"),
        ("saved/layers", "passed", ""),
        ("saved-wrong/layers", "failed", "y"),
        ("no-input/prepare", "failed", 'the reference has no input "z"'),
    ],
)
def test_a_step_passes_only_with_proof(cases, case, status, words):
    assert (cases[case].status, words in cases[case].message) == (status, True), cases[case].message


def test_only_the_timed_run_is_repeated(cases):
    assert cases["gated/time"].metrics[0].samples == [2.5] * 3
    assert not cases["gated/layers"].metrics


def test_an_allowed_fallback_is_still_told(cases):
    assert "on npu and the CPU" in cases["partial/layers"].checks[0].message


def test_the_query_of_a_download_is_written_nowhere(cases, folder):
    files = [path for path in (folder / "out").rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if b"s3cret" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"model": "tool.sh"}, "nothing to judge tool.sh against"),
        ({"reference": "saved.npz"}, "Give the files of the inputs"),
        ({"reference": "gone.onnx"}, '"gone.onnx", which does not exist'),
        ({"inputs": "gone.npy"}, '"gone.npy", which does not exist'),
        ({"tool": "gone"}, '"gone" does not exist'),
        ({"tool": "https://example.org/tool"}, "sha256"),
        ({"compare": {"max_err": 1}}, "takes no `compare`"),
        ({"replay": {"actual": "x"}}, "the recipe sets `actual`"),
        ({"replay": {"precison": "fp16"}}, 'Did you mean "precision"'),
        ({"latency": {"max": 1}}, "`runs` is 0"),
        ({"latency": {"mx": 1}, "runs": 1}, 'Did you mean "max"'),
    ],
)
def test_a_mistake_is_refused_before_any_device_is_used(folder, more, words):
    with pytest.raises(mlbench.InputError, match=words):
        run_stages(folder, {"net": stage(**more)})
