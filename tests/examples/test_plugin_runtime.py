"""A package outside mlbench adds a whole runtime with one entry point."""

import ast
import json
import shutil

import mlbench as public
import pytest

from tests.support import PROJECT, cases_of, mlbench, plug_in_environment, write

pytestmark = pytest.mark.together

EXAMPLE = PROJECT / "examples/plugin"
MANIFEST = """
    version: 1
    stages:
      poly:
        matrix: {model: [rounded, wrong, broken]}
        uses: poly/compare-steps
        with: {expected: cubic.poly, actual: "${{ matrix.model }}.poly"}
        metrics: {speed: {runtime: poly}}
    """


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("poly") / "example")


@pytest.fixture(scope="module")
def env(folder):
    entry_points = {"mlbench.runtimes": {"poly": "mlbench_poly:RUNTIME"}}
    return plug_in_environment(folder.parent, EXAMPLE, entry_points)


@pytest.fixture(scope="module")
def cases(folder, env):
    write(folder / "wrong.poly", "2 -4 0.3333333 1")
    write(folder / "broken.poly", "2 three")
    done = mlbench("run", write(folder / "poly.yml", MANIFEST), cwd=folder, env=env)
    assert done.returncode == 1, done.stdout + done.stderr
    return lambda model: cases_of(folder)[f"poly/actual[model={model}]"]


def test_its_recipe_dump_format_and_parser_judge_a_sound_model(cases):
    assert cases("rounded")["status"] == "passed"
    assert cases("rounded")["metrics"][0]["value"] > 0


def test_its_graph_names_the_operator(cases):
    assert cases("wrong")["message"].startswith("first divergence at step2 (MultiplyAdd)")


def test_its_known_error_names_the_cause(cases):
    assert cases("broken")["message"] == "the model holds three, which is no number."


def test_its_command_runs(folder, env):
    assert mlbench("poly-degree", "cubic.poly", cwd=folder, env=env).stdout == "3\n"


def test_compare_passes_over_its_models_and_every_other_runtimes(tmp_path, env):
    models = [f"net.{suffix}" for suffix in ("gguf", "mindir", "mnn", "onnx", "poly", "PTE")]
    for name in (*models, "out.txt"):
        write(tmp_path / "golden" / name, "1 2 3")
    write(tmp_path / "out/out.txt", "1 2 3")
    done = mlbench("compare", "golden", "out", "--json", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [tensor["name"] for tensor in json.loads(done.stdout)["tensors"]] == ["out"]


@pytest.mark.lab  # `init` asks the adb server, which must be the lab's own
def test_init_finds_its_tool_and_its_models(tmp_path, env, lab):
    for name in ("poly_run", "cubic.poly"):
        shutil.copy(EXAMPLE / name, tmp_path)
    assert "1 model and 1 benchmark tool" in mlbench("init", cwd=tmp_path, env=env).stdout
    assert mlbench("run", "-k", "poly-host", cwd=tmp_path, env=env).returncode == 0


def test_a_runtime_that_does_not_load_is_named(tmp_path):
    env = plug_in_environment(tmp_path, tmp_path, {"mlbench.runtimes": {"gone": "gone:RUNTIME"}})
    done = mlbench("gone-command", env=env)
    assert (done.returncode, 'plug-in "gone" (gone:RUNTIME) does not' in done.stderr) == (2, True)


@pytest.mark.parametrize("module", sorted(EXAMPLE.glob("*.py")), ids=lambda path: path.name)
def test_the_example_uses_public_names_only(module):
    for node in ast.walk(ast.parse(module.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("mlbench.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "mlbench":
            assert node.module == "mlbench"
            assert {alias.name for alias in node.names} <= set(public.__all__)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "mlbench":
            assert node.attr in public.__all__
