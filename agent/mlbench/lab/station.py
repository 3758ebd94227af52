"""A place where one case runs at a time: a device, or one slot of it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from mlbench.base.cause import Cause, LabFault
from mlbench.base.errors import Cancelled
from mlbench.devices.capabilities import Inquiry, Readings
from mlbench.devices.defaults import capabilities_of
from mlbench.devices.protocol import Exit
from mlbench.devices.spec import DEVICE_KINDS
from mlbench.devices.waiting import Notice
from mlbench.lab import diagnosis, recovery
from mlbench.lab.health import HealthWatch
from mlbench.lab.leases.access import Access
from mlbench.lab.leases.lease import Lease
from mlbench.lab.selector import HOST
from mlbench.lab.setup.keeper import SetupKeeper
from mlbench.lab.slots import Slot, slots_of
from mlbench.results.device import Facts, Health

__all__ = ["Lease", "Station"]


class Station:
    """Joins a slot's device to the lab's policies, and holds none of its own.

    Used by one thread at a time. Its methods raise `LabFault` or `Cancelled`.
    """

    def __init__(self, slot: Slot) -> None:
        self.name, self.title, self.env, self.spec = slot.name, slot.title, slot.env, slot.spec
        self.kind, self.labels = slot.spec.kind, slot.spec.labels
        self.on_this_machine = slot.on_this_machine
        self.device = slot.spec.create(slot.name, slot.folder)
        self.capabilities = capabilities_of(self.device)
        self.facts: Facts | None = None
        """Known once connected."""
        self._slot = slot
        self._script = ""
        self._access = Access(slot, self.device, self.capabilities)
        self._watch = HealthWatch(slot, self.device, self.capabilities)
        self.setup = SetupKeeper(slot, self.device, self.capabilities)
        self._devices = [self.device]

    @property
    def values(self) -> dict[str, str]:
        """What `${{ device.NAME }}` gives. Known once connected."""
        assert self.facts is not None
        facts = self.facts
        return facts.model_dump(include={"model", "soc", "android"}) | {
            "name": self.name,
            "kind": self.kind,
            "serial": facts.address,
            "abi": next(iter(facts.abis), ""),
        }

    @cached_property
    def runner(self) -> "Station":
        """Where its commands run under `run_on: host`, with the variables that lead to it."""
        folder = self._slot.folder
        # The device's own variables, such as a library path, would mislead the runner's programs.
        env = {name: value for name, value in self.env.items() if value != self.spec.env.get(name)}
        env |= {"MLBENCH_DEVICE": self.name, "MLBENCH_SERIAL": self.values["serial"]}
        spec = DEVICE_KINDS["host"].model_validate({"env": env | self.spec.host_env(folder)})
        runner = Station(slots_of(HOST, spec, folder)[0])
        self._devices.append(runner.device)
        runner.connect_once()
        runner.device.sweep()  # a killed run's program may still be driving the device
        return runner

    def interrupt(self) -> None:
        for device in self._devices[::-1]:
            device.interrupt()

    def close(self) -> None:
        self.setup.close()
        for device in self._devices[::-1]:
            device.close()

    def connect(self, cancel: threading.Event, notice: Notice) -> Facts:
        self._watch.forget()
        return self._learn(recovery.connect(self._slot, self.device, cancel, notice))

    def connect_once(self) -> Facts:
        """One try, which never runs the recovery command."""
        return self._learn(self.device.connect())

    def _learn(self, facts: Facts) -> Facts:
        self.facts = facts.model_copy(update={"labels": sorted(set(self.labels))})
        return self.facts

    def recover(self, cancel: threading.Event, notice: Notice) -> Facts:
        """Connects anew after a fault. The lease went with the old connection: take a new one."""
        self._access.release()
        return self.connect(cancel, notice)

    def ping(self) -> None:
        self.capabilities.ping()

    def lease(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> Lease | None:
        return self._access.lease(cancel, notice, wanted)

    def holder(self) -> str | None:
        """Who has the device now. Other machines' runs show once it is connected."""
        return self._access.holder(connected=self.facts is not None)

    def rest(self) -> None:
        """Gives up the copies that wait for its next case, if other stations share its disk."""
        if self.on_this_machine or len(self.spec.slots) > 1:
            with suppress(LabFault):
                self.device.make_room(0)

    def health(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool] = lambda: True
    ) -> Health | None:
        return self._watch.wait(cancel, notice, wanted)

    def await_boot(self, cancel: threading.Event) -> None:
        self._watch.await_boot(cancel)

    def readings(self) -> Readings:
        return self._watch.read()

    def prepare(self, script: str) -> str:
        """The script as it must run here."""
        self._script, tuning, cpus = script, self.capabilities.tuning, self._slot.cpus
        return tuning.bind(script, cpus) if tuning and cpus else script

    def require_room(self) -> None:
        """A command may shrug off a failed write, so that a bad disk shows only in its checks."""
        if cause := diagnosis.storage_fault(self.capabilities.storage(), self.device.workdir):
            raise LabFault(cause.code, cause.message, cause.remedy)

    def crash_report(self, exit: Exit) -> str:
        """Of the script last prepared, after a signal ended it."""
        killer = diagnosis.signal_name(exit.code - 128, local=self.kind == "host")
        with suppress(LabFault, Cancelled):  # the cause stands without it
            return self.capabilities.crash_report(Inquiry(exit, self._script, killer))
        return ""

    def explain(self, exit: Exit, log_tail: str) -> Cause:
        """Why the script last prepared ended badly. Ask before its folder is removed."""
        self._watch.forget()
        can, workdir, local = self.capabilities, self.device.workdir, self.kind == "host"
        return diagnosis.explain(can, workdir, exit, log_tail, self._script, local=local)
