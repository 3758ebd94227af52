"""A place where one case runs at a time: a device, or one slot of it."""

import hashlib
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlbench.base.cause import Cause, LabFault
from mlbench.base.text import one_line
from mlbench.devices.protocol import Exit
from mlbench.devices.spec import DeviceSpec, SlotSpec
from mlbench.devices.waiting import Notice
from mlbench.lab import diagnosis
from mlbench.lab.health import HealthWatch, Readings, read_device, read_runner, read_space
from mlbench.lab.leases.device import WHOLE_DEVICE, DeviceLine, holder_on_device
from mlbench.lab.leases.lease import Lease
from mlbench.lab.leases.machine import MachineLine, queue_on_machine
from mlbench.lab.recovery import reach, run_recovery
from mlbench.lab.selector import HOST
from mlbench.results.device import Facts, Health

__all__ = ["Lease", "Station", "stations_of"]


@dataclass
class _Entry:
    """What the slots of one device share."""

    name: str
    spec: DeviceSpec
    folder: Path
    sweeping: threading.Lock = field(default_factory=threading.Lock)
    swept: bool = False
    queues: list[str] = field(default_factory=list)
    """The name of each slot's queue on this machine."""


def stations_of(name: str, spec: DeviceSpec, folder: Path) -> list["Station"]:
    entry = _Entry(name, spec, folder)
    if not spec.slots:
        return [Station(entry, name, SlotSpec(), WHOLE_DEVICE)]
    stations = []
    for index, slot in enumerate(spec.slots):
        # Known by its variables, so that two lab files can list a card in different places.
        twins_before = sum(other.env == slot.env for other in spec.slots[:index])
        key = hashlib.sha256(ascii((sorted(slot.env.items()), twins_before)).encode()).hexdigest()
        title = f"{name}#{index + 1}" if len(spec.slots) > 1 else name
        stations.append(Station(entry, title, slot, key[:8]))
    return stations


class Station:
    """Used by one thread at a time. Its methods raise `LabFault` or `Cancelled`."""

    def __init__(self, entry: _Entry, title: str, slot: SlotSpec, slot_key: str) -> None:
        self.name = entry.name
        self.title = title
        self.spec = spec = entry.spec
        self.kind = spec.kind
        self.labels = spec.labels
        self.env = spec.env | slot.env
        self.device = spec.create(entry.name, entry.folder)
        self.on_this_machine = spec.kind in ("host", "container")
        self.facts: Facts | None = None
        """Known once connected."""
        self._entry = entry
        self._cpus = slot.cpus or spec.cpus
        self._slot_key = slot_key
        self._identity = f"{spec.identity(entry.name)} {slot_key}"
        entry.queues.append(self._identity)
        self._token = secrets.token_hex(6)
        self._lease: Lease | None = None
        self._script = ""
        read = read_space if self.kind == "container" else read_device  # its sensors are ours
        self._watch = HealthWatch(self.device, spec, read_runner if self.name == HOST else read)

    def connect(self, cancel: threading.Event, notice: Notice) -> Facts:
        """Keeps trying for `reconnect` seconds, and then turns to the recovery command."""
        self._watch.forget()
        try:
            self.facts = reach(self.device, self.spec.reconnect, cancel, notice)
        except LabFault as fault:
            if not fault.passing or not self.spec.recovery:
                raise
            self.facts = self._revive(self.spec.recovery, fault, cancel, notice)
        return self.facts

    def connect_once(self) -> Facts:
        """One try, which never runs the recovery command."""
        self.facts = self.device.connect()
        return self.facts

    def recover(self, cancel: threading.Event, notice: Notice) -> Facts:
        """Connects anew after a fault. The lease went with the old connection: take a new one."""
        if self._lease:
            self._lease.release()
        return self.connect(cancel, notice)

    def _revive(
        self, command: str, fault: LabFault, cancel: threading.Event, notice: Notice
    ) -> Facts:
        deadline = time.monotonic() + self.spec.recovery_timeout
        problem, outcome = "", "It was left to another run to recover."
        with ExitStack() as stack:
            # Of all the slots and runs that miss the device, one cuts its power and the rest wait.
            # A run that holds the device may still be reaching it, so we leave that to it.
            turn = MachineLine(f"{self.spec.identity(self.name)} recovery")
            stack.callback(turn.leave)
            if not turn.take() and not any(map(queue_on_machine, self._entry.queues)):
                notice(f"{fault.message} Running the recovery command.")
                env = {
                    "MLBENCH_DEVICE": self.name,
                    "MLBENCH_SERIAL": getattr(self.spec, "serial", "") or "",
                }
                folder, timeout = self._entry.folder, self.spec.recovery_timeout
                problem = run_recovery(command, folder, env, timeout, cancel)
                outcome = f"The recovery command {problem or 'did not bring it back'}."
            try:
                patience = 0 if problem else deadline - time.monotonic()
                return reach(self.device, patience, cancel, notice)
            except LabFault as last:
                message = f"{last.message} {outcome}"
                raise LabFault(last.code, message, last.remedy, passing=False) from None

    def lease(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> Lease | None:
        """Waits for our turn, and readies the device. None once `wanted()` is false."""
        lease = Lease(self.spec.lease_timeout)
        if self.name == HOST:
            self._sweep_once()
            return lease
        with ExitStack() as unless_ready:
            unless_ready.callback(lease.release)
            if not lease.wait_in(MachineLine(self._identity), cancel, notice, wanted):
                return None
            if self.spec.clocks or not self.on_this_machine:
                line = DeviceLine(self.device, self._slot_key, self._token, cancel)
                if not lease.wait_in(line, cancel, notice, wanted):
                    return None
                if self.spec.clocks:
                    line.pin(self.spec.clocks)
            self.device.sweep(alone=self._slot_key == WHOLE_DEVICE)
            self._check_cpus()
            unless_ready.pop_all()
        self._lease = lease
        return lease

    def _sweep_once(self) -> None:
        with self._entry.sweeping:
            if not self._entry.swept:
                self.device.sweep()
                self._entry.swept = True

    def rest(self) -> None:
        """Gives up the copies that wait for its next case, if other stations share its disk."""
        if self.on_this_machine or len(self.spec.slots) > 1:
            with suppress(LabFault):
                self.device.make_room(0)

    def holder(self) -> str | None:
        """Who has the device now. Other machines' runs show once it is connected."""
        ask_device = self.facts and not self.on_this_machine
        # The first in this machine's queue may itself be waiting for another machine.
        on_device = holder_on_device(self.device, self._slot_key) if ask_device else None
        return on_device or next(iter(queue_on_machine(self._identity)), None)

    def health(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool] = lambda: True
    ) -> Health | None:
        """Waits for a device that is booting, hot or drained. None once `wanted()` is false."""
        return self._watch.wait(cancel, notice, wanted)

    def readings(self) -> Readings:
        return self._watch.read()

    def prepare(self, script: str) -> str:
        """The script as it must run here. Its lines keep their numbers."""
        self._script = script
        return f"{self._affinity()}; {script}" if self._cpus else script

    def _affinity(self) -> str:
        # toybox takes only a mask. It binds the one shell and its children, so nothing to restore.
        return f"taskset -p {sum(1 << cpu for cpu in self._cpus or ()):x} $$ >/dev/null"

    def _check_cpus(self) -> None:
        """Here a failure is the lab's. In a case's script it would look like the model's."""
        if self._cpus and (reply := self.device.shell(self._affinity())).code:
            said = one_line(reply.stderr.decode(errors="replace").strip(), 200)
            raise LabFault(
                "affinity",
                f"cannot bind commands to CPUs {', '.join(map(str, self._cpus))}: {said}.",
                "Check that the device has those CPUs and `taskset`, or remove its `cpus`.",
                passing=False,
            )

    def require_room(self) -> None:
        """A command may shrug off a failed write, so that a full disk shows only in its checks."""
        read = read_runner if self.kind == "host" else read_space
        if cause := diagnosis.full_disk(read(self.device).health.free_bytes, self.device.workdir):
            raise LabFault(cause.code, cause.message, cause.remedy)

    def explain(self, exit: Exit, log_tail: str) -> Cause:
        """Why the script last prepared ended badly. Ask before its folder is removed."""
        self._watch.forget()
        return diagnosis.explain(
            self.device, exit, log_tail, self._script, local=self.kind == "host"
        )
