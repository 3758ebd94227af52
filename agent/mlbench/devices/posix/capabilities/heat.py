"""Reads a device's heat on a channel of its own, so that a command can run meanwhile."""

import time

from mlbench.base.cause import LabFault
from mlbench.devices.capabilities import Readings
from mlbench.devices.posix.capabilities import probe
from mlbench.devices.posix.capabilities.sensors import HEAT_QUESTIONS, readings_of
from mlbench.devices.protocol import Device

_END = b"--mlbench--end"
_ANSWER_S = 20
_POLL_S = 0.05
_MOST_BYTES = 1 << 20


class ShellThermometer:
    """The device sleeps in `read` between two readings, and stops when our process does."""

    def __init__(self, device: Device) -> None:
        asking = probe.script_for(device, *HEAT_QUESTIONS)
        self._channel = device.channel(
            f"while read -r _; do\n{asking}echo; echo {_END.decode()}; done"
        )

    def read(self) -> Readings:
        self._channel.send(b"\n")
        answer, deadline = b"", time.monotonic() + _ANSWER_S
        while _END not in answer:
            data = self._channel.receive(_POLL_S)
            if data == b"" or len(answer) > _MOST_BYTES or time.monotonic() > deadline:
                raise LabFault("frozen", "the device's sensors did not answer.")
            answer += data or b""
        return readings_of(probe.answers_in(answer.partition(_END)[0]))

    def close(self) -> None:
        self._channel.close()
