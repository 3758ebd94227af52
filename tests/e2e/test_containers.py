import json
import shlex
import signal
import subprocess

import pytest

from tests.lab.control import wait_until
from tests.support import MLBENCH, cases_of, mlbench, write


def project(folder, entry, stage):
    write(folder / "lab.yml", json.dumps({"version": 1, "devices": {"box": entry}}))
    manifest = {"version": 1, "name": "boxes", "stages": {"job": {"device": "box"} | stage}}
    write(folder / "mlbench.yml", json.dumps(manifest))
    (folder / "shared").mkdir()
    (folder / "shared").chmod(0o777)


def test_a_case_gets_its_image_volumes_variables_and_user_and_no_token(engine, tmp_path):
    entry = engine.entry(volumes="shared:/shared:ro", env={"CARD": "3"}, user="4001")
    run = "cat model /shared/data >out; echo $CARD $FROM_IMAGE $(id -u) $GITHUB_TOKEN >>out"
    project(tmp_path, entry, {"push": "model", "run": run, "pull": "out"})
    write(tmp_path / "model", "weights\n")
    write(tmp_path / "shared/data", "images\n")
    secret = {"GITHUB_TOKEN": "ghs_not_for_a_stage"}
    done = mlbench("run", "--lab", "lab.yml", "--keep", cwd=tmp_path, env=secret)
    assert done.returncode == 0, done.stdout
    pulled = tmp_path / "mlbench-results" / cases_of(tmp_path)["job"]["dir"] / "files/out"
    assert pulled.read_text() == "weights\nimages\n3 yes 4001\n"
    assert engine.containers() == []
    shell = shlex.split(done.stdout[done.stdout.index(f"{engine.name} run") :].splitlines()[0])
    shell.remove("--tty")
    kept = subprocess.run(shell, input="cat model", capture_output=True, text=True)
    assert kept.stdout == "weights\n", kept.stderr


def test_a_timeout_fails_the_case_and_leaves_no_container(engine, tmp_path):
    project(tmp_path, engine.entry(), {"run": "sleep 600", "timeout": 0.5})
    assert mlbench("run", "--lab", "lab.yml", cwd=tmp_path).returncode == 1
    assert engine.containers() == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["cancel", "kill"])
def test_a_run_that_is_ended_leaves_no_container(engine, tmp_path, number):
    project(tmp_path, engine.entry(volumes="shared:/s"), {"run": "touch /s/started; sleep 600"})
    with subprocess.Popen([*MLBENCH, "run", "--lab", "lab.yml"], cwd=tmp_path) as run:
        try:
            wait_until((tmp_path / "shared/started").exists, "the case runs", 90)
        finally:
            run.send_signal(number)
    if number == signal.SIGKILL:
        wait_until(lambda: not engine.containers(), "the container has ended by itself", 90)
    assert engine.containers() == []


def test_a_missing_image_is_an_error_with_the_command_that_gets_it(engine, tmp_path):
    project(tmp_path, engine.entry(image="localhost/absent"), {"run": "true"})
    done = mlbench("run", "--lab", "lab.yml", cwd=tmp_path)
    assert (done.returncode, cases_of(tmp_path)["job"]["status"]) == (3, "error")
    assert f"{engine.name} pull localhost/absent" in done.stdout
