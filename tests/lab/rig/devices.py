"""A connected device of any kind, with a view of it from outside."""

import contextlib
import os
import re
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from mlbench.devices.protocol import Exit, Push
from mlbench.devices.spec import DEVICE_KINDS

from tests.lab.control import wait_until

LAB_NAMES = {"adb": "phone1", "adb-v1": "phone2", "openssh": "openssh", "dropbear": "dropbear"}


def on(*kinds, heavy=()):
    """Runs a test that takes `rig` on these kinds, and with --heavy on those others too."""
    marked = [pytest.param(kind, marks=[pytest.mark.lab] * (kind in LAB_NAMES)) for kind in kinds]
    marked += [pytest.param(kind, marks=pytest.mark.heavy) for kind in heavy]
    return pytest.mark.parametrize("rig", marked, indirect=True)


on_remote_kinds = on(*LAB_NAMES)
on_every_kind = on("host", *LAB_NAMES)


@dataclass(frozen=True)
class Ran:
    exit: Exit
    stdout: bytes
    stderr: bytes


def run(workspace, script, env=None, timeout=60):
    stdout, stderr = bytearray(), bytearray()
    exit = workspace.run(script, env or {}, timeout, stdout.extend, stderr.extend)
    return Ran(exit, bytes(stdout), bytes(stderr))


def pull_all(workspace, destination):
    workspace.pull(workspace.entries(), destination)
    return destination


def tree_of(folder):
    """The mode and content of each file below a folder, and None for each folder."""
    return {
        str(path.relative_to(folder)): (
            None if path.is_dir() else (path.stat().st_mode & 0o777, path.read_bytes())
        )
        for path in folder.rglob("*")
    }


class Rig:
    def __init__(self, kind, entry, folder, lab=None):
        self.kind, self.entry, self.folder, self.lab = kind, entry, folder, lab
        self.name = LAB_NAMES.get(kind, kind)
        self.workdir = lab.workdir(self.name) if lab else Path(entry.get("workdir", "/mlbench"))
        self.sleep = f"/bin/sleep 9{secrets.randbelow(10**6):06}"
        """A long command that no other test runs."""
        self._devices = []
        self.device = self.connected()

    def created(self, **more):
        spec = DEVICE_KINDS[self.entry["kind"]].model_validate(self.entry | more)
        self._devices.append(spec.create(self.name, self.folder))
        return self._devices[-1]

    def connected(self, **more):
        device = self.created(**more)
        self.facts = device.connect()
        return device

    def file(self, name, size):
        """A push of a new file of random bytes."""
        (self.folder / name).write_bytes(os.urandom(size))
        return Push(self.folder / name, name)

    def sleepers(self):
        """The ids of the processes that run `self.sleep`."""
        listing = subprocess.run(["ps", "axww", "-o", "pid=,command="], capture_output=True).stdout
        return list(map(int, re.findall(rf"(?m)^ *(\d+) {self.sleep}$".encode(), listing)))

    def await_sleepers(self, count):
        wait_until(lambda: len(self.sleepers()) == count, f"{count} commands sleep")

    def leftovers(self):
        """Run folders, and on a lab's device any process at all."""
        return [*self.workdir.glob("run-*"), *(self.lab.processes(self.name) if self.lab else ())]

    def close(self):
        for device in self._devices:
            device.close()


@pytest.fixture
def rig(request, tmp_path, monkeypatch):
    kind, lab = request.param, None
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache-home"))
    if kind == "host":
        entry = {"kind": "host", "workdir": str(tmp_path / "work dir")}
    elif kind in ("container", "docker"):
        entry = request.getfixturevalue("podman" if kind == "container" else kind).entry()
    else:
        lab = request.getfixturevalue("lab")
        entry = lab.entry(LAB_NAMES[kind])
    if kind == "adb-v1":  # the daemon has both protocols, so the newer one is kept from us
        from mlbench.devices.adb import server

        query = server.query
        monkeypatch.setattr(server, "query", lambda *asked: query(*asked).replace("shell_v2", ""))
    with contextlib.closing(Rig(kind, entry, tmp_path, lab)) as made:
        yield made
        if lab:
            lab.restore()
