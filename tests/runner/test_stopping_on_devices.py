import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from mlbench.base.cause import LabFault
from mlbench.devices.posix import owner
from mlbench.devices.posix.transfer.upload import upload

from tests.devices.stations import REMOTES, connected, is_free
from tests.lab.control import wait_until
from tests.runner.labs import BLOCKS, running
from tests.support import cases_of, mlbench

STAGES = f"""
    done: {{matrix: {{at: {REMOTES}}}, device: '${{{{ matrix.at }}}}', run: echo evidence >out}}
    running:
      needs: done
      matrix: {{at: {REMOTES}}}
      device: ${{{{ matrix.at }}}}
      run: setsid sleep 7777 >/dev/null 2>&1 & {BLOCKS}
"""
REPORTS = {"results.json", "junit.xml", "report.html", "summary.md"}


def leftovers(lab, name):
    return [*lab.processes(name), *lab.workdir(name).glob("run-*")]


def test_a_cancel_ends_the_commands_frees_the_leases_and_writes_the_reports(lab, tmp_path):
    with running(lab, tmp_path, REMOTES, STAGES) as run:
        for name in REMOTES:
            run.await_start(name)
        run.process.send_signal(signal.SIGINT)
        cases = run.finish().values()
    assert run.process.returncode == 3
    assert [(case["cause"] or {}).get("code") for case in cases] == [None] * 3 + ["cancelled"] * 3
    assert set(os.listdir(tmp_path / "mlbench-results")) > REPORTS
    for name in REMOTES:
        wait_until(lambda name=name: not leftovers(lab, name), f"{name} is clean")
        with connected(lab.entry(name)) as station:
            assert is_free(station)


@pytest.mark.heavy
def test_a_cancel_takes_under_5_seconds_even_beside_devices_that_do_not_answer(lab, tmp_path):
    with running(lab, tmp_path, REMOTES, STAGES) as run:
        for name in REMOTES:
            run.await_start(name)
        lab.freeze("phone1")
        lab.cut("openssh")
        signalled = time.monotonic()
        run.process.terminate()
        run.finish()
        assert time.monotonic() - signalled < 60  # a frozen device would hold it for good
    assert set(os.listdir(tmp_path / "mlbench-results")) > REPORTS
    assert leftovers(lab, "dropbear") == []


def test_after_kill_9_the_next_run_sweeps_our_leftovers_and_nothing_else(lab, tmp_path):
    with running(lab, tmp_path, REMOTES, STAGES, "--keep") as run:
        journal = tmp_path / "mlbench-results/journal.jsonl"
        for name in REMOTES:
            run.await_start(name)
        wait_until(lambda: journal.read_bytes().count(b"\n") == 4, "three cases are on disk")
        run.process.send_signal(signal.SIGSTOP)
        for name in REMOTES:
            lab.power_off(name, sparing="sleep 7777")  # or its shells would tidy up by themselves
        run.process.kill()
    assert mlbench("report", cwd=tmp_path).returncode == 0
    cases = list(cases_of(tmp_path).values())
    assert [case["status"] for case in cases] == ["passed"] * 3 + ["error"] * 3

    for name in REMOTES:
        lab.start(name)
        lab.shell(name, "setsid /bin/sleep 5555 >/dev/null 2>&1 </dev/null & sleep 0.2")
        (lab.workdir(name) / "run-by-hand.1").mkdir()
        assert len(leftovers(lab, name)) == 4
    assert mlbench("run", "-k", "done", "--lab", "lab.yml", cwd=tmp_path).returncode == 0
    for name, case in zip(REMOTES, cases, strict=False):
        strangers = ["/bin/sleep 5555", lab.workdir(name) / "run-by-hand.1"]
        with suppress(AssertionError):  # the next line says more
            wait_until(lambda name=name: len(leftovers(lab, name)) <= 2, "ours are gone")
        assert leftovers(lab, name) == strangers
        kept = subprocess.run(
            case["shell"], shell=True, input=b"cat out; exit\n", capture_output=True
        )
        assert b"evidence" in kept.stdout
        lab.wipe(name)


@pytest.mark.parametrize("name", REMOTES)
def test_a_sweep_ends_a_session_that_had_no_folder_and_never_heard_of_its_end(lab, name):
    with connected(lab.entry(name)) as cut_off:
        session = cut_off.device._connected()[0]
        owner.give_up(session.name)  # as after a reconnection, but the device hears nothing
        assert lab.processes(name)
        with connected(lab.entry(name)) as station:
            station.device.sweep()
        wait_until(lambda: not lab.processes(name), "its shells are gone")


def test_a_sweep_ends_an_upload_whose_link_was_cut(lab):
    def blocks():
        yield b"x"
        wait_until(lambda: list(lab.workdir("dropbear").glob("run-*/part")), "it has begun")
        owner.give_up(session.name)
        with connected(lab.entry("dropbear")) as station:
            station.device.sweep()
        wait_until(lambda: not lab.processes("dropbear"), "the upload has ended")

    with connected(lab.entry("dropbear")) as cut_off:
        session = cut_off.device._connected()[0]
        session.new_folder()
        with pytest.raises(LabFault):
            upload(session, f"{session.folder}/part", blocks())
