"""Devices with no shell, in this process, that play a script and keep a transcript of it."""

import copy
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlbench import (
    Cancelled,
    Device,
    DeviceSpec,
    Entry,
    Exit,
    Facts,
    LabFault,
    Monitor,
    Observation,
    Transfer,
    WentDown,
)
from mlbench.devices.capabilities import Capabilities, Readings, StorageState
from mlbench.lab.inventory import Lab
from mlbench.lab.slots import slots_of
from mlbench.lab.station import Station
from mlbench.results.device import Health

from tests.verdict.script import SICK, Act, next_play, next_setup_fault

LACKING = Act("lacking", 78, "the device lacks a GPU.")


@dataclass
class Play:
    """One run of a command."""

    variant: str
    act: Act
    fault: str = ""
    """The fault that struck during it, or between it and its checks."""


@dataclass(eq=False)
class Attempt:
    device: str
    plays: list = field(default_factory=list)
    fault: str = ""


class Transcript:
    """Of one `mlbench run`."""

    def __init__(self, script, number, cancel):
        self.script, self.number, self.cancel = script, number, cancel
        self.attempts = defaultdict(list)
        self.opinions = defaultdict(list)
        self.cancelled = False
        self.setups, self.setup_faults = [], []
        self.set_up_for = {}
        """By device, the stage whose settings it has."""
        self.breaches = []

    def faults(self):
        tries = [*self.attempts.values(), *self.opinions.values()]
        return [each.fault for attempts in tries for each in attempts if each.fault]

    def troubles(self):
        return self.faults() + self.setup_faults


class ScriptedDevice(Device):
    workdir = "/scripted"

    def __init__(self, name, transcript):
        self.name, self.transcript = name, transcript
        self.attempt = self.case = None
        self.due, self.throttled = "", False
        self.interrupted = threading.Event()

    def strike(self, fault):
        if fault != self.due:
            return
        self.due, self.attempt.fault = "", fault
        if self.attempt.plays and fault not in ("push", "pull", "cancel-pull"):
            self.attempt.plays[-1].fault = fault
        if fault == "went-down" and self.transcript.set_up_for.get(self.name):
            self.transcript.set_up_for[self.name] = "a stage, before a reboot"
        if fault.startswith("cancel"):
            self.transcript.cancelled = True
            self.transcript.cancel()
            assert self.interrupted.wait(60)
            raise Cancelled
        if fault != "lacking":
            raise (WentDown if fault == "went-down" else LabFault)("lost", f"fault at {fault}.")

    def storage(self):
        if self.attempt:
            self.strike("ask")
        return StorageState()

    def capabilities(self):
        return Capabilities(storage=self.storage, sensors=self.sensors)

    def sensors(self):
        """It is throttled at the end of a hot run, and cools at once."""
        throttled, self.throttled = self.throttled, False
        return Readings(Health(thermal_status=3 if throttled else None))

    def connect(self):
        return Facts(kind="scripted", model=self.transcript.script.model_of(self.name))

    def workspace(self, label):
        if label in ("setup", "teardown"):
            self.attempt, self.due = None, ""
            return ScriptedSetup(self.name, self.transcript)
        if self.attempt is None:
            name, _, opinion = label.partition("/")
            self.case, self.attempt = self.transcript.script.cases[name], Attempt(self.name)
            kept = self.transcript.opinions if opinion else self.transcript.attempts
            kept[name].append(self.attempt)
        return ScriptedWorkspace(self)

    def next_play(self, variant):
        name = self.case.name
        tries = len(self.transcript.attempts[name]) + len(self.transcript.opinions[name])
        runs = sum(play.variant == variant for play in self.attempt.plays)
        position = self.transcript.number, tries, variant, runs
        act, self.due = next_play(self.transcript.script, self.case, *position)
        act = SICK if self.name == self.transcript.script.sick else act
        return LACKING if self.due == "lacking" else act

    def check_circumstances(self, script, env):
        has, found = self.case.features.__contains__, self.transcript.set_up_for.get(self.name)
        breaches = {
            f"ran under the set-up of {found}": found
            != (self.case.name[0] if has("setup") else None),
            "ran on another's device": self.case.only_device not in ("", self.name),
            "ran in the wrong place": has("host") != ("MLBENCH_DEVICE" in env),
            f"ran as {script}": has("device-values") and f"'{self.name}'" not in script,
        }
        self.transcript.breaches += [
            f"{self.case.id} {what}" for what in breaches if breaches[what]
        ]

    def interrupt(self):
        self.interrupted.set()


class ScriptedSetup:
    """The work folder of a set-up or a teardown."""

    def __init__(self, name, transcript):
        self.name, self.transcript = name, transcript

    def run(self, script, env, timeout, stdout, stderr):
        transcript, stage = self.transcript, env["CASE"][0]
        if script == "down":
            fails = transcript.script.teardown_fails
            transcript.setup_faults += ["teardown-fails"] * fails
            if not fails:
                transcript.set_up_for[self.name] = None
            return Exit(int(fails), 0.01)
        if left := transcript.set_up_for.get(self.name):
            transcript.breaches.append(f"{self.name} was set up over {left}")
        transcript.setups.append((self.name, stage))
        fault = next_setup_fault(transcript.script, transcript.number, len(transcript.setups))
        transcript.set_up_for[self.name] = f"half of {stage}" if fault else stage
        transcript.setup_faults += [fault] * bool(fault)
        if fault == "setup-link":
            raise WentDown("lost", "fault at `setup`.")
        return Exit(int(bool(fault)), 0.01)

    def remove(self):
        pass


class ScriptedWorkspace:
    path = "/scripted/work"

    def __init__(self, device):
        self.device, self.files = device, {}

    def push(self, pushes):
        self.device.next_play("push")
        self.device.strike("push")
        return Transfer(1, 0)

    def run(self, script, env, timeout, stdout, stderr):
        device, variant = self.device, env.get("VARIANT", "")
        device.check_circumstances(script, env)
        act = device.next_play(variant)
        device.attempt.plays.append(Play(variant, act))
        stdout(f"avg {act.latency} ms\n".encode() if act.latency else b"")
        for fault in ("link", "went-down", "cancel-run", "lacking"):
            device.strike(fault)
        stdout(f"{act.says}\n".encode())
        device.throttled = act.name == "hot" and "heat" in device.case.features
        self.files = {"out.txt": act.output or device.case.output}
        self.files |= {"kept.bin": "kept"} if act.leaves_file else {}
        return Exit(act.code, 0.01, timed_out=act.name == "timeout")

    def entries(self):
        self.device.strike("list")
        return [Entry(name, "file", len(text)) for name, text in self.files.items()]

    def pull(self, entries, destination):
        if destination.name == "files":
            self.device.strike("pull")
            self.device.strike("cancel-pull")
        else:
            self.device.strike("fetch")
        for entry in entries:
            (destination / entry.path).write_text(self.files[entry.path])

    def reset(self):
        self.files = {}

    def remove(self):
        pass


class ScriptedSpec(DeviceSpec):
    transcript: Any = None

    def create(self, name, folder):
        return ScriptedDevice(name, self.transcript)


class ScriptedStation(Station):
    """It is its own lease, so that the script can take that away."""

    @property
    def runner(self):
        """The same scripted device plays the host program."""
        runner = copy.copy(self)
        runner.env = {"MLBENCH_DEVICE": self.name}
        return runner

    def lease(self, cancel, notice, wanted):
        return self

    def verify(self):
        self.device.strike("lease")

    def contended(self):
        return False

    def release(self):
        pass

    def health(self, *args):
        self.device.attempt, self.device.due = None, ""  # asked before each attempt
        return super().health(*args)


class ScriptedHeat(Monitor):
    def stop(self, context, state, exit):
        hot = exit is not None and context.device.attempt.plays[-1].act.name == "hot"
        return Observation(set_aside="it was throttled." if hot else "")


def scripted_lab(transcript):
    spec = ScriptedSpec(kind="scripted", labels=["pool"], transcript=transcript)
    names = transcript.script.devices
    stations = [ScriptedStation(slot) for name in names for slot in slots_of(name, spec, Path())]
    for station in stations:
        station.on_this_machine = transcript.script.on_this_machine
    return Lab(stations, has_file=True)
