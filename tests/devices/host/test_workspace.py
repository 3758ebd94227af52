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


def test_the_loaders_variables_survive_a_shell_that_drops_them(tmp_path, monkeypatch):
    """As macOS's System Integrity Protection makes /bin/sh do."""
    protected = ["env", "-u", "DYLD_LIBRARY_PATH", "sh", "-e"]
    monkeypatch.setattr("mlbench.devices.host.workspace.strict_shell", lambda: protected)
    device, said = HostDevice(tmp_path / "work"), bytearray()
    env = {"DYLD_LIBRARY_PATH": "my libs; x"}
    device.workspace("case").run("printenv DYLD_LIBRARY_PATH", env, 60, said.extend, said.extend)
    device.close()
    assert said == b"my libs; x\n"
