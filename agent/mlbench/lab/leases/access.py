"""Takes a slot's turn in each of its queues, and readies the device for the holder."""

import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack

from mlbench.base.cause import LabFault
from mlbench.devices.capabilities import Capabilities, QueuePlace, Tuning
from mlbench.devices.protocol import Device
from mlbench.devices.waiting import Notice
from mlbench.lab.leases.lease import Lease
from mlbench.lab.leases.machine import MachinePlace, queue_on_machine, signature
from mlbench.lab.selector import HOST
from mlbench.lab.slots import WHOLE_DEVICE, Slot


class Access:
    def __init__(self, slot: Slot, device: Device, can: Capabilities) -> None:
        self._slot, self._device, self._can = slot, device, can
        self._swept = False
        self._token = secrets.token_hex(6)
        self._lease = Lease(0)

    def lease(
        self, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> Lease | None:
        """Waits for our turn. None once `wanted()` is false."""
        slot, clocks, queue = self._slot, self._slot.spec.clocks, self._can.queue
        lease = self._lease = Lease(slot.spec.lease_timeout)
        if slot.name == HOST:  # it has no lease
            if not self._swept:
                self._device.sweep()
            self._swept = True
            return lease
        with ExitStack() as unless_ready:
            unless_ready.callback(lease.release)
            place: QueuePlace = MachinePlace(slot.queue)
            if not lease.wait_in(place, cancel, notice, wanted):
                return None
            if queue and (clocks or not slot.on_this_machine):
                place = queue.join(slot.key, self._token, signature(), cancel)
                if not lease.wait_in(place, cancel, notice, wanted):
                    return None
            if clocks:
                self._tuning("clocks", "clocks").pin_clocks(clocks, place)
            self._device.sweep(alone=slot.key == WHOLE_DEVICE)
            if slot.cpus:
                self._tuning("affinity", "cpus").check_cpus(slot.cpus)
            unless_ready.pop_all()
        return lease

    def _tuning(self, code: str, key: str) -> Tuning:
        if self._can.tuning is None:
            message = f"a device of the kind {self._slot.spec.kind} cannot set `{key}`."
            raise LabFault(code, message, "Remove that from the lab file.", transient=False)
        return self._can.tuning

    def release(self) -> None:
        self._lease.release()

    def holder(self, *, connected: bool) -> str | None:
        """The first in this machine's queue may itself be waiting for another machine."""
        queue = self._can.queue if connected and not self._slot.on_this_machine else None
        on_device = queue.holder(self._slot.key) if queue else None
        return on_device or next(iter(queue_on_machine(self._slot.queue)), None)
