import io
import json
import shutil
import struct
import tarfile
from pathlib import Path

import numpy as np
import pytest
from mlbench import InputError, RecipeContext
from mlbench.runtimes.megengine.compare_dumps import CompareDumps, DumpRun

from tests.checks.finished_run import run_check
from tests.support import PROJECT, cases_of, mlbench, shared_data, write

STAND_IN = Path(__file__).parent / "stand_ins/load_and_run"
REFUSED = "[ERR] can not enable CompNodeSeqRecorder"
NOT_STATIC = f"{REFUSED} because var storage not static: "
# The exit code, stderr, and how the message starts.
RECORDINGS = {
    "static": (0, "", "static"),
    "warned": (0, "[WARN] Non-const var shape\nfailed to open the cache", "static"),
    "cond_take": (
        0,
        NOT_STATIC + "{id:40, shape:{}, Float32, owner:take{a,b}{CondTake}, name:o0, d, 1, 1}",
        "dynamic: the output of CondTake (take{a,b})",
    ),
    "slice": (
        0,
        NOT_STATIC + "{id:9, shape:{1,3}, Float32, owner:relu{Elemwise}, name:relu, d, 4, 8}",
        "dynamic: Elemwise (relu) feeds an operator",
    ),
    "alloc": (134, "alloc is disallowed during comp node seq recording", "dynamic: an output"),
    "free": (134, "free is disallowed during comp node seq recording", "dynamic: an output"),
    "synchronized": (
        134,
        "no more tasks should be dispatched after synchronization",
        "dynamic: an output",
    ),
    "nodes": (0, f"{REFUSED} because more than one comp nodes are involved: 2", "undecided: the"),
    "forced": (0, f"{REFUSED} due to force_dynamic_alloc", "undecided: the recorder refused"),
    "parent": (0, f"{REFUSED} because it has parent graph.", "undecided: the recorder refused"),
    "unsupported": (0, f"{REFUSED} on unsupported comp node", "undecided: the recorder refused"),
    "missing": (
        134,
        "failed to open net.mge: No such file or directory",
        "does not load: the file could not be opened",
    ),
    "short": (134, "assertion `nr == size' failed", "does not load: the file is cut short"),
    "garbage": (134, "invalid model format", "does not load: invalid model format"),
    "unread": (134, "read model failed", "does not load: the file could not be read"),
    "unlinked": (
        134,
        'CANNOT LINK EXECUTABLE "./load_and_run": library "libomp.so" not found',
        "undecided: load_and_run was ended by SIGABRT: the shared library libomp.so",
    ),
    "aborted": (134, "terminate called", "undecided: load_and_run was ended by SIGABRT"),
}


def recording(path, code=0, stderr=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{code}\n{stderr}\n")


def example(name, tmp_path, *builds):
    folder = shutil.copytree(PROJECT / "examples" / name, tmp_path / name)
    for build in builds:
        (folder / build).mkdir(parents=True)
        shutil.copy(STAND_IN, folder / build)
    return folder


def check_models(folder, lab, device, *settings):
    lab.write_file(folder / "lab.yml", kirin=lab.entry(device))
    options = [word for one in ("model=models/*.mge", *settings) for word in ("--set", one)]
    done = mlbench("run", "--lab", "lab.yml", *options, cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    return lambda name: cases_of(folder)[f"static[model={name}.mge]"]


@pytest.mark.lab
@pytest.mark.parametrize(("device", "expect"), [("openssh", "static"), ("dropbear", "dynamic")])
def test_each_situation_gets_its_verdict_over_ssh(tmp_path, lab, device, expect):
    folder = example("megengine-static-check", tmp_path, "build")
    for name, (code, stderr, _) in RECORDINGS.items():
        recording(folder / f"models/{name}.mge", code, stderr)
    case_of = check_models(folder, lab, device, f"expect={expect}")
    for name, (_, _, verdict) in RECORDINGS.items():
        case = case_of(name)
        assert case["checks"][0]["message"].startswith(verdict), name
        assert case["status"] == ("passed" if verdict.startswith(expect) else "failed"), name
        cause = "libomp.so was not found" if name == "unlinked" else verdict
        assert case["status"] == "passed" or cause in case["message"], name


@pytest.mark.lab
def test_each_real_log_gets_its_verdict_over_ssh(tmp_path, lab):
    samples = shared_data("megengine/static")
    rows = json.loads((samples / "expected.json").read_text())
    folder = example("megengine-static-check", tmp_path, "build")
    for row in rows:
        stderr = (samples / row["stderr"]).read_text()
        recording(folder / "models" / row["model"], row["exit_status"], stderr)
    case_of = check_models(folder, lab, "openssh")
    for row in rows:
        case = case_of(row["model"].removesuffix(".mge"))
        message = case["checks"][0]["message"]
        assert (case["status"] == "passed") == (row["verdict"] == "static")
        assert message.startswith(f"{row['verdict']}: ")
        assert row.get("operator_in_log", "") in message
        assert ("feeds" in message) == (row.get("operator_in_log") != row.get("dynamic_operator"))


def static_check(folder, *options, model="net.mge", env=None):
    words = ["--model_file", model, "--load_and_run_file", STAND_IN, *options]
    return mlbench("static-check", *words, cwd=folder, env=env)


@pytest.mark.lab
def test_an_unreachable_board_is_a_lab_error_and_not_a_dynamic_model(tmp_path, lab):
    recording(tmp_path / "net.mge")
    lab.write_file(tmp_path / "lab.yml", kirin=lab.entry("openssh", reconnect=0))
    options = ("--device", "kirin", "--lab", "lab.yml")
    assert static_check(tmp_path, *options).returncode == 0
    lab.stop("openssh")
    assert static_check(tmp_path, *options, "--expect", "dynamic").returncode == 3
    assert cases_of(tmp_path)["static-check"]["status"] == "error"


def test_the_command_prints_the_verdict_and_exits_by_it(tmp_path):
    recording(tmp_path / "it's a $net.mge", *RECORDINGS["cond_take"][:2])
    done = static_check(tmp_path, model="it's a $net.mge")
    assert (done.returncode, "CondTake" in done.stdout) == (1, True)
    done = static_check(tmp_path, "--expect", "dynamic", model="it's a $net.mge")
    assert (done.returncode, "CondTake" in done.stdout) == (0, True)
    done = static_check(tmp_path, model="absent.mge")
    assert (done.returncode, "absent.mge" in done.stderr) == (2, True)


def test_the_runners_log_level_does_not_hide_a_dynamic_operator(tmp_path):
    recording(tmp_path / "net.mge", *RECORDINGS["cond_take"][:2])
    done = static_check(tmp_path, env={"RUNTIME_OVERRIDE_LOG_LEVEL": "4"})
    assert (done.returncode, "dynamic: the output of CondTake" in done.stdout) == (1, True)


@pytest.mark.parametrize("name", RECORDINGS)
def test_each_situation_gets_its_verdict(name):
    code, log, verdict = RECORDINGS[name]
    log += "" if code else "\n=== finished test #0"
    result = run_check("load-and-run", {"expect": "static"}, log=log, exit_code=code)
    assert result.message.startswith(verdict)
    assert (result.status == "passed") == (verdict == "static")


def test_an_input_that_the_tool_took_for_numbers_is_named():
    result = run_check(
        "load-and-run", {}, log="parse value failed during pase array", exit_code=134
    )
    assert (result.status, "cannot read its --input" in result.message) == ("failed", True)


@pytest.mark.parametrize("expect", ["static", "dynamic"])
def test_a_silent_log_is_undecided(expect):
    result = run_check("load-and-run", {"expect": expect}, log="")
    assert (result.status, result.message.split(":")[0]) == ("failed", "undecided")


def test_a_program_that_lost_its_mode_still_runs_and_is_left_as_it_was(tmp_path):
    recording(tmp_path / "-net.mge")
    program = shutil.copyfile(STAND_IN, tmp_path / "lar-1.13")
    words = ("--model_file=-net.mge", "--load_and_run_file", program)
    assert mlbench("static-check", *words, cwd=tmp_path).returncode == 0
    assert not program.stat().st_mode & 0o111


def dump(number, name, value):
    title = f"var={{id:{number}, Float32, owner:{name}{{Elemwise}}, name:{name}, slot:0}}".encode()
    return struct.pack("<10I", len(title), 0, 7, 1, *[0] * 6) + title + struct.pack("<f", value)


def model_of_dumps(path, **builds):
    with tarfile.open(path, "w") as tar:
        for build, values in builds.items():
            for number, value in enumerate(values):
                content = dump(number, f"layer{number}", value)
                info = tarfile.TarInfo(f"{build}/{number:06x}")
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))


def compare_builds(folder, build, **more):
    keys = {"model": "*.mge", "load_and_run": str(STAND_IN), "actual": {"args": f"--build={build}"}}
    stage = {"uses": "megengine/compare-dumps", "with": keys | more}
    write(folder / "mlbench.yml", json.dumps({"version": 1, "stages": {"layers": stage}}))
    return mlbench("run", cwd=folder)


def test_two_builds_are_compared_layer_by_layer_for_each_model(tmp_path):
    model_of_dumps(tmp_path / "same.mge", reference=[1, 2, 3], new=[1, 2, 3])
    model_of_dumps(tmp_path / "off.mge", reference=[1, 2, 3], new=[1, 2.5, 3])
    assert compare_builds(tmp_path, "new").returncode == 1
    cases = cases_of(tmp_path)
    assert cases["layers/actual[model=same.mge]"]["status"] == "passed"
    assert "layer1" in cases["layers/actual[model=off.mge]"]["message"]
    assert compare_builds(tmp_path, "new", compare={"max_err": 0.3}).returncode == 0


def test_real_dumps_show_the_layer_whose_weight_was_changed(tmp_path):
    with tarfile.open(tmp_path / "net.mge", "w") as tar:
        for build in ("reference", "perturbed"):
            tar.add(shared_data(f"megengine/net/{build}"), build)
    assert compare_builds(tmp_path, "perturbed").returncode == 1
    assert "conv3" in cases_of(tmp_path)["layers/actual[model=net.mge]"]["message"]


def test_a_changed_weight_is_named_though_it_was_dumped_before_sound_layers(tmp_path):
    def variable(number, name, kind):
        return f"{{id:{number}, Float32, owner:{name}{{{kind}}}, name:{name}, slot:0}}"

    graph = [
        ("w", "SharedDeviceTensor", ()),
        ("data", "Host2DeviceCopy", ()),
        ("relu", "Elemwise", (1,)),
        ("conv", "Convolution", (2, 0)),
    ]
    with tarfile.open(tmp_path / "net.mge", "w") as tar:
        for build, values in (("reference", [2, 1, 1, 2]), ("new", [3, 1, 1, 3])):
            (tmp_path / build).mkdir()
            for number, (name, kind, inputs) in enumerate(graph):
                used = ", ".join(
                    f"{at}={variable(n, *graph[n][:2])}" for at, n in enumerate(inputs)
                )
                title = f"var={variable(number, name, kind)} owner_opr_inputs={used}".encode()
                header = struct.pack("<10I", len(title), 0, 7, 1, *[0] * 6)
                (tmp_path / build / f"{number:06x}").write_bytes(
                    header + title + struct.pack("<f", values[number])
                )
            tar.add(tmp_path / build, build)
    assert compare_builds(tmp_path, "new").returncode == 1
    tensors = cases_of(tmp_path)["layers/actual[model=net.mge]"]["checks"][-1]["comparison"][
        "tensors"
    ]
    assert [(one["name"], one["status"], one["downstream"]) for one in tensors] == [
        ("data", "passed", False),
        ("relu", "passed", False),
        ("w", "failed", False),
        ("conv", "failed", True),
    ]


def pushed_as(folder, file):
    given = {"model": "m", "load_and_run": "l", "actual": {"args": "-x"}, "inputs": {"data": file}}
    steps = CompareDumps.model_validate(given).expand(RecipeContext(folder))
    return steps["actual"]["vars"]["inputs"][0]["to"]


def test_an_input_is_refused_unless_the_tool_knows_its_suffix(tmp_path):
    names = [pushed_as(tmp_path, name) for name in ("a.NPY", "a.json", "a.ppm", "a.pgm")]
    assert names == ["input0.npy", "input0.json", "input0.ppm", "input0.pgm"]
    for name in ("a.bin", "a.npz", "a"):
        with pytest.raises(InputError, match=f"cannot read the input {name}: it takes only .npy"):
            pushed_as(tmp_path, name)


@pytest.mark.parametrize(
    ("array", "advice"),
    [
        (np.zeros(2), 'astype("<f4")'),
        (np.zeros(2, "i8"), 'astype("<i4")'),
        (np.zeros(2, "f2"), 'astype("<f4")'),
        (np.zeros(2, ">i2"), 'astype("<i2")'),
        (np.zeros((2, 3), "f4").T, "ascontiguousarray"),
    ],
)
def test_an_array_that_the_tool_would_misread_is_refused(tmp_path, array, advice):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=r"x\.npy") as refusal:
        pushed_as(tmp_path, "x.npy")
    assert advice in refusal.value.remedy


def test_an_array_that_the_tool_reads_or_that_this_run_makes_anew_is_taken(tmp_path):
    for dtype in ("f4", "i4", "i2", "u2", "i1", "u1"):
        np.save(tmp_path / "x.npy", np.zeros((2, 3), dtype))
        assert pushed_as(tmp_path, "x.npy") == "input0.npy"
    write(tmp_path / "out/results.json", "{}")
    np.save(write(tmp_path / "out/cases/make/x.npy", ""), np.zeros(2))
    assert pushed_as(tmp_path, "out/cases/make/x.npy") == "input0.npy"


def test_no_example_changes_the_layout_on_one_side():
    pages = [PROJECT / "docs/recipes.md", *PROJECT.glob("examples/megengine-*/mlbench.yml")]
    assert not any("args: --enable-nchw" in page.read_text("utf-8") for page in pages)
    assert "nchw" not in DumpRun.model_fields["args"].description


def test_a_run_is_not_compared_with_itself(tmp_path):
    done = compare_builds(tmp_path, "new", actual={})
    assert (done.returncode, "the same run" in done.stderr) == (2, True)


@pytest.mark.lab
def test_the_example_compares_the_host_with_a_board(tmp_path, lab):
    folder = example("megengine-compare-dumps", tmp_path, "build/x86", "build/arm64")
    model_of_dumps(folder / "net.mge", reference=[1, 2])
    write(folder / "input.npy", "")
    lab.write_file(folder / "lab.yml", kirin=lab.entry("dropbear"))
    done = mlbench("run", "--lab", "lab.yml", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [case["device"] for case in cases_of(folder).values()] == ["host", "kirin"]
