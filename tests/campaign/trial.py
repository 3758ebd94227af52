"""One run of the campaign: the real command among the real daemons, and then the next run."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tests.campaign import promises
from tests.campaign import scenario as faults
from tests.campaign.workload import LEDGER, Workload
from tests.lab.control import wait_until
from tests.support import MLBENCH

HANG_S = 150
"""A run takes about 3 s, and the longest chain of deadlines about 70 s."""


@dataclass
class Outcome:
    seed: int
    injected: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    """The promises that the run did not keep."""
    statuses: list[str] = field(default_factory=list)
    retried: int = 0
    """Attempts that a lab fault ended."""
    must_recover: bool = False
    cancel_s: float | None = None


class Trial:
    def __init__(self, lab, folder, scenario):
        self.lab, self.folder, self.scenario = lab, folder, scenario
        self.workload = Workload(folder, scenario.seed, scenario.stages)
        self.outcome = Outcome(scenario.seed)
        self.out = folder / "mlbench-results"
        self.host_files = folder / "tmp"
        self._signalled = 0.0

    def run(self):
        planned = self._prepare()
        agent = self._start("console.txt", "run", "--lab", "lab.yml", "--jobs", "2")
        try:
            self._inject_all(agent)
            (self.folder / "all-injected").touch()
            agent.wait(HANG_S)
        except subprocess.TimeoutExpired:
            self.outcome.broken.append(f"hang: the run has not ended after {HANG_S} s")
            return self.outcome
        finally:
            agent.kill()
            agent.wait()
        if faults.AGENT_CANCELLED in self.outcome.injected:
            self.outcome.cancel_s = time.monotonic() - self._signalled
        self._judge(planned, agent.returncode)
        self.lab.restore()
        self._run_the_next()
        return self.outcome

    def _prepare(self):
        self.host_files.mkdir()
        for name in self.scenario.devices:
            self.lab.wipe(name)  # of what other tests kept there
        # With no twin there is nothing to wait for but the verdict, so a dead device is given 2 s.
        patience = {} if self.scenario.has_healthy_twin else {"reconnect": 2}
        names = self.scenario.devices
        entries = {name: self.lab.entry(name, labels="pool", **patience) for name in names}
        self.lab.write_file(self.folder / "lab.yml", **entries)
        self._ledgers = {name: self.lab.put(name, LEDGER, "") for name in names}
        return self.workload.write_manifest()

    def _start(self, console, *arguments):
        with (self.folder / console).open("w") as output:
            return subprocess.Popen(
                [*MLBENCH, *arguments],
                cwd=self.folder,
                env=os.environ | {"TMPDIR": str(self.host_files)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def _finished_cases(self):
        """-1 until the run has begun."""
        with suppress(FileNotFoundError):
            return (self.out / "journal.jsonl").read_bytes().count(b"\n") - 1
        return -1

    def _inject_all(self, agent):
        deadline, after_cases = time.monotonic() + HANG_S, None
        for fault in self.scenario.faults:
            # After a fault that stays, no further case may ever finish.
            wanted = fault.after_cases if after_cases is None else after_cases
            while self._finished_cases() < wanted:
                if agent.poll() is not None:
                    return
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(agent.args, HANG_S)
                time.sleep(0.01)
            time.sleep(fault.delay_s)
            undo = self._inject(fault, agent)
            self.outcome.injected.append(fault.kind)
            if undo and fault.lasts_s is None:
                after_cases = 0
            elif undo:
                time.sleep(fault.lasts_s)
                for name in self.scenario.victims:
                    undo(name)

    def _inject(self, fault, agent):
        """Gives what undoes it on a device."""
        lab = self.lab
        if fault.kind in faults.AGENT_FAULTS:
            cancel = signal.SIGTERM if fault.harsh else signal.SIGINT
            self._signalled = time.monotonic()
            agent.send_signal(signal.SIGKILL if fault.kind == faults.AGENT_KILLED else cancel)
            agent.wait(HANG_S)
            return None
        if fault.kind == faults.ADB_RESTARTED:
            lab.restart_adb_server()
            return None
        steps, undo = {
            # Frozen first, so that two victims die at one moment, as on one hub.
            faults.DAEMON_KILLED: (
                [lab.freeze, lab.power_off if fault.harsh else lab.stop],
                lab.start,
            ),
            faults.DAEMON_FROZEN: ([lab.freeze], lab.thaw),
            faults.LINK_CUT: ([lab.cut], lab.mend),
            faults.DISK_FULL: (
                [lambda name: lab.fill(name, 0 if fault.harsh else 300_000)],
                lab.unfill,
            ),
        }[fault.kind]
        for step in steps:
            for name in self.scenario.victims:
                step(name)
        return undo

    def _judge(self, planned, exit_code):
        outcome = self.outcome
        if faults.AGENT_KILLED in outcome.injected:
            self._start("report.txt", "report").wait(HANG_S)
            exit_code = None
        outcome.broken += promises.all_is_reported(self.out, planned)
        if outcome.broken:
            return
        results = json.loads((self.out / "results.json").read_text())
        ledgers = {name: file.read_text().split() for name, file in self._ledgers.items()}
        outcome.statuses = [case["status"] for case in results["cases"]]
        outcome.retried = sum(
            attempt["status"] == "error" and attempt["code"] != "cancelled"
            for case in results["cases"]
            for attempt in case["attempts"]
        )
        left_alive = not set(outcome.injected) & set(faults.AGENT_FAULTS)
        outcome.must_recover = self.scenario.has_healthy_twin and left_alive
        outcome.broken += [
            *promises.no_false_pass(results, exit_code, self.workload, self.out, ledgers),
            *promises.no_lab_fault_as_failure(results, self.workload),
            *promises.no_breakdown(results, (self.folder / "console.txt").read_text()),
            *(promises.every_case_has_its_verdict(results) if outcome.must_recover else ()),
        ]

    def _run_the_next(self):
        self.workload.write_next_manifest(self.scenario.devices)
        entries = {name: self.lab.entry(name) for name in self.scenario.devices}
        self.lab.write_file(self.folder / "lab.yml", **entries)
        agent = self._start("next.txt", "run", "next.yml", "--lab", "lab.yml", "--out", "next")
        try:
            if agent.wait(HANG_S):
                said = (self.folder / "next.txt").read_text()
                self.outcome.broken.append(f"next run: it is not green:\n{said}")
        except subprocess.TimeoutExpired:
            self.outcome.broken.append(f"hang: the next run has not ended after {HANG_S} s")
        finally:
            agent.kill()
            agent.wait()

        def leftovers():
            return list(promises.nothing_is_left(self.lab, self.scenario.devices, self.host_files))

        with suppress(AssertionError):  # a device acts on the end of a connection a moment later
            wait_until(lambda: not leftovers(), "all is tidy", seconds=5)
        self.outcome.broken += leftovers()
