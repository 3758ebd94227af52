"""Pins clocks through sysfs, and binds commands with `taskset`."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlbench.base.cause import LabFault
from mlbench.base.text import one_line
from mlbench.devices.capabilities import QueuePlace
from mlbench.devices.posix.capabilities.lease_queue import ShellPlace
from mlbench.devices.protocol import Device
from mlbench.devices.settings import Clocks


@dataclass(frozen=True)
class ShellTuning:
    device: Device

    def pin_clocks(self, clocks: Clocks, place: QueuePlace) -> None:
        assert isinstance(place, ShellPlace)
        for pattern, value in clocks.values.items():
            if problem := place.pin(pattern, " ".join(value.split())):
                raise LabFault(
                    "clocks",
                    f"cannot pin the clocks: {one_line(problem, 200)}.",
                    "Log in to the device as root (`adb root`), or correct its `clocks`.",
                    transient=False,
                )

    def check_cpus(self, cpus: Sequence[int]) -> None:
        """Here a failure is the lab's. In a case's script it would look like the model's."""
        if (reply := self.device.shell(_affinity(cpus))).code:
            said = one_line(reply.stderr.decode(errors="replace").strip(), 200)
            raise LabFault(
                "affinity",
                f"cannot bind commands to CPUs {', '.join(map(str, cpus))}: {said}.",
                "Check that the device has those CPUs and `taskset`, or remove its `cpus`.",
                transient=False,
            )

    def bind(self, script: str, cpus: Sequence[int]) -> str:
        return f"{_affinity(cpus)}; {script}"


def _affinity(cpus: Sequence[int]) -> str:
    # toybox takes only a mask. It binds the one shell and its children, so nothing to restore.
    return f"taskset -p {sum(1 << cpu for cpu in cpus):x} $$ >/dev/null"
