import os
import threading

from mlbench.devices.host.device import HostDevice
from mlbench.devices.host.workspace import HostWorkspace
from mlbench.devices.protocol import Push

from tests.support import write


def test_a_pushed_program_starts_though_a_forked_child_still_held_it_open(tmp_path, monkeypatch):
    copy = HostWorkspace._copy

    def copy_beside_a_fork(self, source, target):
        copy(self, source, target)
        threading.Timer(0.3, os.close, [os.dup(target.fileno())]).start()

    monkeypatch.setattr(HostWorkspace, "_copy", copy_beside_a_fork)
    program = write(tmp_path / "program", "#!/bin/sh\nexit 7\n")
    program.chmod(0o755)
    device = HostDevice(tmp_path / "work")
    workspace = device.workspace("case")
    workspace.push([Push(program, "program")])
    assert workspace.run("./program", {}, 60, print, print).code == 7
    device.close()
