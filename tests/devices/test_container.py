import os
from pathlib import Path

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.container.engine import run_options
from mlbench.devices.container.spec import ContainerSpec
from mlbench.devices.posix.owner import new_session

from tests.devices import test_protocol
from tests.devices.stations import NEVER, connected, ignore, stations_for
from tests.lab.rig.containers import IMAGE
from tests.lab.rig.devices import on


@pytest.mark.parametrize(
    ("engine", "fields", "option"),
    [
        ("docker", {}, f"--user={os.getuid()}:{os.getgid()}"),
        ("docker", {"gpus": "all"}, "--gpus=all"),
        ("docker", {"gpus": "0,2"}, '--gpus="device=0,2"'),
        ("podman", {"gpus": "0,2"}, "--device=nvidia.com/gpu=2"),
        ("docker", {"runtime": "nvidia"}, "--runtime=nvidia"),
        ("docker", {"privileged": True}, "--privileged"),
        ("docker", {"volumes": "~:/home:ro"}, f"--volume={Path.home()}:/home:ro"),
    ],
)
def test_each_engine_gets_its_own_options_and_privilege_only_when_asked(engine, fields, option):
    options = run_options(engine, ContainerSpec(image="x", **fields), Path())
    assert option in options
    assert ("--privileged" in options) == ("privileged" in fields)


@on("container", heavy=["docker"])
def test_a_container_keeps_the_main_promises_of_a_device(rig):
    """With --heavy, each promise gets a container of its own."""
    test_protocol.test_exit_codes_and_signals_come_back_true(rig)
    test_protocol.test_streams_stay_apart_and_binary(rig)
    test_protocol.test_files_of_any_name_go_there_and_back_with_their_modes(rig, 5_000)
    test_protocol.test_children_neither_outlive_nor_delay_a_command(rig)


def test_a_missing_engine_is_a_lab_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LabFault, match="docker or podman was not found"):
        stations_for({"kind": "container", "image": "x"})[0].connect(NEVER, ignore)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"image": "localhost/absent"}, "no-image"),
        ({"volumes": "absent:/data"}, "container"),
        ({"options": ["--device=/dev/absent"]}, "container"),
    ],
)
def test_a_container_that_cannot_start_is_a_lasting_lab_fault(engine, fields, code):
    with pytest.raises(LabFault, match="absent") as caught:
        stations_for(engine.entry(**fields))[0].connect(NEVER, ignore)
    assert (caught.value.code, caught.value.transient) == (code, False)
    assert engine.containers() == []


def test_only_the_containers_of_dead_runs_are_removed(engine):
    alive = f"mlbench-{new_session()}"
    dead = alive.replace(f"-{os.getpid()}-", "-9999999-")
    others = ["mlbench-00000000-9999999-00000000", "mlbench-of-a-person"]
    for name in (dead, alive, *others):
        engine("create", f"--name={name}", IMAGE, "sh")
    with connected(engine.entry()):
        pass
    left = engine.containers()
    engine.remove_all()
    assert set(left) == {alive, *others}
    assert engine("volume", "ls", "--quiet") == ""


def test_a_timeout_replaces_the_container_once_its_files_are_pulled(engine):
    with connected(engine.entry()) as station:
        [before] = engine.containers()
        workspace = station.device.workspace("hang")
        assert workspace.run("touch trace; sleep 600", {}, 0.3, print, print).timed_out
        assert [entry.path for entry in workspace.entries()] == ["trace"]
        workspace.remove()
        assert before not in engine.containers()
        assert station.device.shell("true").code == 0


def test_a_container_that_was_stopped_is_a_lab_fault_and_comes_back(engine):
    with connected(engine.entry()) as station:
        engine.remove_all()
        with pytest.raises(LabFault):
            station.device.shell("true")
        station.recover(NEVER, ignore)
        assert station.device.shell("echo back").stdout == b"back\n"
