"""One run of the campaign: the real command among the real daemons, and then the next run."""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tests.campaign import promises
from tests.campaign import scenario as faults
from tests.campaign.agent import Agent
from tests.campaign.injection import inject
from tests.campaign.workload import AT_REST, LEDGER, MARK, MODE, Workload
from tests.file_server import serving
from tests.lab.control import wait_until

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
    cpu_s: float = 0
    """Of all processes in the test lab."""


class Trial:
    def __init__(self, lab, folder, scenario):
        self.lab, self.folder, self.scenario = lab, folder, scenario
        self.workload = Workload(folder, scenario.seed, scenario.stages)
        self.outcome = Outcome(scenario.seed)
        self.disk = folder / "disk"
        """The runner's, which holds all that a run writes."""
        self.out, self.host_files = self.disk / "results", self.disk / "tmp"
        self._signalled = 0.0

    def run(self):
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "disk", self.disk], check=True)
        try:
            with serving() as server:
                for fault in self.scenario.faults:
                    if fault.kind == faults.DOWNLOAD_FAILS:
                        self.workload.serve_inputs(server, wrong_digest=fault.harsh)
                return self._run()
        finally:
            if self.outcome.broken and self.out.exists():
                shutil.copytree(self.out, self.folder / "results")
            subprocess.run(["umount", "--lazy", self.disk], check=True)

    def _run(self):
        planned = self._prepare()
        agent = self._start(
            "console.txt", "run", "--lab", "lab.yml", "--jobs=2", f"--out={self.out}"
        )
        try:
            self._inject_all(agent)
            (self.folder / "all-injected").touch()
            agent.wait(HANG_S)
        except subprocess.TimeoutExpired:
            self.outcome.broken.append(f"hang: the run has not ended after {HANG_S} s")
            return self.outcome
        finally:
            agent.kill()
        if faults.AGENT_CANCELLED in self.outcome.injected:
            self.outcome.cancel_s = time.monotonic() - self._signalled
        self._judge(planned, agent.exit_code)
        self._mend_the_lab()
        self._run_the_next()
        return self.outcome

    def _prepare(self):
        self.host_files.mkdir()
        for name in self.scenario.devices:
            self.lab.wipe(name)  # of what other tests kept there
            if name.startswith("phone"):  # only a phone with the same ABIs gives a second opinion
                self.lab.set_properties(name, {"ro.product.cpu.abilist": "arm64-v8a,x86_64"})
        # With no twin there is nothing to wait for but the verdict, so a dead device is given 2 s.
        patience = {} if self.scenario.has_healthy_twin else {"reconnect": 2}
        names = self.scenario.devices
        entries = {name: self.lab.entry(name, labels="pool", **patience) for name in names}
        self.lab.write_file(self.folder / "lab.yml", **entries)
        self._ledgers = {name: self.lab.put(name, LEDGER, "") for name in names}
        for name in names:
            for path, text in AT_REST.items():
                self.lab.put(name, path, text)
        return self.workload.write_manifest()

    def _start(self, console, *arguments):
        env = os.environ | {"TMPDIR": str(self.host_files), "no_proxy": "127.0.0.1"}
        env["MLBENCH_CACHE_DIR"] = str(self.disk / "cache")
        return Agent(arguments, self.folder, env, self.folder / console)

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
                if agent.exit_code is not None:
                    return
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired("mlbench", HANG_S)
                time.sleep(0.02)
            time.sleep(fault.delay_s)
            self._signalled = time.monotonic()
            undo = inject(fault, self.lab, self.scenario.victims, agent, self.disk)
            self.outcome.injected.append(fault.kind)
            if fault.kind in faults.AGENT_FAULTS:
                agent.wait(HANG_S)
            elif undo and fault.lasts_s is None:
                after_cases = 0
            elif undo:
                time.sleep(fault.lasts_s)
                undo()

    def _judge(self, planned, exit_code):
        outcome = self.outcome
        if faults.AGENT_KILLED in outcome.injected:
            self._start("report.txt", "report", str(self.out)).wait(HANG_S)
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
        left_alive = {*faults.AGENT_FAULTS, *faults.RUNNER_FAULTS}.isdisjoint(outcome.injected)
        outcome.must_recover = self.scenario.has_healthy_twin and left_alive
        outcome.broken += [
            *promises.no_false_pass(results, exit_code, self.workload, self.out, ledgers),
            *promises.no_lab_fault_as_failure(results, self.workload),
            *promises.no_breakdown(results, (self.folder / "console.txt").read_text()),
            *(promises.every_case_has_its_verdict(results) if outcome.must_recover else ()),
        ]

    def _mend_the_lab(self):
        """But for what a set-up changed, which only mlbench may put back."""
        changed = [(name, path) for name in self.scenario.devices for path in (MODE, MARK)]
        left = {
            (name, path): (self.lab.root(name) / path[1:]).read_text() for name, path in changed
        }
        self.lab.restore()
        for (name, path), text in left.items():
            self.lab.put(name, path, text)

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

        def leftovers():
            return list(promises.nothing_is_left(self.lab, self.scenario.devices, self.host_files))

        with suppress(AssertionError):  # a device acts on the end of a connection a moment later
            wait_until(lambda: not leftovers(), "all is tidy", seconds=5)
        self.outcome.broken += leftovers()
