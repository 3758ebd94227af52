import json
import resource
import subprocess

import mlbench
import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.capabilities import StorageState
from mlbench.devices.defaults import capabilities_of
from mlbench.devices.protocol import Exit, Push, Reply
from mlbench.lab import diagnosis

from tests.devices.stations import REMOTES, connected, crash

on_the_lab = pytest.mark.lab


def cause_of(station, script, *files):
    workspace = station.device.workspace("cause")
    log = bytearray()
    try:
        workspace.push([Push(file, file.name) for file in files])
        exit = workspace.run(station.prepare(script), {}, 20, log.extend, log.extend)
        return station.explain(exit, log.decode(errors="replace"))
    finally:
        workspace.remove()


@on_the_lab
@pytest.mark.parametrize("name", REMOTES)
def test_each_shell_s_own_words_are_understood(lab, name, tmp_path):
    (tmp_path / "plain").write_text("true\n")
    # An ELF header for a machine that no emulator of the lab takes.
    (tmp_path / "foreign").write_bytes(b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\x2b\0\1" + bytes(99))
    (tmp_path / "foreign").chmod(0o755)
    wanted = {
        "./absent": "command-not-found",
        "./plain": "not-executable",
        "./foreign": "wrong-abi",
        "sh -c 'kill -SEGV $$'": "signal",
        "echo 'No space left on device'; echo './x: Permission denied'; exit 1": "no-space",
    }
    with connected(lab.entry(name)) as station:
        found = {script: cause_of(station, script, *tmp_path.iterdir()) for script in wanted}
    assert {script: cause.code for script, cause in found.items()} == wanted
    assert {cause.blame for cause in found.values()} == {"model"}
    assert "SIGSEGV" in found["sh -c 'kill -SEGV $$'"].message


@on_the_lab
@pytest.mark.parametrize("name", REMOTES)
def test_a_full_disk_is_the_lab_s_even_if_the_command_says_nothing(lab, name):
    with connected(lab.entry(name)) as station:
        lab.fill(name, free=2 << 20)
        cause = cause_of(station, "cat /dev/zero >out 2>/dev/null")
    assert (cause.code, cause.blame) == ("disk-full", "lab")


@on_the_lab
def test_a_noexec_mount_is_the_lab_s(lab, tmp_path):
    (tmp_path / "program").write_text("#!/bin/sh\n")
    (tmp_path / "program").chmod(0o755)
    with connected(lab.entry("dropbear")) as station:
        made = station.device.shell("mkdir -p '/no exec'; mount -t tmpfs -o noexec none '/no exec'")
        assert made.code == 0
        try:
            with connected(lab.entry("dropbear", workdir="/no exec/work")) as strict:
                cause = cause_of(strict, "./program", tmp_path / "program")
        finally:
            station.device.shell("umount -l '/no exec'; rmdir '/no exec'")
    assert (cause.code, cause.blame) == ("noexec", "lab")
    assert "/no exec" in cause.message


def test_a_busy_program_is_the_lab_s_only_if_a_stranger_writes_it(tmp_path):
    with connected({"kind": "host"}) as station:
        own = cause_of(station, "cp /bin/sh program; exec 3>>program; ./program")
        subprocess.run(["cp", "/bin/sh", tmp_path / "tool"], check=True)
        with (tmp_path / "tool").open("ab"):
            strange = cause_of(station, str(tmp_path / "tool"))
    assert (own.code, own.blame) == ("text-file-busy", "model")
    assert (strange.code, strange.blame) == ("text-file-busy", "lab")


@on_the_lab
def test_a_crash_comes_with_its_own_lines_from_logcat(lab):
    log = crash(100, "./runner", "conv") + crash(200, "/vendor/bin/camera", "focus")
    lab.put("phone1", "/stand-ins/logcat", log + crash(300, "./runner", "check", "6 (SIGABRT)"))
    with connected(lab.entry("phone1")) as station:
        ours = cause_of(station, ": ./runner; sh -c 'kill -SEGV $$'")
        unnamed = cause_of(station, "sh -c 'kill -SEGV $$'")
    assert "conv+8" in ours.details[-1]
    assert not any("focus" in line or "check" in line for line in ours.details)
    assert "does not name" in unnamed.details[0]


@on_the_lab
def test_a_device_lost_before_it_can_be_asked_is_a_lab_fault(lab):
    with connected(lab.entry("phone1")) as station:
        lab.stop("phone1")
        with pytest.raises(LabFault):
            station.explain(Exit(1, 0.1), "")


class KilledOnce:
    """A device whose kernel, up for 500 s, killed a process at 490 s."""

    workdir = "/work"

    def shell(self, _script):
        kill = "[  490.125000] Out of memory: Killed process 81 (runner) total-vm:900kB"
        return Reply(0, f"\n--mlbench--kernel\n500.00 900.00\n{kill}\n".encode(), b"")


@pytest.mark.parametrize(("seconds", "code"), [(30, "out-of-memory"), (1, "signal")])
def test_a_kill_is_for_memory_only_if_the_kernel_killed_during_the_command(seconds, code):
    can, exit = capabilities_of(KilledOnce()), Exit(137, seconds)
    cause = diagnosis.explain(can, "/work", exit, "Killed", "./runner", local=False)
    assert (cause.code, cause.blame) == (code, "model")


@on_the_lab
@pytest.mark.parametrize("name", REMOTES)
@pytest.mark.parametrize(
    ("fault", "code"), [("make_read_only", "storage"), ("use_up_inodes", "disk-full")]
)
def test_storage_that_takes_no_file_is_the_lab_s_however_the_command_ends(lab, name, fault, code):
    with connected(lab.entry(name)) as station:
        earlier, workspace = station.device.workspace("earlier"), station.device.workspace("late")
        earlier.entries()
        getattr(lab, fault)(name)
        cause = station.explain(Exit(1, 0.1), "")
        assert (cause.code, cause.blame) == (code, "lab")
        for after_exit_0 in (station.require_room, workspace.entries):
            with pytest.raises(LabFault):
                after_exit_0()
        lab.unfill(name)


@on_the_lab
def test_a_read_error_is_the_lab_s_only_if_the_device_repeats_it(lab):
    # Nothing is mapped at the start of a process's memory, so reading there gives a real EIO.
    unreadable = "touch model; mount --bind /proc/1/mem model; pwd >/tmp/where; cat model"
    with connected(lab.entry("dropbear")) as station:
        claimed = cause_of(station, "echo 'model: Input/output error'; exit 1")
        try:
            real = cause_of(station, unreadable)
        finally:
            station.device.shell('umount "$(cat /tmp/where)/model"; rm /tmp/where')
    assert (claimed.blame, real.blame, real.code) == ("model", "lab", "storage")


def test_a_used_up_quota_is_a_full_disk():
    state = StorageState(free_bytes=1 << 40, write_error="Disk quota exceeded")
    assert diagnosis.storage_fault(state, "/work").code == "disk-full"


def test_a_limit_is_the_lab_s_only_if_the_command_inherited_it():
    script = "head -c 3000000 /dev/zero >out"
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with connected({"kind": "host"}) as station:
        own = cause_of(station, f"ulimit -f 100; {script}")
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, before[1]))
        try:
            inherited = cause_of(station, script)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (own.blame, inherited.blame, inherited.code) == ("model", "lab", "device-limit")


def test_words_of_bad_storage_on_a_sound_disk_buy_one_more_attempt(tmp_path):
    stages = {"a": {"run": "echo 'out: Read-only file system'; exit 1"}}
    (tmp_path / "mlbench.yml").write_text(json.dumps({"version": 1, "stages": stages}))
    [case] = mlbench.run(tmp_path / "mlbench.yml", out=tmp_path / "out").cases
    assert [(each.status, each.code) for each in case.attempts] == [
        ("error", "storage"),
        ("failed", "exit"),
    ]


@on_the_lab
def test_a_program_for_another_c_library_is_explained_on_a_phone(lab, tmp_path):
    build = ["gcc", "-xc", "-", "-Wl,--dynamic-linker=/absent/ld.so", "-o", tmp_path / "glibc"]
    subprocess.run(build, input=b"int main(void) { return 0; }", check=True)
    with connected(lab.entry("phone1")) as station:
        cause = cause_of(station, "./glibc", tmp_path / "glibc")
    assert "./glibc was built for another system" in cause.message


@on_the_lab
@pytest.mark.parametrize("name", REMOTES)
def test_a_command_is_the_first_to_be_killed_when_memory_runs_out(lab, name):
    with connected(lab.entry(name)) as station:
        workspace, said = station.device.workspace("score"), bytearray()
        workspace.run("cat /proc/self/oom_score_adj", {}, 20, said.extend, said.extend)
        workspace.remove()
    assert said == b"1000\n"
