"""Keeps the time that a device, its link or the runner stood still out of a command's timeout."""

import time
from dataclasses import replace

from mlbench.base.cause import LabFault
from mlbench.base.text import format_duration
from mlbench.devices.protocol import Exit

STALL_S = 1.5
"""A longer gap between two signs of life is a stall."""
MOST_EXTRA_S = 60.0
"""Stalls add at most this to a timeout, or as much again as a longer one."""


class Stalls:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._most = max(timeout, MOST_EXTRA_S)
        self._seconds = 0.0
        self._seen = time.monotonic()

    @property
    def quiet_s(self) -> float:
        return time.monotonic() - self._seen

    @property
    def under_way(self) -> bool:
        return self.quiet_s > STALL_S

    @property
    def seconds(self) -> float:
        return self._seconds + (self.quiet_s if self.under_way else 0)

    @property
    def allowed_s(self) -> float:
        return self._timeout + min(self.seconds, self._most)

    def note_life(self) -> None:
        self._seconds, self._seen = self.seconds, time.monotonic()

    def vouch_for(self, exit: Exit) -> Exit:
        """A command that needed the extra time has neither kept its timeout nor broken it."""
        stalled = self.seconds
        if stalled and (stalled > self._most if exit.timed_out else exit.seconds > self._timeout):
            raise LabFault(
                "stalled",
                f"the device, its link or the runner stood still for {format_duration(stalled)}, "
                "and the command ran past its timeout meanwhile.",
                "Keep the device and the runner from sleeping, and check their load and the link.",
            )
        return replace(exit, stalled_s=round(stalled, 2))
