import os
import time
from dataclasses import replace

import pytest
from mlbench.base.cause import CaseFault
from mlbench.devices.posix import system
from mlbench.devices.posix.transfer import digests, records
from mlbench.devices.posix.transfer.soundness import Soundness
from mlbench.devices.protocol import Push, Transfer

from tests.lab.rig.devices import on, pull_all, tree_of

SIZE = 100_000
on_each_userland = on("adb", "openssh", "dropbear")


def sent(device, *pushes):
    workspace = device.workspace("push")
    moved = workspace.push(pushes)
    workspace.remove()
    return moved.sent_bytes


def blobs(rig):
    return list((rig.workdir / "cache").iterdir())


@on_each_userland
def test_a_file_crosses_the_cable_once_over_cases_runs_names_and_checkouts(rig):
    model = rig.file("model", SIZE)
    (rig.folder / "data").mkdir()
    pushes = [model, Push(rig.folder / "data", "data")]
    for number in range(20):
        rig.file(f"data/{number}", 1000)
    time.sleep(0.05)
    assert rig.device.holds(pushes) == 0
    assert rig.device.workspace("first").push(pushes) == Transfer(SIZE + 20_000, 0)
    assert rig.device.holds(pushes) == SIZE + 20_000
    for file in [model.source, *(rig.folder / "data").iterdir()]:
        os.utime(file, (5, 5))
    model.source.chmod(0o750)
    workspace = rig.connected().workspace("next run")
    assert workspace.push([Push(model.source, "other"), pushes[1]]) == Transfer(0, SIZE + 20_000)
    pulled = tree_of(pull_all(workspace, rig.folder / "pulled"))
    assert pulled["other"] == (0o750, model.source.read_bytes())


@on("adb")
def test_a_changed_file_is_sent_again_though_its_size_and_time_are_the_same(rig):
    for _ in range(3):
        push = rig.file("model", 5_000_000)
        os.utime(push.source, (5, 5))
        time.sleep(0.05)
        workspace = rig.device.workspace("changed")
        assert workspace.push([push]).cached_bytes == 0
        pulled = pull_all(workspace, rig.folder / "pulled")
        assert (pulled / "model").read_bytes() == push.source.read_bytes()


@on("adb")
def test_a_file_that_changes_on_its_way_is_refused(rig, monkeypatch):
    push, read_blocks = rig.file("model", 3_000_000), digests.read_blocks
    time.sleep(0.05)

    def while_writing(file, cancel):
        for block in read_blocks(file, cancel):
            with push.source.open("r+b") as source:
                source.write(os.urandom(8))
            yield block

    monkeypatch.setattr(digests, "read_blocks", while_writing)
    with pytest.raises(CaseFault, match="changed while it was being pushed"):
        sent(rig.device, push)
    assert blobs(rig) == []


@on("adb")
def test_a_digest_is_remembered_by_the_next_run(rig, monkeypatch):
    push = rig.file("model", 5_000_000)
    time.sleep(0.05)
    sent(rig.device, push)
    monkeypatch.setattr(digests, "_known", {})
    monkeypatch.setattr(digests, "may_change_unseen", lambda _: False)  # /tmp may be a tmpfs
    monkeypatch.setattr(digests, "read_blocks", None)
    assert sent(rig.connected(), push) == 0


@on_each_userland
def test_the_cache_is_bounded_and_evicts_the_least_recently_used(rig):
    a, b, c = (rig.file(name, SIZE) for name in "abc")
    device = rig.connected(cache_size=2 * SIZE)
    assert sent(device, a, b) == 2 * SIZE
    for blob in blobs(rig):
        os.utime(blob, (5, 5))
    assert [sent(device, push) for push in (a, c, a, c, b)] == [0, SIZE, 0, 0, SIZE]
    assert len(blobs(rig)) == 2


@on("adb")
def test_a_push_larger_than_the_cache_still_arrives(rig):
    pushes = [rig.file(name, SIZE) for name in "abc"]
    workspace = rig.connected(cache_size=SIZE).workspace("large")
    workspace.push(pushes)
    pulled = pull_all(workspace, rig.folder / "pulled")
    assert all((pulled / push.to).read_bytes() == push.source.read_bytes() for push in pushes)
    assert len(blobs(rig)) == 1


@on_each_userland
def test_a_blob_that_is_gone_or_cut_short_is_sent_again(rig):
    push = rig.file("model", SIZE)
    time.sleep(0.05)
    sent(rig.device, push)
    blobs(rig)[0].unlink()
    assert sent(rig.device, push) == SIZE
    os.truncate(blobs(rig)[0], 10)
    assert sent(rig.connected(), push) == SIZE


@on("adb", "dropbear")
def test_the_cache_gives_way_when_the_disk_is_short(rig):
    sent(rig.device, rig.file("old", 1_000_000))
    rig.device.make_room(0)
    rig.lab.fill(rig.name, 500_000)
    assert sent(rig.device, rig.file("new", 1_200_000)) == 1_200_000
    assert blobs(rig) == []


@on("adb")
def test_making_room_evicts_no_more_than_it_must(rig):
    sent(rig.device, *(rig.file(name, SIZE) for name in "abc"))
    rig.device.make_room(SIZE + 1)
    assert len(blobs(rig)) == 1


@on_each_userland
def test_a_blob_with_wrong_bytes_never_reaches_a_case(rig):
    (rig.folder / "data").mkdir()
    pushes = [rig.file("model", SIZE), Push(rig.folder / "data", "data")]
    wanted = {name: rig.file(name, 1000).source.read_bytes() for name in ("data/a", "data/b")}
    wanted["model"] = pushes[0].source.read_bytes()
    time.sleep(0.05)
    sent(rig.device, *pushes)
    for next_run in (False, True):
        times = {blob: blob.stat() for blob in blobs(rig)}
        time.sleep(0.02)
        rig.lab.corrupt_cache(rig.name)
        for blob, old in times.items() if next_run else ():  # a power cut leaves no trace
            os.utime(blob, ns=(old.st_atime_ns, old.st_mtime_ns))
        workspace = (rig.connected() if next_run else rig.device).workspace("after")
        assert workspace.push(pushes).cached_bytes == 0
        pulled = pull_all(workspace, rig.folder / "pulled")
        assert {name: (pulled / name).read_bytes() for name in wanted} == wanted
    assert sent(rig.connected(), *pushes) == 0


@on_each_userland
@pytest.mark.parametrize("since", ["nothing", "a write", "a restart", "midnight"])
def test_a_large_blob_is_hashed_again_only_when_it_may_have_changed(rig, monkeypatch, since):
    monkeypatch.setattr(records, "WORTH_STORING", SIZE)
    hashed, fits = [], Soundness._fits
    monkeypatch.setattr(Soundness, "_fits", lambda *given: hashed.append(1) or fits(*given))
    model = rig.file("model", SIZE)
    assert [sent(rig.connected(), model) for _ in range(2)] == [SIZE, 0]
    if since == "a write":
        (blob,) = blobs(rig)
        old = blob.stat()
        time.sleep(0.02)
        rig.lab.corrupt_cache(rig.name)
        os.utime(blob, ns=(old.st_atime_ns, old.st_mtime_ns))
    elif since == "a restart":
        read = system.read_system
        monkeypatch.setattr(system, "read_system", lambda *given: replace(read(*given), boot="b"))
    elif since == "midnight":
        monkeypatch.setattr(time, "strftime", lambda _: "tomorrow")
    assert sent(rig.connected(), model) == (SIZE if since == "a write" else 0)
    assert len(hashed) == (since != "nothing")


@on("adb")
def test_a_phone_without_sha256sum_checks_its_cache_too(rig):
    push, tool = rig.file("model", SIZE), rig.lab.root(rig.name) / "system/bin/sha256sum"
    sent(rig.device, push)
    hidden = tool.rename(tool.with_name("hidden"))
    try:
        assert sent(rig.connected(), push) == 0
        rig.lab.corrupt_cache(rig.name)
        assert sent(rig.connected(), push) == SIZE
    finally:
        hidden.rename(tool)
