"""A daemon that escapes one case reaches no other."""

import os
import signal

import pytest

from tests.devices.test_copy_reuse import digest, on_disk, on_host, settled_file  # noqa: F401
from tests.lab.rig.devices import on, on_every_kind, pull_all, run


@pytest.fixture
def escape(rig):
    """Runs a script in a daemon that has no marker, no session of ours and no parent."""

    def start(workspace, script):
        daemon = f"trap : PIPE; true >away; {script}; exec {rig.sleep}"
        launch = f"(env -i PATH=$PATH setsid sh -c '{daemon}' &)"
        assert run(workspace, f"{launch}; until [ -e away ]; do sleep 0.01; done").exit.code == 0

    yield start
    rig.await_sleepers(1)
    os.kill(rig.sleepers()[0], signal.SIGKILL)


@on_every_kind
def test_its_output_is_in_no_later_log_and_no_pulled_file(rig, escape):
    first, second = rig.device.workspace("first"), rig.device.workspace("second")
    wait = f'until [ -e "{second.path}/go" ]; do sleep 0.02; done'
    escape(first, f'{wait}; echo PASS; echo PASS >&2; true >"{second.path}/said"')
    ran = run(second, "echo own | tee go; until [ -e said ]; do sleep 0.02; done; sleep 0.1")
    assert (ran.stdout, ran.stderr) == (b"own\n", b"")
    assert (pull_all(second, rig.folder / "pulled") / "go").read_text() == "own\n"


@on("adb", "dropbear")
def test_an_input_that_it_holds_open_is_not_handed_on(rig, escape, on_disk):  # noqa: F811
    push = settled_file(rig, "runtime")
    first, second = on_disk.workspace("first"), on_disk.workspace("second")
    first.push([push])
    wait = f"until [ -e {second.path}/go ]; do sleep 0.02; done"
    escape(
        first, f"exec 5<>runtime; true >held; {wait}; echo spoiled >&5; true >{second.path}/said"
    )
    run(first, "until [ -e held ]; do sleep 0.02; done")
    first.remove()
    second.push([push])
    run(second, "true >go; until [ -e said ]; do sleep 0.02; done")
    assert digest(on_host(rig, second) / "runtime") == digest(push.source)
