"""Waiting for a turn on a device, and holding it."""

import threading
import time
from collections.abc import Callable

from mlbench.base.cause import LabFault
from mlbench.base.text import format_duration
from mlbench.devices.capabilities import QueuePlace, lease_lost
from mlbench.devices.waiting import Notice, pause

_QUIET_S = 0.2  # a shorter wait is not worth a line


class Lease:
    """Our places in a device's queues. With none, it is the lease on something unshared."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._started = time.monotonic()
        self._places: list[QueuePlace] = []

    @property
    def held(self) -> bool:
        return bool(self._places)

    def wait_in(
        self, place: QueuePlace, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> bool:
        """False once the device is no longer `wanted`."""
        self._places.append(place)
        told = ""
        while ahead := place.take():
            waited = time.monotonic() - self._started
            if not wanted():
                return False
            if waited >= self._timeout:
                raise LabFault(
                    "lease-timeout",
                    f"the device is still held by {ahead[0]} after {format_duration(waited)}.",
                    "Let that run finish or stop it, or raise `lease_timeout` in the lab file.",
                    transient=False,
                )
            if ahead[0] != told and waited >= _QUIET_S:
                told = ahead[0]
                others = f", with {len(ahead) - 1} more ahead in the queue" if ahead[1:] else ""
                notice(f"waiting for the device, which is held by {told}{others}")
            pause(cancel, min(place.pause, 0.005 + waited / 10))
        return True

    def verify(self) -> None:
        if not all(place.intact() for place in self._places):
            raise lease_lost()

    def contended(self) -> bool:
        return any(place.contended() for place in self._places)

    def release(self) -> None:
        while self._places:
            self._places.pop().leave()
