"""Faults of the toybox in Android 6 to 12, put back on the lab's newer one.

Each was seen in a build of that release. `LAB_PHONE_BIN` runs any test against such a build.
"""

import os

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.protocol import Push

from tests.lab.rig.devices import on, pull_all, run, tree_of

pytestmark = on("adb", "adb-v1")

FAULTY_TOOLS = {
    "setsid": """
        [ "$1" = -w ] || { toybox setsid "$@" & exit 0; }
        shift; toybox setsid "$@"; exit""",
    "tee": 'exec toybox tee "${@:-/dev/stdout}"',
    "tar": """
        case $1 in *o*) ;; *) echo "tar: chown 0:0: Operation not permitted" >&2; exit 1 ;; esac
        toybox tar "$@" 2>/dev/null; exit 0""",
    "find": 'case $* in *+) exit 0 ;; esac; exec toybox find "$@"',
}


@pytest.fixture
def phone(rig):
    tools = rig.lab.root(rig.name) / "system/bin"
    for name, script in FAULTY_TOOLS.items():
        (tools / name).rename(tools / f"{name}.new")
        (tools / name).write_text(f"#!/system/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    yield rig.connected()
    for name in FAULTY_TOOLS:
        (tools / f"{name}.new").replace(tools / name)


@pytest.fixture
def folder(rig):
    (rig.folder / "many/below").mkdir(parents=True)
    for number in range(40):
        (rig.folder / f"many/below/{number}").write_bytes(os.urandom(5000))
    return Push(rig.folder / "many", "many")


def test_a_command_that_fails_does_not_pass(rig, phone):
    workspace = phone.workspace("codes")
    scripts = {"true": 0, "sleep 0.1; exit 7": 7, "kill -SEGV $$": 139, "kill 0; sleep 5": 143}
    assert {script: run(workspace, script).exit.code for script in scripts} == scripts
    assert run(workspace, f"(env -i {rig.sleep} &); {rig.sleep}", timeout=0.3).exit.timed_out
    rig.await_sleepers(0)


def test_a_folder_goes_there_and_back(rig, phone, folder):
    workspace = phone.workspace("folder")
    workspace.push([folder])
    assert tree_of(pull_all(workspace, rig.folder / "pulled") / "many") == tree_of(folder.source)


def test_a_full_disk_does_not_cut_pushed_files_short_unseen(rig, phone, folder):
    workspace = phone.workspace("full")
    rig.lab.fill(rig.name, 300_000)
    with pytest.raises(LabFault, match="no space left"):
        workspace.push([folder])
