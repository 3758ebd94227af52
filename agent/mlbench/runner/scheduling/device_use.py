"""Keeps the slots of one device to one stage while it is set up for that stage."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from mlbench.lab.station import Station


@dataclass
class DeviceUse:
    """The ready queue's lock guards it."""

    stations: list[Station] = field(default_factory=list)
    running: int = 0
    setup: Hashable | None = None
    owner: Station | None = None
    """The slot that sets it up and tears it down."""
    in_force: bool = False
    """The set-up is complete, and the teardown has not begun."""

    def admits(self, setup: Hashable | None) -> bool:
        if self.owner:
            return self.in_force and setup == self.setup
        return setup is None or not self.running

    def begin(self, station: Station, setup: Hashable | None) -> None:
        self.running += 1
        if setup is not None and not self.owner:
            self.setup, self.owner = setup, station


def uses_of(stations: list[Station]) -> dict[Station, DeviceUse]:
    by_device: dict[str, DeviceUse] = {}
    uses = {}
    for station in stations:
        apart = station.kind == "container"  # each of its slots is a container of its own
        uses[station] = by_device.setdefault(station.title if apart else station.name, DeviceUse())
        uses[station].stations.append(station)
    return uses
