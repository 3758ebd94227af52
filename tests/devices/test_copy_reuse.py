import hashlib
import mmap
import secrets
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from mlbench.devices.protocol import Push

from tests.lab.rig.devices import on, run
from tests.support import require

SIZE = 9_000_000
SPOILERS = [
    "echo x 1<>runtime",
    "touch -r runtime then; echo x 1<>runtime; touch -r then runtime",
    "mv runtime other; cp -p other runtime; echo x 1<>runtime",
    "rm runtime",
    "chmod 0 runtime",
    "mv runtime other; ln -s other runtime; echo x >>other",
]
THROUGH_MMAP = """python3 -c '
import mmap
with open("runtime", "r+b") as file:
    data = mmap.mmap(file.fileno(), 0)
    data[0] = data[0] ^ 1'"""


@pytest.fixture
def on_disk(rig):
    """A device whose `workdir` is on the host's disk, where the lab's storage is in memory."""
    if not rig.lab:
        yield rig.connected()
        return
    workdir = f"/tmp/{secrets.token_hex(4)}"
    yield rig.connected(workdir=workdir)
    shutil.rmtree(rig.lab.root(rig.name) / workdir[1:], ignore_errors=True)


def on_host(rig, workspace):
    return rig.lab.root(rig.name) / workspace.path[1:] if rig.lab else Path(workspace.path)


def settled_file(rig, name):
    push = rig.file(name, SIZE)
    time.sleep(0.03)  # a file that was written in this tick of the clock is not trusted
    return push


def digest(file):
    return hashlib.sha1(file.read_bytes()).digest()


@on("host", "adb", "adb-v1", "openssh", "dropbear")
def test_a_file_that_no_command_touched_is_not_copied_again(rig, on_disk):
    push = settled_file(rig, "runtime")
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
    assert same == (kind.strip() in ["ext2/ext3", "f2fs", *["xfs", "btrfs"] * bool(rig.lab)])
    assert digest(on_host(rig, second) / "runtime") == digest(push.source)
    second.remove()
    other = on_disk.workspace("needs no runtime")
    assert run(other, "echo ../spare-*").stdout == b"../spare-*\n"


@on("host", "adb", "dropbear")
def test_a_file_that_a_command_touched_is_not_handed_on(rig, on_disk):
    push = settled_file(rig, "runtime")
    for device in (on_disk, rig.device):
        for script in [*SPOILERS, *[THROUGH_MMAP] * (rig.kind != "dropbear"), "true"]:
            workspace = device.workspace("spoiler")
            workspace.push([push])
            assert digest(on_host(rig, workspace) / "runtime") == digest(push.source), script
            assert run(workspace, script).exit.code == 0
            workspace.remove()


@on("host", "adb")
def test_a_source_that_changed_is_pushed_anew(rig, on_disk):
    for _ in range(2):
        push, workspace = settled_file(rig, "runtime"), on_disk.workspace("rebuilt")
        workspace.push([push])
        assert digest(on_host(rig, workspace) / "runtime") == digest(push.source)
        workspace.remove()


@on("host", "adb", "dropbear")
def test_a_file_that_a_command_moved_out_of_its_folder_stays_there(rig, on_disk):
    (rig.folder / "lib").mkdir()
    workspace = on_disk.workspace("installer")
    workspace.push([settled_file(rig, "lib/runtime")])
    run(workspace, "mv lib ../../installed; ln -s ../../installed lib")
    workspace.remove()
    assert run(on_disk.workspace("user"), "ls ../../installed").stdout == b"runtime\n"


@on("host")
def test_a_file_that_is_still_open_for_writing_is_not_handed_on(rig):
    push, first = settled_file(rig, "runtime"), rig.device.workspace("first")
    first.push([push])
    with open(f"{first.path}/runtime", "r+b", buffering=0) as held:
        first.remove()
        second = rig.device.workspace("second")
        second.push([push])
        held.write(b"spoiled")
    assert digest(on_host(rig, second) / "runtime") == digest(push.source)


@on("host")
def test_a_large_file_is_as_new_as_the_small_ones_beside_it(rig):
    pushes = [settled_file(rig, "runtime"), rig.file("cache", 10)]
    for _ in range(2):
        (rig.folder / "earlier").write_text("x")
        time.sleep(0.03)
        workspace = rig.device.workspace("dated")
        workspace.push(pushes)
        assert run(workspace, f"[ runtime -nt {rig.folder}/earlier ]").exit.code == 0
        workspace.remove()


@on("host", "adb")
def test_a_source_that_changed_with_no_trace_in_its_times_is_pushed_anew(rig, on_disk):
    require(Path("/dev/shm").is_dir(), "/dev/shm")
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        file.truncate(SIZE)
        with mmap.mmap(file.fileno(), 0) as data:
            for _ in range(2):
                data[0] += 1
                time.sleep(0.03)
                workspace = on_disk.workspace("mapped")
                workspace.push([Push(Path(file.name), "runtime")])
                assert (on_host(rig, workspace) / "runtime").read_bytes()[0] == data[0]
                workspace.remove()


@on("adb", "adb-v1", "openssh", "dropbear")
def test_the_copy_made_during_a_first_push_is_whole_and_apart_from_the_cache(rig, on_disk):
    pushes = [rig.file(name, 2 * SIZE + 1) for name in ("runtime", "model")]
    for label in ("first", "second"):
        workspace = on_disk.workspace(label)
        moved = workspace.push(pushes)
        folder = on_host(rig, workspace)
        assert [digest(folder / push.to) for push in pushes] == [digest(p.source) for p in pushes]
        assert not list(folder.parent.glob("part-*"))
        run(workspace, "echo x 1<>runtime; echo x 1<>model")
        workspace.remove()
    assert moved.sent_bytes == 0
