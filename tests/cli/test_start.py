import errno
import os
import re
import signal
import subprocess
import sys
from types import FunctionType
from typing import get_origin

import mlbench as public
import numpy as np
import pytest
from click.testing import CliRunner
from mlbench.cli.main import COMMANDS, cli, main

from tests.running import write_manifest
from tests.support import PROJECT, mlbench

HEAVY = {"numpy", "adbutils", "paramiko", "httpx", "rich", "ml_dtypes"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example_and_a_place_in_the_docs(name):
    shown = CliRunner().invoke(cli, [name, "--help"]).output
    assert f"mlbench {name}" in shown.partition("Example")[2]
    assert f"mlbench {name}" in (PROJECT / "docs/commands.md").read_text("utf-8")


@pytest.mark.parametrize("arguments", [["--help"], ["validate", "--lab", "lab.yml"], ["plan"]])
def test_help_and_validate_import_no_heavy_library(tmp_path, arguments):
    for name in ("mlbench.yml", "lab.yml"):
        (tmp_path / name).write_bytes((PROJECT / "tests/fixtures/v1" / name).read_bytes())
    done = mlbench(*arguments, cwd=tmp_path, env={"PYTHONVERBOSE": "1"})
    imported = {line.split("'")[1] for line in done.stderr.splitlines() if line[:8] == "import '"}
    assert "click" in imported
    assert not imported & HEAVY


def test_comparing_npy_files_loads_no_runtime(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(3))
    done = mlbench("compare", "a.npy", "a.npy", cwd=tmp_path, env={"PYTHONVERBOSE": "1"})
    assert done.returncode == 0
    assert set(re.findall(r"import 'mlbench\.runtimes\.(\w+)", done.stderr)) == {"table"}


def test_a_program_that_imports_the_models_gets_their_descriptions():
    code = "from mlbench import HostSpec; print(HostSpec.model_fields['min_free'].description)"
    assert "must be free" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_shell_completes_commands_and_flags():
    script = f"""
        mlbench() {{ "{sys.executable}" -m mlbench "$@"; }}
        for line in "val" "run --rer"; do
          COMP_WORDS="mlbench $line" COMP_CWORD=$(wc -w <<<"$line") \\
            _MLBENCH_COMPLETE=bash_complete mlbench
        done
        source <(mlbench completion bash) && complete -p mlbench
    """
    shown = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split(
        "\n"
    )
    assert shown[:2] == ["plain,validate", "plain,--rerun-failed"]
    assert shown[2].startswith("complete ")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["rum"], 'Did you mean "run"'),
        (["run", "absent.yml"], "No such file"),
        (["run", "--shard", "0/2"], "I from 1 to N"),
        (["run", "--lab", "absent.yml"], "No such file"),
        (["run", "--out", "mlbench.yml"], "mlbench.yml"),
        (["run", "-k", "nothing"], "matches no case"),
        (["run", "--rerun-failed"], "mlbench-results"),
    ],
)
def test_bad_arguments_exit_2_and_write_nothing(tmp_path, arguments, said):
    write_manifest(tmp_path, "a: {run: 'true'}")
    done = mlbench(*arguments, cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr
    assert os.listdir(tmp_path) == ["mlbench.yml"]


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (KeyboardInterrupt(), "cancelled"),
        (OSError(errno.ENOSPC, "No space left on device"), "No space left"),
        (ZeroDivisionError(), "a fault in mlbench"),
    ],
)
def test_only_the_model_gives_exit_1(monkeypatch, capsys, error, said):
    def break_down(path):
        raise error

    monkeypatch.setattr("mlbench.cli.commands.plan.find_manifest", break_down)
    monkeypatch.setattr(sys, "argv", ["mlbench", "plan"])
    monkeypatch.setattr("gc.set_threshold", lambda count: None)  # this process is pytest's
    monkeypatch.setattr("mlbench.base.descriptions.wanted", True)
    with pytest.raises(SystemExit) as left:
        main()
    assert (left.value.code, said in capsys.readouterr().err) == (3, True)


@pytest.mark.parametrize("name", public.__all__)
def test_every_public_name_exists_and_is_documented(name):
    value = getattr(public, name)
    if isinstance(value, FunctionType) or (isinstance(value, type) and not get_origin(value)):
        assert value.__name__ == name  # a mapping or an alias has no name of its own
    pages = (PROJECT / f"docs/{page}.md" for page in ("python", "plug-ins"))
    assert any(f"`{name}" in page.read_text("utf-8") for page in pages)


def test_a_command_does_not_inherit_the_signals_that_a_background_run_ignores(tmp_path):
    (tmp_path / "mlbench.yml").write_text("version: 1\nstages: {s: {run: kill -INT $$}}")
    done = mlbench(
        "run", cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
    )
    assert "SIGINT" in done.stdout
