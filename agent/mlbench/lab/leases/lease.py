"""Waiting for a turn on a device, and holding it."""

import threading
import time
from collections.abc import Callable

from mlbench.base.cause import LabFault
from mlbench.base.text import format_duration
from mlbench.devices.waiting import Notice, pause
from mlbench.lab.leases.device import lease_lost
from mlbench.lab.leases.wait_queue import Line

_QUIET_S = 0.2  # a shorter wait is not worth a line


class Lease:
    """Our places in a device's queues. With none, it is the lease on something unshared."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._started = time.monotonic()
        self._lines: list[Line] = []

    @property
    def held(self) -> bool:
        return bool(self._lines)

    def wait_in(
        self, line: Line, cancel: threading.Event, notice: Notice, wanted: Callable[[], bool]
    ) -> bool:
        """False once the device is no longer `wanted`."""
        self._lines.append(line)
        told = ""
        while ahead := line.take():
            waited = time.monotonic() - self._started
            if not wanted():
                return False
            if waited >= self._timeout:
                raise LabFault(
                    "lease-timeout",
                    f"the device is still held by {ahead[0]} after {format_duration(waited)}.",
                    "Let that run finish or stop it, or raise `lease_timeout` in the lab file.",
                    passing=False,
                )
            if ahead[0] != told and waited >= _QUIET_S:
                told = ahead[0]
                others = f", with {len(ahead) - 1} more ahead in the queue" if ahead[1:] else ""
                notice(f"waiting for the device, which is held by {told}{others}")
            pause(cancel, min(line.pause, 0.005 + waited / 10))
        return True

    def verify(self) -> None:
        if not all(line.intact() for line in self._lines):
            raise lease_lost()

    def contended(self) -> bool:
        return any(line.contended() for line in self._lines)

    def release(self) -> None:
        while self._lines:
            self._lines.pop().leave()
