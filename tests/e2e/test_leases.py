"""Several runs share two devices, and a log on each device shows who ran when."""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.lab.control import wait_until
from tests.support import MLBENCH, cases_of, write

pytestmark = pytest.mark.lab

LOGS = {"phone1": "/data/local/tmp/turns", "dropbear": "/tmp/turns"}
TURN = 'echo "start $WHO" >>$TURNS; sleep ${NAP:-0.01}; echo "end $WHO" >>$TURNS'
# The other user may read the checkout and the interpreter, wherever they are, and no more.
MAY_READ = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
AS_ANOTHER_USER = ["setpriv", "--reuid=4001", "--regid=4001", "--clear-groups", *MAY_READ]


@pytest.fixture
def start(lab):
    """Starts a run with this many cases. Runs of one `machine` share a lease folder."""
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        top.chmod(0o777)

        def run(who, cases, machine="a", names=LOGS, prefix=(), nap="0.01", **settings):
            folder = top / who
            stage = {"matrix": {"n": list(range(cases))}, "device": {"labels": "shared"}}
            stage |= {"env": {"WHO": who, "NAP": nap}, "run": TURN}
            write(
                folder / "mlbench.yml",
                json.dumps({"version": 1, "name": "turns", "stages": {"turn": stage}}),
            )
            folder.chmod(0o777)
            entries = {
                f"{name}-of-{who}": lab.entry(
                    name,
                    labels="shared",
                    env={"TURNS": LOGS[name]},
                    workdir=f"{LOGS[name]}-{machine}",
                    **settings,
                )
                for name in names
            }
            lab.write_file(folder / "lab.yml", **entries)
            process = subprocess.Popen(
                [*prefix, *MLBENCH, "run", "--lab", "lab.yml"],
                cwd=folder,
                env=os.environ | {"MLBENCH_LEASE_DIR": str(top / machine), "HOME": str(folder)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            process.folder = folder
            return process

        for name in LOGS:
            lab.put(name, LOGS[name], "").chmod(0o666)
        yield run


def log_of(lab, name):
    return (lab.root(name) / LOGS[name].lstrip("/")).read_text().splitlines()


def passes(process):
    output = process.communicate(timeout=200)[0]
    assert process.returncode == 0, output
    return output


@pytest.mark.parametrize(
    "machines",
    [pytest.param("aaaa", marks=pytest.mark.heavy), "aabc"],
    ids=["one machine", "three machines"],
)
def test_four_processes_share_two_devices_for_200_cases_without_overlap(lab, start, machines):
    runs = [
        start(f"run{n}", 50, machine, prefix=AS_ANOTHER_USER if n == 1 else ())
        for n, machine in enumerate(machines)
    ]
    for run in runs:
        passes(run)
        assert {case["status"] for case in cases_of(run.folder).values()} == {"passed"}
    logs = [log_of(lab, name) for name in LOGS]
    assert sum(map(len, logs)) == 400
    for log in logs:
        assert [line.replace("start", "end") for line in log[::2]] == log[1::2]
        assert len(set(log[::2])) > 1


@pytest.mark.parametrize("machine", ["a", "b"], ids=["same machine", "other machine"])
@pytest.mark.parametrize("name", LOGS)
def test_a_waiter_names_the_holder_and_gets_the_device_when_that_is_killed(
    lab, start, name, machine
):
    holder = start("holder", 1, names=[name], nap="600")
    wait_until(lambda: log_of(lab, name), "the holder's case runs")
    waiter = start("waiter", 1, machine, names=[name])
    assert any(f"pid {holder.pid}" in line for line in waiter.stdout)
    holder.kill()
    passes(waiter)
    assert log_of(lab, name) == ["start holder", "start waiter", "end waiter"]
    wait_until(lambda: not lab.processes(name), "the holder's command is gone", seconds=2)


def test_a_waiter_gives_up_with_an_error_at_its_limit(lab, start):
    holder = start("holder", 1, names=["phone1"], nap="600")
    wait_until(lambda: log_of(lab, "phone1"), "the holder's case runs")
    waiter = start("waiter", 2, names=["phone1"], lease_timeout=0.3)
    assert waiter.wait(60) == 3
    assert all(f"pid {holder.pid}" in case["message"] for case in cases_of(waiter.folder).values())
    holder.terminate()
    holder.wait(20)


@pytest.mark.heavy
@pytest.mark.parametrize("name", LOGS)
def test_a_frozen_holder_loses_the_device_and_its_command_to_another_machine(lab, start, name):
    holder = start("holder", 1, names=[name], nap="600")
    wait_until(lambda: log_of(lab, name), "the holder's case runs")
    holder.send_signal(signal.SIGSTOP)
    passes(start("waiter", 1, "b", names=[name]))
    assert not any("sleep 600" in words for words in lab.processes(name))
