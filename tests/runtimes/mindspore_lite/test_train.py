import json
import platform
import shutil
import struct
import sys
from collections import Counter

import pytest

from tests.runtimes.mindspore_lite.lite_release import (
    OUTPUT,
    add_model,
    build_tree,
    libcxx_of,
    mindir,
    pack,
)
from tests.support import PROJECT, cases_of, mlbench, require, shared_data, write

TARGETS = ("x86", "arm64", "arm32")
LIBCXX = {"arm64": "libc++_shared.so", "arm32": "arm32/libc++_shared.so"}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Builds each unpacked release once."""
    require(platform.machine() == "x86_64", "an x86 host")
    folder = tmp_path_factory.mktemp("trees")

    def built(target, later=False):
        path = folder / f"{target}-{later}"
        return path if path.exists() else build_tree(path, target, later)

    return built


def train(folder, lines, *options, stage=None, env=None, **parameters):
    write(folder / "models_ms_train.cfg", lines)
    given = {"release": "release/", "models": "models_train/", "targets": ["x86"]} | parameters
    keys = {"uses": "mindspore-lite/train", "with": given} | (stage or {})
    write(folder / "mlbench.yml", json.dumps({"version": 1, "stages": {"train": keys}}))
    return mlbench(*(options or ["run"]), cwd=folder, env=env)


def run_of(folder, model, target="x86"):
    return cases_of(folder)[f"train/run[model={model},target={target}]"]


def log_of(folder, case):
    return (folder / "mlbench-results" / case["dir"] / "log.txt").read_text()


def metrics_of(case):
    return {metric["name"]: metric["value"] for metric in case["metrics"]}


@pytest.fixture
def example(tmp_path, tree, lab):
    """The example, with a release and six sound models, on phones that have the C++ library."""
    folder = shutil.copytree(PROJECT / "examples/mindspore-lite-train", tmp_path / "my example")
    for target in TARGETS:
        pack(tree(target), folder / "release", target)
    for name in ("lenet", "nin", "mobilenetv2", "resnet", "effnet", "densenet"):
        add_model(folder / "models_train", name)
    for phone in lab.phones:
        for target, name in LIBCXX.items():
            file = lab.put(phone, f"/data/local/tmp/{name}", "")
            shutil.copyfile(libcxx_of(tree(target)), file)
    return folder


@pytest.mark.lab
def test_the_example_trains_six_models_on_x86_and_two_phones(example, lab):
    done = mlbench("run", cwd=example)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = cases_of(example).values()
    assert Counter((case["stage"], case["status"]) for case in cases) == {
        ("train/unpack", "passed"): 3,
        ("train/convert", "passed"): 6,
        ("train/run", "passed"): 17,
        ("train/run", "skipped"): 1,
    }
    assert {case["device"] for case in cases} >= {"host", *map(lab.serial, lab.phones[:2])}
    assert "cfg:7 marks it noarm32" in run_of(example, "densenet", "arm32")["message"]
    quantized = run_of(example, "resnet_quant", "arm32")
    assert metrics_of(quantized) == pytest.approx(
        {"mean_bias_percent": 1, "epoch_ms": 1.5, "prepare_ms": 0}, rel=1e-4
    )
    assert "is too big" in log_of(example, quantized)
    assert (
        "--modelFile=resnet_train_quant.ms --inDataFile=input_output/resnet_input "
        "--expectedDataFile=input_output/resnet_output --epochs=1 --numThreads=2 "
        "--accuracyThreshold=2 --inferenceFile=resnet_train_quant_infer "
        "--exportFile=resnet_train_quant_tod\n"
    ) in log_of(example, quantized)


@pytest.mark.lab
def test_a_conversion_a_limit_and_a_library_each_give_their_own_cause(example, tree, lab):
    add_model(example / "models_train", "nin", habit="u")
    add_model(example / "models_train", "lenet", expected=[value * 1.25 for value in OUTPUT])
    pack(tree("arm32"), example / "release", "arm32", without=["libhiai_ir.so"])
    assert mlbench("run", cwd=example).returncode == 1
    converted = cases_of(example)["train/convert[file=nin_train]"]
    assert "-300 Failed to find operator" in converted["message"]
    assert {run_of(example, "nin", target)["status"] for target in TARGETS} == {"skipped"}
    for target in ("x86", "arm64"):
        assert "mean bias 20% (limit 0.5%)" in run_of(example, "lenet", target)["message"]
        assert run_of(example, "densenet", target)["status"] == "passed"
    lacking = run_of(example, "mobilenetv2", "arm32")
    assert (lacking["status"], "libhiai_ir.so" in lacking["message"]) == ("failed", True)


@pytest.mark.lab
def test_a_missing_or_wrong_cxx_library_is_a_lab_error_unless_one_is_given(tmp_path, tree, lab):
    for target in ("x86", "arm64"):
        pack(tree(target), tmp_path / "release", target)
    add_model(tmp_path / "models_train", "lenet")
    keys = {"targets": "arm64", "stage": {"device": lab.serial("phone1")}}
    assert train(tmp_path, "lenet fp16", **keys).returncode == 3
    case = run_of(tmp_path, "lenet_fp16", "arm64")
    assert "lacks the shared library /data/local/tmp/libc++_shared.so" in case["message"]
    of_arm32 = libcxx_of(tree("arm32"))
    shutil.copyfile(of_arm32, lab.put("phone1", "/data/local/tmp/libc++_shared.so", ""))
    assert train(tmp_path, "lenet fp16", **keys).returncode == 3
    libcxx = {"arm64": str(libcxx_of(tree("arm64")))}
    assert train(tmp_path, "lenet fp16", libcxx=libcxx, **keys).returncode == 0
    assert "--enableFp16=true" in log_of(tmp_path, run_of(tmp_path, "lenet_fp16", "arm64"))


def test_the_later_forms_run_with_a_later_release(tmp_path, tree):
    pack(tree("x86", later=True), tmp_path / "release", "x86", version="1.6.1")
    models = tmp_path / "models_train"
    add_model(models, "lenet")
    add_model(models, "emnist", files=("head", "bb"))
    add_model(models, "net", files=("expr_fwd",), data="net_expr")
    lines = """
        lenet 3 weight_quant
        lenet vb loss_name Mul-op$2 inputShapes 16,10:16,1 someday
        lenet fp16 2
        emnist transfer
        net expression
        train_lenet code_example
        """
    done = train(tmp_path, lines, epochs=3, threads=4)
    assert done.returncode == 0, done.stdout + done.stderr
    flags = {
        "lenet_quant": "--epochs=3 --numThreads=4 --accuracyThreshold=3 ",
        "lenet_vb": "--virtualBatch=true --lossName=Mul-op$2 --inputShapes=16,10:16,1",
        "emnist_transfer": "--bbModelFile=emnist_bb.ms",
        "net_expr": "--unifiedApi=true",
    }
    for model, text in flags.items():
        assert text in log_of(tmp_path, run_of(tmp_path, model))
    assert metrics_of(run_of(tmp_path, "lenet_quant"))["mean_bias_percent"] > 0.9
    assert 'models_ms_train.cfg:2: "someday" is no option' in done.stdout
    cases = cases_of(tmp_path)
    assert cases["train/code-example[program=train_lenet]"]["status"] == "skipped"
    assert not any("fp16" in name for name in cases)


def test_silence_a_crash_and_a_flag_that_the_release_lacks_are_no_pass(tmp_path, tree):
    pack(tree("x86"), tmp_path / "release", "x86")
    for name, habit in (("quiet", "s"), ("crash", "c"), ("lenet", " ")):
        add_model(tmp_path / "models_train", name, habit)
    assert train(tmp_path, "quiet\ncrash\nlenet vb").returncode == 1
    assert "printed no success line" in run_of(tmp_path, "quiet")["message"]
    assert "SIGABRT" in run_of(tmp_path, "crash")["message"]
    assert "does not know a flag: virtualBatch" in run_of(tmp_path, "lenet_vb")["message"]


def test_fail_fast_stops_everything_after_a_failed_conversion(tmp_path, tree):
    pack(tree("x86"), tmp_path / "release", "x86")
    for name, habit in (("bad", "u"), ("good", " ")):
        add_model(tmp_path / "models_train", name, habit)
    assert train(tmp_path, "bad\ngood", "run", "--fail-fast", "--jobs", "1").returncode == 1
    assert run_of(tmp_path, "good")["status"] == "skipped"


def test_a_damaged_release_is_named_as_the_cause(tmp_path):
    write(tmp_path / "release/ubuntu_x86/mindspore-lite-1.2.0-train-linux-x64.tar.gz", "<html>")
    add_model(tmp_path / "models_train", "lenet")
    assert train(tmp_path, "lenet").returncode == 1
    assert "not a whole .tar.gz" in cases_of(tmp_path)["train/unpack[target=x86]"]["message"]


def test_a_memory_error_under_valgrind_fails_the_case(tmp_path, tree):
    require(shutil.which("valgrind"), "valgrind")
    pack(tree("x86"), tmp_path / "release", "x86")
    for name, habit in (("clean", " "), ("overrun", "l")):
        add_model(tmp_path / "models_train", name, habit)
    assert train(tmp_path, "clean\noverrun", valgrind=True).returncode == 1
    assert run_of(tmp_path, "clean")["status"] == "passed"
    message = run_of(tmp_path, "overrun")["message"]
    assert "1 memory error: Invalid write of size 1 in main (benchmark_train.c" in message


def test_a_host_without_valgrind_is_a_lab_error(tmp_path, tree):
    pack(tree("x86"), tmp_path / "release", "x86")
    add_model(tmp_path / "models_train", "lenet")
    stage = {"env": {"PATH": str(tmp_path / "no programs")}}
    assert train(tmp_path, "lenet", stage=stage, valgrind=True).returncode == 3
    assert run_of(tmp_path, "lenet")["message"] == "the device lacks valgrind."


def test_a_host_without_the_python_for_export_is_a_lab_error(tmp_path, tree):
    pack(tree("x86"), tmp_path / "release", "x86")
    write(tmp_path / "models_train/lenet_train_export.py", "")
    export = {"python": ["python0", "-u"], "model_zoo": "/zoo"}
    assert train(tmp_path, "lenet", export=export).returncode == 3
    assert (
        cases_of(tmp_path)["train/export[script=lenet]"]["message"] == "the device lacks python0."
    )


def test_export_makes_the_model_and_its_data_and_no_stale_model_passes(tmp_path, tree):
    pack(tree("x86"), tmp_path / "release", "x86")
    models = tmp_path / "models_train"
    add_model(models, "stale")
    write(models / "stale_train_export.py", "")
    write(models / "common.py", f"MODEL = {mindir()!r}")
    write(
        models / "lenet_train_export.py",
        """
        import os, sys
        from pathlib import Path
        from common import MODEL
        print("epochs", sys.argv[1], "zoo", os.environ["CLOUD_MODEL_ZOO"])
        Path("mindir/lenet_train.mindir").write_bytes(MODEL)
        Path("lenet_input1.bin").write_bytes(bytes(8))
        Path("input_output/lenet_output1.bin").write_bytes(MODEL[8:])
        """,
    )
    lines, export = "lenet\nlenet weight_quant 2\nstale", {"python": sys.executable}
    assert "CLOUD_MODEL_ZOO" in train(tmp_path, lines, export=export).stderr
    train(tmp_path, lines, export=export, epochs=2, env={"CLOUD_MODEL_ZOO": "/zoo"})
    cases = cases_of(tmp_path)
    assert "epochs 2 zoo /zoo" in log_of(tmp_path, cases["train/export[script=lenet]"])
    assert [run_of(tmp_path, m)["status"] for m in ("lenet", "lenet_quant")] == ["passed"] * 2
    assert "stale_train.mindir" in cases["train/export[script=stale]"]["message"]


def test_export_runs_in_a_container(tmp_path, tree, podman):
    pack(tree("x86"), tmp_path / "release", "x86")
    add_model(tmp_path / "zoo", "lenet")
    (tmp_path / "zoo").chmod(0o755)
    # The image has no Python, so this script is for its shell.
    write(tmp_path / "models_train/lenet_train_export.py", 'cp -r "$CLOUD_MODEL_ZOO"/* .')
    entry = podman.entry(volumes="zoo:/zoo:ro")
    write(tmp_path / "lab.yml", json.dumps({"version": 1, "devices": {"exporter": entry}}))
    export = {"device": "exporter", "model_zoo": "/zoo", "python": "sh"}
    done = train(tmp_path, "lenet", "run", "--lab", "lab.yml", export=export)
    assert done.returncode == 0, done.stdout + done.stderr
    assert cases_of(tmp_path)["train/export[script=lenet]"]["device"] == "exporter"
    assert run_of(tmp_path, "lenet")["status"] == "passed"


def test_an_earlier_stage_can_make_the_release_and_the_stage_can_gate_the_speed(tmp_path, tree):
    pack(tree("x86"), tmp_path / "made", "x86")
    add_model(tmp_path / "models_train", "lenet")
    write(tmp_path / "models_ms_train.cfg", "lenet")
    write(
        tmp_path / "mlbench.yml",
        """
        version: 1
        stages:
          build: {push: made/ubuntu_x86, run: "true", pull: ubuntu_x86}
          train:
            needs: build
            uses: mindspore-lite/train
            with: {release: "${{ needs.build.dir }}", models: models_train, targets: x86}
            repeat: 2
            metrics: {epoch_ms: {runtime: mindspore-lite, max: 1}}
        """,
    )
    assert mlbench("run", cwd=tmp_path).returncode == 1
    (gated,) = (m for m in run_of(tmp_path, "lenet")["metrics"] if m["name"] == "epoch_ms")
    assert (gated["status"], gated["samples"]) == ("failed", [1.5, 1.5])


def test_missing_files_are_refused_before_anything_runs(tmp_path):
    done = train(tmp_path, "lenet")
    assert done.returncode == 2
    for name in ("ubuntu_x86/mindspore-lite-", "lenet_train.mindir", "lenet_input*.bin"):
        assert name in done.stderr


def test_a_list_without_entries_is_a_skipped_run(tmp_path):
    assert train(tmp_path, "#lenet\n#LAST").returncode == 0
    assert "has no model to train" in cases_of(tmp_path)["train"]["message"]


def test_each_line_plans_a_run_on_the_targets_that_it_fits(tmp_path):
    lines = "lenet\nlenet\nlenet fp16 2\nnin noarm32 weight_quant\n#old\ndemo code_example"
    done = train(tmp_path, lines, "plan", targets=TARGETS)
    ids = {line.split()[0] for line in done.stdout.splitlines() if line.startswith("train/run[")}
    fits = {"lenet": TARGETS, "lenet_fp16": ["arm64"], "nin_quant": TARGETS}
    assert ids == {f"train/run[model={m},target={t}]" for m in fits for t in fits[m]}


def test_a_lines_own_limit_decides_its_run(tmp_path, tree):
    pack(tree("x86"), tmp_path / "release", "x86")
    add_model(tmp_path / "models_train", "net", output=[value * 1.002 for value in OUTPUT])
    train(tmp_path, "net 0.5\nnet 0.01")
    assert metrics_of(run_of(tmp_path, "net"))["mean_bias_percent"] == pytest.approx(0.2, rel=1e-3)
    assert [run_of(tmp_path, name)["status"] for name in ("net", "net~2")] == ["passed", "failed"]


@pytest.mark.parametrize("name", ["all_commented", "names_only", "keywords"])
def test_the_real_lists_plan_their_expected_runs(tmp_path, name):
    key = f"cfg/models_ms_train.{name}.cfg"
    expected = json.loads(shared_data("mindspore/expected.json").read_text())[key]
    listed = str(shared_data(f"mindspore/{key}"))
    done = train(tmp_path, "", "plan", list=listed, targets=TARGETS)
    assert done.returncode == 0, done.stderr
    ids = [line.split()[0] for line in done.stdout.splitlines() if line.startswith("train/run[")]
    counts = {target: sum(f"target={target}]" in name for name in ids) for target in TARGETS}
    assert counts == expected["benchmark_runs"]


def test_real_outputs_give_their_expected_mean_bias(tmp_path, tree):
    """The figure is the stand-in's; this holds it, and the limit's way to it, to real tensors."""
    pack(tree("x86"), tmp_path / "release", "x86")
    expected = json.loads(shared_data("mindspore/expected.json").read_text())

    def values(name):
        return struct.unpack("<8f", shared_data(f"mindspore/lite/{name}1.bin").read_bytes())

    names = ("tiny_actual", "tiny_fp16_actual")
    for name in names:
        add_model(tmp_path / "models_train", name, " ", values(name), values("tiny_output"))
    train(tmp_path, "".join(f"{name} 0.5\n{name} 0.01\n" for name in names))
    for name in names:
        wanted, loose = expected[f"lite/{name}1.bin"], run_of(tmp_path, name)
        assert round(metrics_of(loose)["mean_bias_percent"], 4) == wanted["mean_bias_percent"]
        assert (loose["status"] == "passed") == wanted["passes_limit_0.5"]
        assert (run_of(tmp_path, f"{name}~2")["status"] == "passed") == wanted["passes_limit_0.01"]
