import hashlib
import secrets
import shutil
import subprocess

import pytest

from tests.lab.rigs import on, run

SIZE = 9_000_000
SPOILERS = [
    "echo x 1<>runtime",
    "touch -r runtime then; echo x 1<>runtime; touch -r then runtime",
    "mv runtime other; cp -p other runtime; echo x 1<>runtime",
    "rm runtime",
]
THROUGH_MMAP = """python3 -c '
import mmap
with open("runtime", "r+b") as file:
    data = mmap.mmap(file.fileno(), 0)
    data[0] = data[0] ^ 1'"""


@pytest.fixture
def on_disk(rig):
    """A device whose `workdir` is on the host's disk, where the lab's storage is in memory."""
    workdir = f"/tmp/{secrets.token_hex(4)}"
    yield rig.connected(workdir=workdir)
    shutil.rmtree(rig.lab.root(rig.name) / workdir[1:], ignore_errors=True)


def on_host(rig, workspace):
    return rig.lab.root(rig.name) / workspace.path[1:]


def digest(file):
    return hashlib.sha1(file.read_bytes()).digest()


@on("adb", "adb-v1", "openssh", "dropbear")
def test_a_file_that_no_command_touched_is_not_copied_again(rig, on_disk):
    push = rig.file("runtime", SIZE)
    first = on_disk.workspace("first")
    first.push([push])
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", on_host(rig, first)], text=True)
    with (on_host(rig, first) / "runtime").open("rb") as original:  # so its inode stays taken
        run(first, "cat runtime >/dev/null")
        first.reset()
        first.remove()
        second = on_disk.workspace("second")
        second.push([push])
        same = (on_host(rig, second) / "runtime").samefile(f"/proc/self/fd/{original.fileno()}")
    assert same == (kind.strip() in ("ext2/ext3", "f2fs", "xfs", "btrfs"))
    assert digest(on_host(rig, second) / "runtime") == digest(push.source)
    second.remove()
    other = on_disk.workspace("needs no runtime")
    assert run(other, "echo ../spare-*").stdout == b"../spare-*\n"


@on("adb", "dropbear")
def test_a_file_that_a_command_touched_is_not_handed_on(rig, on_disk):
    push = rig.file("runtime", SIZE)
    for device in (on_disk, rig.device):
        for script in [*SPOILERS, *[THROUGH_MMAP] * (rig.kind == "adb"), "true"]:
            workspace = device.workspace("spoiler")
            workspace.push([push])
            assert digest(on_host(rig, workspace) / "runtime") == digest(push.source), script
            assert run(workspace, script).exit.code == 0
            workspace.remove()
