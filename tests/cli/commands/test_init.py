import subprocess

import onnx
import pytest
import yaml

from tests.support import cases_of, mlbench, write

pytestmark = pytest.mark.lab  # `init` asks the adb server, which must be the lab's own


def test_init_writes_a_manifest_that_runs_on_the_host_and_on_a_phone(tmp_path, lab):
    assert mlbench("init", cwd=tmp_path).returncode == 0
    done = mlbench("run", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    host, *phones = (case["device"] for case in cases_of(tmp_path).values())
    assert host == "host"
    assert phones
    assert set(phones) <= set(map(lab.serial, lab.phones))
    assert (tmp_path / "mlbench.yml").read_text().startswith("# yaml-language-server: $schema=")


def test_init_pairs_models_with_the_tools_that_run_them(tmp_path, lab):
    write(tmp_path / "models/my net: ${{ a }}.tflite", "model")
    write(tmp_path / "models/alone.mnn", "model")
    tool = """
        #!/bin/sh
        test "$1" = --graph=model.tflite && test -s model.tflite || exit 1
        echo "Running benchmark for at least 50 iterations"
        echo "count=50 first=1000 curr=1000 min=1000 max=1000 avg=1000 std=0"
        echo "Inference timings in us: Init: 5, First inference: 9, Warmup (avg): 9, Inference (avg): 1000"
        """  # noqa: E501
    write(tmp_path / "build/benchmark_model", tool).chmod(0o755)
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "a.onnx"
    )
    assert "Nothing here can run 1 model" in mlbench("init", cwd=tmp_path).stdout
    done = mlbench("run", cwd=tmp_path)
    stages = {case["stage"]: case for case in cases_of(tmp_path).values()}
    assert done.returncode == 0, done.stdout + done.stderr
    assert stages["litert-host"]["metrics"][0]["value"] == 1
    assert (stages["onnx-loads"]["status"], stages["infer"]["status"]) == ("passed", "skipped")
    assert stages["onnx-layers"]["checks"][-1]["replay"]["judged"] == 1


def test_init_overwrites_nothing(tmp_path, lab):
    mine = [
        write(tmp_path / name, "mine") for name in ("mlbench.yaml", ".github/workflows/mlbench.yml")
    ]
    assert mlbench("init", cwd=tmp_path).stdout.count("Kept") == 2
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert not (tmp_path / "mlbench.yml").exists()


def test_the_workflow_goes_to_the_top_of_the_repository_with_the_least_permissions(tmp_path, lab):
    subprocess.run(["git", "init", "-q", "-b", "trunk", tmp_path], check=True)
    (tmp_path / "ml").mkdir()
    mlbench("init", "--action", "acme/mlbench-action@v1", cwd=tmp_path / "ml")
    workflow = yaml.safe_load((tmp_path / ".github/workflows/mlbench.yml").read_text())
    job = workflow["jobs"]["mlbench"]
    assert (workflow["permissions"], workflow[True]["push"]) == ({}, {"branches": ["trunk"]})
    assert job["permissions"] == {"contents": "read", "checks": "write", "statuses": "write"}
    assert job["steps"][1] == {
        "uses": "acme/mlbench-action@v1",
        "with": {"manifest": "ml/mlbench.yml"},
    }


def test_the_workflow_follows_the_main_branch_and_not_the_topic_branch(tmp_path, lab):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init -b master", "commit --allow-empty -m base", "switch -c add-mlbench"):
        subprocess.run(["git", *who, *words.split()], cwd=tmp_path, check=True, capture_output=True)
    mlbench("init", cwd=tmp_path)
    assert 'branches: ["master"]' in (tmp_path / ".github/workflows/mlbench.yml").read_text()
